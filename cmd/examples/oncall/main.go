// Oncall floods a small lane on purpose, to show what an on-call channel hears:
// that the lane is full, and later that it has drained, however many tasks were turned away.
//
//	WEBHOOK_URL=https://hooks.slack.com/services/... go run ./cmd/examples/oncall -type slack
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/notify"
	"github.com/weir/weir/dispatcher/notify/channel"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

func main() {
	kind := flag.String("type", "slack", "the `type` of the channel at $WEBHOOK_URL, as in weir.yaml")
	flag.Parse()
	url := os.Getenv("WEBHOOK_URL")
	if url == "" {
		log.Fatal("set WEBHOOK_URL to the channel's webhook")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, notify.Options{Type: notify.Type(*kind), URL: task.Secret(url)})
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, chat notify.Options) error {
	oncall, err := channel.New(chat)
	if err != nil {
		return err
	}
	d, err := dispatcher.New(dispatcher.Options{
		Store: memstore.New(), // a flood for show need not outlive the process
		Lanes: map[string]dispatcher.LaneOptions{"core": {Capacity: 4, MaxDepth: 20}},
	})
	if err != nil {
		return err
	}
	export := dispatcher.Register(d, "export", func(context.Context, *dispatcher.Run[struct{}]) error {
		time.Sleep(5 * time.Second)
		return nil
	}, dispatcher.JobOptions{Lane: "core"})
	monitor, err := alert.New(d, alert.Options{Name: "shop", Channels: map[string]notify.Sender{"oncall": oncall}, To: []string{"oncall"}})
	if err != nil {
		return err
	}

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return d.Run(ctx) })
	parts.Go(func() error { return monitor.Run(ctx) })
	parts.Go(func() error { return flood(ctx, export) })
	return parts.Wait()
}

func flood(ctx context.Context, export *dispatcher.Job[struct{}]) error {
	const tasks = 50
	rejected := 0
	for i := range tasks {
		_, err := export.Submit(ctx, struct{}{}, dispatcher.Tenant(fmt.Sprint("tenant-", i%5)))
		if errors.Is(err, dispatcher.ErrFull) {
			rejected++
		} else if err != nil {
			return err
		}
	}
	log.Printf("%d of %d tasks were rejected; watch the channel for a minute, then press Ctrl-C", rejected, tasks)
	return nil
}
