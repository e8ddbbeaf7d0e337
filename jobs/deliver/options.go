package deliver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/internal/setting"
	"github.com/weir/weir/jobs/template"
)

const defaultMaxAttachment = 10 << 20

// Target is one place that a message goes. To, Subject and Body are templates,
// which also take {status}, and for a report {filename} and {rows}.
type Target struct {
	// Channel names a channel.
	Channel string `json:"channel"`
	// To lists mail addresses or Slack channel ids. The default is the channel's own.
	To string `json:"to,omitempty"`
	// Subject and Body replace the default wording.
	Subject string `json:"subject,omitempty"`
	Body    string `json:"body,omitempty"`
}

// Params lists the placeholders that a delivery does not fill in itself.
func (t Target) Params() []string {
	return slices.DeleteFunc(template.NamesIn(t.To, t.Subject, t.Body), func(name string) bool {
		return name == "status" || name == "filename" || name == "rows"
	})
}

// Notice tells a tenant how a task ended.
type Notice struct {
	Target
	// On lists "success" and "failure". The default is both.
	On []string
}

// Job is what is sent for the tasks of one job.
type Job struct {
	// Deliver lists who gets the file of a report.
	Deliver []Target
	Notify  []Notice
}

// Settings holds for the deliveries of every job. A zero field takes its default.
type Settings struct {
	// RedirectTo sends everything to this mail address, or to this channel, instead.
	RedirectTo string
	// MaxAttachment is the largest file that is attached to a mail: 10 MiB.
	// A larger one is linked.
	MaxAttachment int64
	// LinkExpiry is how long a link works: 7 days, which is also the most.
	// It ends sooner if its file's retention does.
	LinkExpiry time.Duration
}

// Options is all that deliveries need.
type Options struct {
	Settings Settings
	// Jobs is keyed by the name of the job.
	Jobs     map[string]Job
	Channels map[string]notify.Options
	// Pool lets channels keep their pace through reloads, and share it with alerts. It may be nil.
	Pool *channel.Pool
	// Files holds the reports. Links serves the large ones that are not in S3, and may be nil.
	Files *files.Store
	Links *Links
}

// route is an open channel.
type route struct {
	*channel.Channel
	isMail bool
	// takesTo says that a message may name its recipients; own are those of one that does not.
	takesTo bool
	own     []string
}

// courier is compiled Options.
type courier struct {
	Options
	// routes lacks the channels whose settings are wrong. Their owner reports those.
	routes map[string]route
}

func compile(o Options) (*courier, error) {
	c := &courier{Options: o, routes: map[string]route{}}
	c.Settings.MaxAttachment = cmp.Or(o.Settings.MaxAttachment, defaultMaxAttachment)
	c.Settings.LinkExpiry = cmp.Or(o.Settings.LinkExpiry, files.MaxLinkLife)
	pool := cmp.Or(o.Pool, new(channel.Pool))
	for name, options := range o.Channels {
		if opened, err := pool.Open(options); err == nil {
			isMail := strings.EqualFold(string(options.Type), string(notify.Mail))
			c.routes[name] = route{opened, isMail, isMail || options.Token != "", options.To}
		}
	}
	errs := []error{c.checkSettings()}
	for _, name := range slices.Sorted(maps.Keys(o.Jobs)) {
		job := o.Jobs[name]
		if len(job.Deliver) > 0 && o.Files == nil {
			errs = append(errs, setting.Errorf("jobs."+name+".deliver", "needs the store of report files"))
		}
		for i, target := range job.Deliver {
			errs = append(errs, c.checkTarget(fmt.Sprintf("jobs.%s.deliver.%d", name, i), target))
		}
		for i, notice := range job.Notify {
			key := fmt.Sprintf("jobs.%s.notify.%d", name, i)
			errs = append(errs, c.checkTarget(key, notice.Target))
			for _, on := range notice.On {
				if !strings.EqualFold(on, "success") && !strings.EqualFold(on, "failure") {
					errs = append(errs, setting.Errorf(key+".on", "%q is neither success nor failure", on))
				}
			}
		}
	}
	return c, errors.Join(errs...)
}

func (c *courier) checkSettings() error {
	var errs []error
	s := c.Settings
	if s.MaxAttachment < 0 {
		errs = append(errs, setting.Errorf("delivery.max_attachment", "must not be negative"))
	}
	if s.LinkExpiry < time.Second || s.LinkExpiry > files.MaxLinkLife {
		errs = append(errs, setting.Errorf("delivery.link_expiry", "must be from 1s to %s", task.Duration(files.MaxLinkLife)))
	}
	const key = "delivery.redirect_to"
	_, addressErr := mail.ParseAddress(s.RedirectTo)
	switch r, isChannel := c.routes[s.RedirectTo]; {
	case s.RedirectTo == "":
	case isChannel && r.NeedsTo():
		errs = append(errs, setting.Errorf(key, "channel %q has no recipients of its own", s.RedirectTo))
	case isChannel:
	case addressErr != nil:
		errs = append(errs, setting.Errorf(key, "%q is neither a mail address nor a channel", s.RedirectTo))
	case c.firstMail() == "":
		errs = append(errs, setting.Errorf(key, "a mail address needs a channel of type mail; add one, or name a channel here"))
	}
	return errors.Join(errs...)
}

func (c *courier) firstMail() string {
	for _, name := range slices.Sorted(maps.Keys(c.routes)) {
		if c.routes[name].isMail {
			return name
		}
	}
	return ""
}

func (c *courier) checkTarget(key string, t Target) error {
	var errs []error
	refuse := func(field, format string, args ...any) {
		errs = append(errs, setting.Errorf(key+"."+field, format, args...))
	}
	for _, field := range [][2]string{{"to", t.To}, {"subject", t.Subject}, {"body", t.Body}} {
		if _, err := template.Parse(field[1]); err != nil {
			refuse(field[0], "%w", err)
		}
	}
	_, declared := c.Channels[t.Channel]
	switch r, open := c.routes[t.Channel]; {
	case !declared:
		refuse("channel", "there is no channel %q", t.Channel)
	case !open:
		refuse("channel", "the settings of channel %q are wrong", t.Channel)
	case t.To == "" && r.NeedsTo():
		refuse("to", "is needed, since channel %q has no recipients of its own", t.Channel)
	case t.To != "" && !r.takesTo:
		refuse("to", "channel %q has one fixed destination; only mail, and Slack with a token, take recipients", t.Channel)
	case r.isMail && !strings.Contains(t.To, "{"):
		for _, to := range split(t.To) {
			if _, err := mail.ParseAddress(to); err != nil {
				refuse("to", "%q is not a mail address", to)
			}
		}
	}
	return errors.Join(errs...)
}
