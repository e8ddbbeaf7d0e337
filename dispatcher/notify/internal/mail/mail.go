package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	netmail "net/mail"
	"net/textproto"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/internal/wire"
)

const (
	loginTimeout = 15 * time.Second
	maxSubject   = 500
)

var ports = map[notify.TLS]int{notify.StartTLS: 587, notify.ImplicitTLS: 465, notify.NoTLS: 25}

// sender sends through one server, on a new connection each time.
type sender struct {
	options notify.Options
	from    *netmail.Address
}

// New uses Host, Port, TLS, Username, Password, From and To.
func New(o notify.Options) (notify.Sender, error) {
	var problems []error
	check := func(ok bool, key, problem string) {
		if !ok {
			problems = append(problems, &notify.OptionError{Key: key, Problem: problem})
		}
	}
	if o.TLS == "" && o.Port == ports[notify.ImplicitTLS] {
		o.TLS = notify.ImplicitTLS
	}
	o.TLS = notify.TLS(strings.ToLower(string(cmp.Or(o.TLS, notify.StartTLS))))
	o.Port = cmp.Or(o.Port, ports[o.TLS])
	from, err := netmail.ParseAddress(o.From)
	check(err == nil, "from", "must be a mail address, such as weir@example.com")
	check(net.ParseIP(o.Host) != nil || o.Host != "" && !strings.ContainsAny(o.Host, ":/@ "), "host", "must be the mail server's name, without a port")
	check(o.Port >= 0 && o.Port <= 65535, "port", "must be from 1 to 65535")
	check(ports[o.TLS] != 0, "tls", "must be starttls, implicit or none")
	check((o.Username == "") == (o.Password == ""), "password", "and username go together")
	for _, to := range o.To {
		_, err := netmail.ParseAddressList(to)
		check(err == nil, "to", "has something that is not a mail address: "+wire.Line(to, maxSubject))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	o.TLSConfig = cmp.Or(o.TLSConfig, &tls.Config{}).Clone()
	o.TLSConfig.ServerName = cmp.Or(o.TLSConfig.ServerName, o.Host)
	return &sender{o, from}, nil
}

// Send implements notify.Sender. Each entry of To is an address, or several with commas.
func (s *sender) Send(ctx context.Context, m notify.Message) error {
	entries := m.To
	if len(entries) == 0 {
		entries = s.options.To
	}
	if len(entries) == 0 {
		return notify.Permanent("no mail address to send to: set `to`")
	}
	var outcome wire.Outcome
	var to []*netmail.Address
	for _, entry := range entries {
		addresses, err := netmail.ParseAddressList(entry)
		if err != nil || len(addresses) == 0 {
			outcome.Add(entry, notify.Permanent("not a mail address"))
		}
		to = append(to, addresses...)
	}
	if len(to) > 0 {
		refusals := make([]error, len(to))
		err := s.transmit(ctx, m, to, refusals)
		for i, address := range to {
			outcome.Add(address.Address, s.class(cmp.Or(refusals[i], err)))
		}
	}
	return outcome.Err()
}

// transmit holds the conversation itself, since go-mail's would give up on
// everyone at the first refused recipient. It notes those in refusals.
func (s *sender) transmit(ctx context.Context, m notify.Message, to []*netmail.Address, refusals []error) error {
	// Ending ctx closes the socket: go-mail heeds a context only while it dials.
	ctx, cancel := context.WithTimeout(ctx, loginTimeout+wire.Timeout(m))
	defer cancel()
	client, err := s.login(ctx)
	if err != nil {
		return err
	}
	if err := client.UpdateDeadline(wire.Timeout(m)); err != nil {
		return err
	}
	if err := client.Mail(envelope(s.from)); err != nil {
		return err
	}
	accepted := false
	for i, address := range to {
		refusals[i] = client.Rcpt(envelope(address))
		accepted = accepted || refusals[i] == nil
	}
	if accepted {
		data, err := client.Data()
		if err != nil {
			return err
		}
		// Closing data after a failed write would deliver half a message.
		if _, err := s.compose(ctx, m, to).WriteTo(data); err != nil {
			return err
		}
		if err := data.Close(); err != nil {
			return err
		}
	}
	_ = client.Quit() // the server has the message, whatever it says now
	return nil
}

func envelope(a *netmail.Address) string { return (&netmail.Address{Address: a.Address}).String() }

func (s *sender) login(session context.Context) (*smtp.Client, error) {
	o := s.options
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, func() { _ = conn.Close() })
		if o.TLS == notify.ImplicitTLS {
			return tls.Client(conn, o.TLSConfig), nil
		}
		return conn, nil
	}
	policy := gomail.NoTLS
	if o.TLS == notify.StartTLS {
		policy = gomail.TLSMandatory
	}
	options := []gomail.Option{gomail.WithPort(o.Port), gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(o.TLSConfig),
		gomail.WithTimeout(loginTimeout), gomail.WithDialContextFunc(dial)}
	if o.Username != "" {
		options = append(options, gomail.WithUsername(o.Username), gomail.WithPassword(o.Password.Reveal()),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin))
	}
	client, err := gomail.NewClient(o.Host, options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(session)
}

func (s *sender) compose(ctx context.Context, m notify.Message, to []*netmail.Address) *gomail.Msg {
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	msg.FromMailAddress(s.from)
	msg.ToMailAddress(to...)
	msg.Subject(wire.Line(m.Subject, maxSubject))
	msg.SetMessageIDWithValue(wire.ID(m) + s.from.Address[strings.LastIndex(s.from.Address, "@"):])
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	var body strings.Builder
	body.WriteString(cmp.Or(m.Text, m.Subject) + "\n")
	for _, link := range m.Links {
		body.WriteString("\n" + link.Label + ": " + link.URL)
	}
	msg.SetBodyString(gomail.TypeTextPlain, body.String())
	if f := m.File; f != nil {
		msg.SetAttachments([]*gomail.File{{
			Name: f.Name, ContentType: gomail.ContentType(f.ContentType), Header: textproto.MIMEHeader{},
			Writer: func(w io.Writer) (int64, error) {
				content, err := f.Open(ctx)
				if err != nil {
					return 0, err
				}
				defer content.Close()
				return io.Copy(w, content)
			},
		}})
	}
	return msg
}

// class takes only the server's 5xx as final: anything else may pass.
func (s *sender) class(err error) error {
	if err == nil {
		return nil
	}
	reason := err.Error()
	if password := s.options.Password.Reveal(); password != "" {
		// The last two are what AUTH LOGIN and AUTH PLAIN send.
		reason = wire.Hider(password, wire.Base64(password), wire.Base64("\x00"+s.options.Username+"\x00"+password)).Replace(reason)
	}
	reply, ok := errors.AsType[*textproto.Error](err)
	return &notify.Error{Reason: wire.Line(reason, maxSubject), Retry: !ok || reply.Code < 500}
}
