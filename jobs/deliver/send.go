package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/files"
	"github.com/weir/weir/jobs/template"
)

const readableTime = "2006-01-02 15:04 MST"

// send makes one attempt at a parcel. id is the same on every attempt, so a
// receiver can drop a repeat.
func (c *courier) send(ctx context.Context, id task.ID, p parcel, t tenant) error {
	r, ok := c.routes[p.Target.Channel]
	if !ok {
		return task.Permanent(fmt.Errorf("there is no channel %q", p.Target.Channel))
	}
	m, vars, err := compose(p, t, r)
	if err != nil {
		return task.Permanent(err)
	}
	m.ID = id.String()
	r = c.redirect(&m, p.Target.Channel)
	if p.Event == reportReady {
		if err := c.enclose(ctx, &m, p, vars, r); err != nil {
			return err
		}
	}
	if err := c.stillMeant(p, vars); err != nil {
		return task.Permanent(err)
	}
	err = r.Send(ctx, m)
	switch after, retry := notify.Retryable(err); {
	case !retry:
		return task.Permanent(err)
	case after > 0:
		return task.UnavailableFor(err, after)
	}
	return err
}

// stillMeant refuses a parcel whose channel or recipient has been taken off its
// job since it was packed, so that mending a wrong address also stops what waits for it.
func (c *courier) stillMeant(p parcel, vars template.Vars) error {
	targets := c.Jobs[p.Job].Deliver
	if p.Event != reportReady {
		targets = c.Jobs[p.Job].targets()[len(targets):]
	}
	err := fmt.Errorf("job %s no longer sends this by channel %q", p.Job, p.Target.Channel)
	want := identity(p.Recipient)
	for _, target := range targets {
		if target.Channel != p.Target.Channel {
			continue
		}
		recipients, listErr := c.routes[target.Channel].recipients(target, vars)
		if want == "" || slices.ContainsFunc(recipients, func(to string) bool { return identity(to) == want }) {
			return nil
		}
		err = errors.Join(fmt.Errorf("%s is no longer a recipient; to send to one who is, retry with that as the payload's recipient", p.Recipient), listErr)
	}
	return err
}

func compose(p parcel, t tenant, r route) (m notify.Message, vars template.Vars, err error) {
	if vars, err = p.vars(t); err != nil {
		return m, vars, err
	}
	subject, body := p.wording(vars)
	if m.Subject, err = expand(cmp.Or(p.Target.Subject, subject), vars, nil); err != nil {
		return m, vars, fmt.Errorf("subject: %w", err)
	}
	if m.Text, err = expand(cmp.Or(p.Target.Body, body), vars, nil); err != nil {
		return m, vars, fmt.Errorf("body: %w", err)
	}
	m.Event, m.Fields = string(p.Event), map[string]string{}
	for _, name := range []string{"task_id", "job", "tenant", "status", "schedule", "period_start", "period_end"} {
		if value, _ := vars.Lookup(name); value != "" {
			m.Fields[name] = value
		}
	}
	if p.Report.File != "" {
		m.Fields["filename"], m.Fields["rows"] = vars.Extra["filename"], vars.Extra["rows"]
	}
	if m.To = []string{p.Recipient}; p.Recipient == "" {
		m.To, err = r.recipients(p.Target, vars)
	}
	return m, vars, err
}

// wording returns the default templates.
func (p parcel) wording(vars template.Vars) (subject, body string) {
	subject, body = "{job} {status}", "{job} {status}."
	if p.Event == reportReady {
		subject, body = "{job}", "{filename} is ready. Rows: {rows}."
	}
	if vars.Tenant != "" {
		subject += " for {tenant}"
	}
	if !p.PeriodEnd.IsZero() {
		body += fmt.Sprintf("\nPeriod: %s to %s", p.PeriodStart.In(vars.Zone).Format(readableTime), p.PeriodEnd.In(vars.Zone).Format(readableTime))
	}
	return subject + ", {date}", body + "\nReference: {task_id}"
}

// redirect returns the route of a message that is meant for a channel. It acts
// when the message is sent, so that it also catches those already waiting.
func (c *courier) redirect(m *notify.Message, channel string) route {
	r, to := c.routes[channel], c.Settings.RedirectTo
	if to == "" {
		return r
	}
	m.Subject = fmt.Sprintf("[test, meant for %s] %s", cmp.Or(strings.Join(m.To, ", "), channel), m.Subject)
	if test, isChannel := c.routes[to]; isChannel {
		m.To = nil
		return test
	}
	if m.To = []string{to}; r.isMail {
		return r
	}
	return c.routes[c.firstMail()]
}

// enclose attaches the report, or links to it where the channel cannot carry it.
func (c *courier) enclose(ctx context.Context, m *notify.Message, p parcel, vars template.Vars, r route) error {
	// A retry may bring a new payload, which must not reach another tenant's file.
	key := p.Report.File
	if own := (files.Ref{Tenant: vars.Tenant, Job: p.Job, Task: p.Task, Name: path.Base(key)}); path.Dir(own.Key()) != path.Dir(key) {
		return task.Permanent(fmt.Errorf("the file does not belong to task %s of this tenant", p.Task))
	}
	// A file that is on another replica is retried, since the next attempt may run there.
	file, err := c.Files.OpenFrom(ctx, p.Report.Replica, key)
	if errors.Is(err, files.ErrNotFound) {
		return task.Permanent(err)
	} else if err != nil {
		return err
	}
	file.Close()

	limit := r.MaxFile()
	if r.isMail {
		limit = min(limit, c.Settings.MaxAttachment)
	}
	if limit > 0 && file.Size <= limit {
		m.File = &notify.File{Name: p.Report.Name, ContentType: p.Report.ContentType, Size: file.Size,
			Open: func(ctx context.Context) (io.ReadCloser, error) { return c.Files.Open(ctx, key) }}
		return nil
	}

	size := humanize.IBytes(uint64(file.Size))
	now := time.Now()
	valid := min(c.Settings.LinkExpiry, c.Files.KeptUntil(file).Sub(now))
	if valid < time.Second {
		return task.Permanent(fmt.Errorf("link to file %q: %w", key, files.ErrNotFound))
	}
	link, err := c.Files.Link(ctx, key, valid)
	if link.URL == "" && err == nil && c.Links != nil {
		link.Expires = now.Add(valid)
		link.URL, err = c.Links.sign(key, link.Expires)
	}
	if err != nil {
		return fmt.Errorf("link to the file: %w", err)
	}
	if link.URL == "" {
		return task.Permanent(fmt.Errorf("the channel cannot attach a file of %s, and a link to it needs public_url or files.url", size))
	}
	m.Links = []notify.Link{{Label: fmt.Sprintf("Download %s (%s)", p.Report.Name, size), URL: link.URL}}
	m.Text += "\nThe link works until " + link.Expires.In(vars.Zone).Format(readableTime) + "."
	return nil
}
