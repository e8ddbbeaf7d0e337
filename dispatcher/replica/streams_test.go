package replica_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/replica"
)

const key = "{weir}:to:b"

func connect(t *testing.T) (*replica.Streams, *redis.Client) {
	client := redis.NewClient(&redis.Options{Addr: testserver.NewRedis(t).Addr()})
	t.Cleanup(func() { client.Close() })
	return replica.New(client, "{weir}:"), client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen calls receive with b's messages until it returns false.
func listen(t *testing.T, streams *replica.Streams, receive func(message string) bool) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	err := streams.Listen(ctx, "b", func(message []byte) {
		if !receive(string(message)) {
			stop()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("Listen: %v", err)
	}
}

func TestMessagesArriveInOrderOnAFullRedis(t *testing.T) {
	const messages = 200
	streams, client := connect(t)
	check(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if err := client.Set(t.Context(), "k", "v", 0).Err(); !redis.HasErrorPrefix(err, "OOM") {
		t.Fatalf("an ordinary write gave %v, want OOM", err)
	}
	check(t, streams.Send(t.Context(), "c", []byte("for another")))
	for i := range messages {
		check(t, streams.Send(t.Context(), "b", []byte("\x00\xff"+strconv.Itoa(i))))
	}
	n := 0
	listen(t, streams, func(message string) bool {
		if want := "\x00\xff" + strconv.Itoa(n); message != want {
			t.Errorf("got %q, want %q", message, want)
		}
		n++
		return n < messages
	})
}

func TestAMessageArrivesThoughIdsBeginAgain(t *testing.T) {
	streams, client := connect(t)
	check(t, streams.Send(t.Context(), "b", []byte("before")))
	listen(t, streams, func(message string) bool {
		if message != "before" {
			return false
		}
		// As after a failover to a server whose clock is behind.
		check(t, client.Del(t.Context(), key).Err())
		check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: key, ID: "1-0", Values: []string{"m", "after"}}).Err())
		return true
	})
}

func TestTheStreamOfADeadProcessIsBoundedAndExpires(t *testing.T) {
	const messages = 2500
	streams, client := connect(t)
	for range messages {
		check(t, streams.Send(t.Context(), "b", []byte("unread")))
	}
	if length, ttl := client.XLen(t.Context(), key).Val(), client.PTTL(t.Context(), key).Val(); length >= messages || ttl <= 0 || ttl > time.Minute {
		t.Errorf("the stream has %d of %d messages and lives for %s", length, messages, ttl)
	}
}
