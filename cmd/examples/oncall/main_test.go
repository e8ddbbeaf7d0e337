package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/notifytest"
)

func TestTheChannelHearsOfTheFloodOnceAndOfItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat := notifytest.NewChat(notify.Slack)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := run(ctx, chat.Options()); err != nil {
			t.Fatal(err)
		}
		heard := chat.Received()
		if len(heard) != 2 || !strings.Contains(heard[0].Text, "full") || !strings.Contains(heard[1].Text, "RESOLVED") {
			t.Errorf("got %+v, want one message that the lane is full and one that it is over", heard)
		}
	})
}
