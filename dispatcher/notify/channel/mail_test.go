package channel_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
)

var one = []string{"a@example.com"}

func TestMailArrivesWithItsAttachment(t *testing.T) {
	for _, mode := range []notify.TLS{notify.NoTLS, notify.StartTLS, notify.ImplicitTLS} {
		fake := notifytest.NewMailTLS(t, mode)
		content := []byte("\xef\xbb\xbfday,total\r\n.\r\n")
		send(t, open(t, fake.Options()), notify.Message{
			Subject: "订单\r\nBcc: x@example.com", Text: "Grüße", To: []string{"Ops <a@example.com>, b@example.com"},
			Links: []notify.Link{{Label: "Open", URL: "https://weir.example/?a=1"}}, File: file("订单.csv", content),
		})
		got := fake.Received()[0]
		if got.Subject != "订单 Bcc: x@example.com" || !slices.Equal(got.To, []string{"a@example.com", "b@example.com"}) ||
			got.Text != "Grüße\n\nOpen: https://weir.example/?a=1" || got.FileName != "订单.csv" || !bytes.Equal(got.File, content) {
			t.Errorf("%s: got %+v", mode, got)
		}
	}
}

func TestMailIsRetriedOnlyForThoseStillWaitingAndKeepsItsID(t *testing.T) {
	fake := notifytest.NewMail(t)
	fake.Refuse("gone@example.com", 550)
	fake.Refuse("busy@example.com", 451)
	c := open(t, fake.Options())
	m := notify.Message{ID: "task 1", Subject: "x", To: []string{"gone@example.com", "typo", "busy@example.com", "a@example.com"}}
	e, ok := errors.AsType[*notify.Error](c.Send(t.Context(), m))
	if !ok || !e.Retry || !slices.Equal(e.Delivered, one) || !slices.Equal(e.Refused, []string{"typo", "gone@example.com"}) {
		t.Fatalf("got %#v", e)
	}
	fake.Refuse("busy@example.com", 0)
	m.To = e.Pending
	send(t, c, m)
	if got := fake.Received(); !slices.Equal(got[1].To, []string{"busy@example.com"}) || got[0].ID == "" || got[0].ID != got[1].ID {
		t.Errorf("got %+v", got)
	}
}

func TestMailIsNotSentUnsafely(t *testing.T) {
	plain, encrypted := notifytest.NewMail(t), notifytest.NewMailTLS(t, notify.StartTLS)
	byDefault, untrusted, wrongPassword := plain.Options(), encrypted.Options(), encrypted.Options()
	byDefault.TLS, untrusted.TLSConfig, wrongPassword.Password = "", nil, "hunter2"
	for want, o := range map[string]notify.Options{"STARTTLS": byDefault, "certificate": untrusted, "535": wrongPassword} {
		err := open(t, o).Send(t.Context(), notify.Message{Subject: "x", To: one})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHalfAnAttachmentIsNeverDelivered(t *testing.T) {
	fake := notifytest.NewMail(t)
	broken := &notify.File{Name: "a.csv", Size: 10, Open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("disk fault")))), nil
	}}
	err := open(t, fake.Options()).Send(t.Context(), notify.Message{Subject: "x", To: one, File: broken})
	if _, retry := notify.Retryable(err); !retry || len(fake.Received()) > 0 {
		t.Errorf("got %v, with %d delivered", err, len(fake.Received()))
	}
}

// mailTo opens a channel to a server that has one conversation, and returns how that ended.
func mailTo(t *testing.T, converse func(*textproto.Conn) error, adjust ...func(*notify.Options)) (notify.Sender, <-chan error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	ended := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = converse(textproto.NewConn(conn))
		}
		ended <- err
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	o := notify.Options{Type: notify.Mail, Host: "127.0.0.1", Port: port, TLS: notify.NoTLS, From: one[0], To: one}
	for _, change := range adjust {
		change(&o)
	}
	return open(t, o), ended
}

func TestMailHidesAnEchoedLogin(t *testing.T) {
	c, _ := mailTo(t, func(conn *textproto.Conn) error {
		command, err := "", conn.PrintfLine("220 ready")
		for err == nil {
			if command, err = conn.ReadLine(); strings.HasPrefix(command, "EHLO") {
				err = conn.PrintfLine("250-hello\r\n250 AUTH PLAIN")
			} else if err == nil {
				err = conn.PrintfLine("535 refused %s", command)
			}
		}
		return err
	}, func(o *notify.Options) { o.Username, o.Password = "bob", "hunter2" })
	if err := c.Send(t.Context(), hello); err == nil || !strings.Contains(err.Error(), "AUTH PLAIN [hidden]") {
		t.Errorf("got %v", err)
	}
}

func TestMailHangsUpOnASilentServerWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c, ended := mailTo(t, func(conn *textproto.Conn) error {
		cancel()
		_, err := conn.ReadLine()
		return err
	})
	if err := c.Send(ctx, hello); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
	if err := <-ended; !errors.Is(err, io.EOF) {
		t.Errorf("the server saw %v, want the connection closed", err)
	}
}

func TestMailThatWasAcceptedIsDeliveredThoughTheServerThenHangsUp(t *testing.T) {
	c, ended := mailTo(t, func(conn *textproto.Conn) error {
		err := conn.PrintfLine("220 ready")
		for err == nil {
			var command string
			if command, err = conn.ReadLine(); command == "DATA" {
				err = conn.PrintfLine("354 go on")
				_, readErr := conn.ReadDotBytes()
				return errors.Join(err, readErr, conn.PrintfLine("250 queued"))
			}
			err = errors.Join(err, conn.PrintfLine("250 ok"))
		}
		return err
	})
	if err := errors.Join(c.Send(t.Context(), hello), <-ended); err != nil {
		t.Error(err)
	}
}
