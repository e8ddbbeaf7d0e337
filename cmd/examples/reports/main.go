// Reports writes each tenant's daily report at 17:00 in that tenant's own zone,
// two at a time, with weir as a library. Stop it and start it again: a report
// that it missed meanwhile is caught up.
//
//	go run ./cmd/examples/reports -now
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/task"
)

func main() {
	dir := flag.String("data", "reports-data", "the `folder` for the queue and the reports")
	now := flag.Bool("now", false, "also run the reports once now")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *dir, *now)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, now bool) error {
	store, err := filestore.Open(dir) // or redisstore.Open(url), to run on several machines
	if err != nil {
		return err
	}
	defer store.Close()
	d, err := dispatcher.New(dispatcher.Options{Store: store,
		Lanes: map[string]dispatcher.LaneOptions{"core": {Capacity: 2}},
		Tenants: []dispatcher.TenantOptions{
			{Name: "acme", Timezone: "Europe/Berlin"},
			{Name: "globex", Timezone: "America/New_York"},
			{Name: "initech", Timezone: "Asia/Shanghai", Schedules: map[string]schedule.Override{
				"evening": {When: schedule.When{At: []string{"9:00"}}},
			}},
		},
		Schedules: []schedule.Schedule{{
			Name: "evening", Job: "report", AllTenants: true, At: []string{"17:00"}, Period: schedule.PreviousDay,
		}}})
	if err != nil {
		return err
	}
	dispatcher.Register(d, "report", func(_ context.Context, run *dispatcher.Run[struct{}]) error {
		return writeReport(dir, run.Tenant, run.Period)
	}, dispatcher.JobOptions{Lane: "core", Timeout: 5 * time.Minute})

	if now {
		go func() {
			if _, err := d.RunSchedule(ctx, "evening", task.Trigger{All: true}); err != nil {
				log.Print(err)
			}
		}()
	}
	return d.Run(ctx)
}

// writeReport is where the query goes. It works from the period, never from the
// clock, so that a late or repeated attempt writes the same file.
func writeReport(dir, tenant string, period task.Period) error {
	path := filepath.Join(dir, tenant+"-"+period.Start.Format(time.DateOnly)+".txt")
	text := fmt.Sprintf("Orders of %s from %s up to %s\n", tenant, period.Start.Format(time.RFC3339), period.End.Format(time.RFC3339))
	log.Printf("writing %s", path)
	return os.WriteFile(path, []byte(text), 0o600)
}
