package channel_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/notify/notifytest"
	"github.com/weir/weir/dispatcher/task"
)

var hello = notify.Message{Subject: "hello", Text: "world"}

func open(t *testing.T, o notify.Options) *channel.Channel {
	t.Helper()
	c, err := channel.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func send(t *testing.T, s notify.Sender, m notify.Message) {
	t.Helper()
	if err := s.Send(t.Context(), m); err != nil {
		t.Fatal(err)
	}
}

func file(name string, content []byte) *notify.File {
	return &notify.File{Name: name, ContentType: "text/csv", Size: int64(len(content)),
		Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }}
}

// eachService runs test on fake time against the fakes named, or all of them.
func eachService(t *testing.T, test func(*testing.T, *notifytest.Chat), names ...string) {
	if names == nil {
		names = []string{"slack", "bot", "feishu", "dingtalk", "wecom", "webhook"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if name == "bot" {
					test(t, notifytest.NewSlackBot())
				} else {
					test(t, notifytest.NewChat(notify.Type(name)))
				}
			})
		})
	}
}

var chats = []string{"slack", "bot", "feishu", "dingtalk", "wecom"}

func TestABurstFromTwoChannelsStaysWithinTheDestinationsRate(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		var pool channel.Pool
		for range 130 {
			c, err := pool.Open(fake.Options())
			if err != nil {
				t.Fatal(err)
			}
			send(t, c, hello)
		}
		if got := len(fake.Received()); got != 130 || fake.Refusals() != nil {
			t.Errorf("delivered %d of 130; refused: %q", got, fake.Refusals())
		}
	})
}

func TestAnUnpacedBurstIsThrottledAndWorthARetry(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		var err error
		for i := 0; i < 21 && err == nil; i++ {
			err = open(t, fake.Options()).Send(t.Context(), hello)
		}
		if _, ok := notify.Retryable(err); !ok || len(fake.Refusals()) != 1 {
			t.Errorf("got %v and refusals %q, want one that a retry could mend", err, fake.Refusals())
		}
	}, chats...)
}

func TestLongTextIsCutBetweenCharactersAndKeepsItsLinks(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		c := open(t, fake.Options())
		for i, unit := range []string{"报表", "&", "<", "\"", "\u2028x", "😀", "\xff"} {
			send(t, c, notify.Message{Subject: "first", Text: strings.Repeat(unit, 30_000),
				Links: []notify.Link{{Label: "Open", URL: "https://weir.example/tasks"}}})
			got := fake.Received()[i].Text
			before, after, cut := strings.Cut(got, "…")
			if !cut || !utf8.ValidString(got) || !strings.HasPrefix(got, "first\n") || !strings.Contains(after, "https://weir.example/tasks") ||
				strings.Count(before, "&a") != strings.Count(before, "&amp;") {
				t.Errorf("%q repeated arrived as %q", unit, got)
			}
		}
	}, chats...)
}

func TestTextMentionsNobody(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		send(t, open(t, fake.Options()), notify.Message{Subject: "<!channel>", Text: `<at user_id="all">x</at> <@all>`})
		if got := fake.Received()[0].Text; strings.Contains(got, "<") || !strings.Contains(got, "!channel") {
			t.Errorf("got %q", got)
		}
	}, chats...)
}

func TestKeywordStartsEachMessage(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		o := fake.Options()
		o.Keyword = "告警"
		send(t, open(t, o), hello)
		if got := fake.Received()[0].Text; got != "告警 hello\nworld" {
			t.Errorf("got %q", got)
		}
	}, "feishu", "dingtalk")
}

func TestAWrongSecretIsFinal(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		o := fake.Options()
		o.Secret = "another"
		err := open(t, o).Send(t.Context(), hello)
		if _, retry := notify.Retryable(err); err == nil || retry || !strings.Contains(err.Error(), "sign") {
			t.Errorf("got %v, retry %v", err, retry)
		}
	}, "feishu", "dingtalk", "webhook")
}

func TestHTTP200WithoutAZeroCodeIsUndelivered(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		for _, body := range []string{"", "{}", "<html>portal</html>", `{"code":19024,"errcode":19024}`} {
			fake.Interrupt(notifytest.Reply(http.StatusOK, body))
			if open(t, fake.Options()).Send(t.Context(), hello) == nil {
				t.Errorf("the reply %q counted as delivered", body)
			}
		}
	}, "feishu", "dingtalk", "wecom")
}

func TestErrorsSayWhetherAndWhenToRetry(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		for _, c := range []struct {
			fault http.HandlerFunc
			says  string
			retry bool
			after time.Duration
		}{
			{notifytest.Reply(429, "", "Retry-After", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)), "429", true, time.Minute},
			{notifytest.Reply(429, "", "Retry-After", "7"), "429", true, 7 * time.Second},
			{notifytest.Reply(429, ""), "429", true, 0},
			{notifytest.Reply(503, "upgrading"), "upgrading", true, 0},
			{notifytest.Reply(410, "channel_is_archived"), "channel_is_archived", false, 0},
			{notifytest.Reply(302, "", "Location", "/login"), "302", false, 0},
			{notifytest.Hang, "deadline", true, 0},
		} {
			fake.Interrupt(c.fault)
			err := open(t, fake.Options()).Send(t.Context(), hello)
			if after, retry := notify.Retryable(err); retry != c.retry || after != c.after || !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("got %v, retry %v after %v; want %q, %v, %v", err, retry, after, c.says, c.retry, c.after)
			}
		}
	})
}

func TestAPauseThatTheServiceAskedForHoldsEveryMessage(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		c := open(t, fake.Options())
		fake.Interrupt(notifytest.Reply(429, "", "Retry-After", "60"))
		_ = c.Send(t.Context(), hello)
		time.Sleep(20 * time.Second)
		if after, _ := notify.Retryable(c.Send(t.Context(), hello)); after != 40*time.Second || len(fake.Received()) != 0 {
			t.Fatalf("told to wait %v, with %d delivered", after, len(fake.Received()))
		}
		time.Sleep(40 * time.Second)
		send(t, c, hello)
	}, chats...)
}

func TestErrorsHoldNoSecret(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		echo := func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "cannot POST "+r.URL.String()+" with "+notifytest.Token, http.StatusNotFound)
		}
		fake.Interrupt(echo)
		if err := open(t, fake.Options()).Send(t.Context(), hello); err == nil || strings.Contains(err.Error(), notifytest.Token) {
			t.Errorf("a reply that repeats the address gave %v", err)
		}
	})
	for _, kind := range []notify.Type{notify.Slack, notify.Feishu, notify.DingTalk, notify.WeCom, notify.Webhook} {
		err := open(t, notify.Options{Type: kind, URL: task.Secret(closed.URL + "/hook/s3cret?key=s3cret")}).Send(t.Context(), hello)
		if text := fmt.Sprintf("%v %#v", err, err); strings.Contains(text, "s3cret") || !strings.Contains(text, "refused") {
			t.Errorf("%s: a refused connection gave %s", kind, text)
		}
	}
}

func TestEchoedLoginIsHidden(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login := r.Header.Get("Authorization")
		http.Error(w, login+" "+strings.NewReplacer("/", `\/`, "=", `\u003d`).Replace(login), http.StatusUnauthorized)
	}))
	defer server.Close()
	url := strings.Replace(server.URL, "://", "://bob:p%3F%3F%3F%3Fword@", 1)
	err := open(t, notify.Options{Type: notify.Webhook, URL: task.Secret(url)}).Send(t.Context(), hello)
	if text := fmt.Sprint(err); strings.Contains(text, "Ym9i") || !strings.Contains(text, "Basic [hidden]") {
		t.Errorf("got %v", err)
	}
}

func TestFilesArriveWhole(t *testing.T) {
	for _, fake := range []*notifytest.Chat{notifytest.NewSlackBot(), notifytest.NewChat(notify.Webhook)} {
		content := bytes.Repeat([]byte("a,\x00\xff\r\n"), 50_000)
		send(t, open(t, fake.Serve(t)), notify.Message{Subject: "Orders", File: file("订单.csv", content)})
		if got := fake.Await(t, 1)[0]; got.FileName != "订单.csv" || !bytes.Equal(got.File, content) {
			t.Errorf("got %q of %d bytes, want %d", got.FileName, len(got.File), len(content))
		}
	}
}

func TestWhatAChannelCannotCarryIsRefused(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		c := open(t, fake.Options())
		big := file("big.csv", nil)
		big.Size = c.MaxFile() + 1
		for _, m := range []notify.Message{{Subject: "x", File: big}, {Subject: "x", To: []string{"someone@example.com"}}} {
			err := c.Send(t.Context(), m)
			if _, retry := notify.Retryable(err); err == nil || retry || len(fake.Received()) > 0 {
				t.Errorf("%+v gave %v", m, err)
			}
		}
	})
}

func TestSlackSaysWhichChannelsGotTheFile(t *testing.T) {
	eachService(t, func(t *testing.T, fake *notifytest.Chat) {
		err := open(t, fake.Options()).Send(t.Context(), notify.Message{Subject: "x", To: []string{"gone", "C1"}, File: file("a.csv", []byte("a"))})
		e, ok := errors.AsType[*notify.Error](err)
		if !ok || e.Retry || !slices.Equal(e.Delivered, []string{"C1"}) || !slices.Equal(e.Refused, []string{"gone"}) {
			t.Errorf("got %#v", err)
		}
	}, "bot")
}

func TestWrongSettingsAreNamed(t *testing.T) {
	const address = "https://chat.invalid/s3cret"
	for want, o := range map[string]notify.Options{
		"type must be":                     {Type: "teams"},
		"url must be":                      {Type: "Slack", URL: "chat.invalid/s3cret"},
		"secret does not apply to WeCom":   {Type: notify.WeCom, URL: address, Secret: "s3cret"},
		"url does not apply to Slack with": {Type: notify.Slack, URL: address, Token: "s3cret"},
		"secret must be base64":            {Type: notify.Webhook, URL: address, Secret: "whsec_!s3cret"},
		"from must be":                     {Type: notify.Mail, Host: "mail.invalid"},
		"host must be":                     {Type: notify.Mail, Host: "mail.invalid:25"},
		"tls must be":                      {Type: notify.Mail, TLS: "maybe"},
		"to has something":                 {Type: notify.Mail, To: []string{"nobody"}},
		"password and username":            {Type: notify.Mail, Password: "s3cret"},
	} {
		_, err := channel.New(o)
		if _, ok := errors.AsType[*notify.OptionError](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
