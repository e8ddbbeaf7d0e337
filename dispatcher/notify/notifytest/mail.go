package notifytest

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/weir/weir/dispatcher/notify"
)

const mailUser = "weir"

// Mail is an SMTP server on loopback. It wants a login and takes 25 MB at most.
type Mail struct {
	inbox
	options notify.Options
	server  *smtp.Server
	// The inbox's mutex guards refused.
	refused map[string]int
}

// NewMail serves without TLS until the test ends, so that a weir.yaml can describe it.
func NewMail(t testing.TB) *Mail { return NewMailTLS(t, notify.NoTLS) }

// NewMailTLS serves with a certificate that only its Options trust.
func NewMailTLS(t testing.TB, mode notify.TLS) *Mail {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &Mail{refused: map[string]int{}, options: notify.Options{
		Type: notify.Mail, Host: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port, TLS: mode,
		Username: mailUser, Password: Secret, From: "weir@example.com",
	}}
	m.server = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{mail: m}, nil }))
	m.server.MaxMessageBytes, m.server.AllowInsecureAuth = 25_000_000, mode == notify.NoTLS
	m.server.ErrorLog = log.New(io.Discard, "", 0)
	if mode != notify.NoTLS {
		m.server.TLSConfig, m.options.TLSConfig = certificates()
	}
	if mode == notify.ImplicitTLS {
		listener = tls.NewListener(listener, m.server.TLSConfig)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = m.server.Serve(listener) // ends with the listener
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-stopped
		_ = m.server.Close()
	})
	return m
}

// certificates borrows httptest's, which is good for 127.0.0.1.
func certificates() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates}, &tls.Config{RootCAs: roots}
}

// Options describes a channel that reaches m. It has no recipients of its own.
func (m *Mail) Options() notify.Options { return m.options }

// Refuse answers a recipient with an SMTP code from now on; zero accepts it again.
func (m *Mail) Refuse(address string, code int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refused[address] = code
}

type session struct {
	mail     *Mail
	loggedIn bool
	to       []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.loggedIn = user == mailUser && password == Secret; !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.mail.mu.Lock()
	defer s.mail.mu.Unlock()
	if code := s.mail.refused[to]; code != 0 {
		s.mail.refusals = append(s.mail.refusals, to)
		return &smtp.SMTPError{Code: code, Message: "mailbox unavailable"}
	}
	s.to = append(s.to, to)
	return nil
}

// Data reads with the standard library, since go-mail's reader loses a file name in RFC 2231 form.
func (s *session) Data(r io.Reader) error {
	msg, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	got := Received{ID: msg.Header.Get("Message-ID"), To: s.to, Subject: decoded(msg.Header.Get("Subject"))}
	if err := got.readPart(textproto.MIMEHeader(msg.Header), msg.Body); err != nil {
		return err
	}
	s.mail.mu.Lock()
	defer s.mail.mu.Unlock()
	s.mail.acceptLocked(got)
	return nil
}

// readPart takes the text and the attachment from a MIME part and those within it.
func (got *Received) readPart(header textproto.MIMEHeader, body io.Reader) error {
	_, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if boundary := params["boundary"]; boundary != "" {
		for parts := multipart.NewReader(body, boundary); ; {
			part, err := parts.NextRawPart()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := got.readPart(part.Header, part); err != nil {
				return err
			}
		}
	}
	switch header.Get("Content-Transfer-Encoding") {
	case "base64":
		body = base64.NewDecoder(base64.StdEncoding, body)
	case "quoted-printable":
		body = quotedprintable.NewReader(body)
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	disposition := header.Get("Content-Disposition")
	if disposition == "" {
		got.Text += strings.ReplaceAll(string(content), "\r\n", "\n")
		return nil
	}
	_, params, err = mime.ParseMediaType(disposition)
	got.FileName, got.File = params["filename"], content
	return err
}

func decoded(header string) string {
	text, _ := new(mime.WordDecoder).DecodeHeader(header) // empty if malformed, which a test then sees
	return text
}

func (s *session) Reset() { s.to = nil }

func (s *session) Logout() error { return nil }
