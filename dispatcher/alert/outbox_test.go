package alert

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
)

func about(id, key string) letter {
	return letter{ID: id, Subject: id, Fields: map[string]string{"key": key}}
}

func TestMergingDropsOnlyWhatALaterLetterOutdates(t *testing.T) {
	merged := merge([]letter{about("a", "depth/x"), about("b", "depth/x"), about("c", "failed/j/1"), about("d", "failed/j/1")})
	merged = merge([]letter{merged, about("e", "depth/x")})
	if want := []string{"c", "d", "e"}; merged.Subject != "b" || !slices.Equal(merged.More, want) {
		t.Errorf("got %s and %q, want b and %q", merged.Subject, merged.More, want)
	}
}

func TestOnlyAWebhookGetsABacklogLetterByLetter(t *testing.T) {
	hook, err := new(channel.Pool).Open(notify.Options{Type: notify.Webhook, URL: "http://127.0.0.1/unused"})
	if err != nil {
		t.Fatal(err)
	}
	chat := notify.SenderFunc(func(context.Context, notify.Message) error { return nil })
	for want, sender := range map[int]notify.Sender{0: hook, 9: chat} {
		o := newOutbox("out", slog.New(slog.DiscardHandler))
		o.use(sender)
		for i := range 10 {
			o.post(about(fmt.Sprint(i), fmt.Sprint("own/", i)))
		}
		if first, _ := o.next(); len(first.More) != want {
			t.Errorf("a %T got %d letters merged into the first, want %d", sender, len(first.More), want)
		}
	}
}
