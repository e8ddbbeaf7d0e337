package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	gocronlib "github.com/go-co-op/gocron/v2"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
)

const manyTenants = 100_000

// daily is the cron expression, with seconds, for this time of day in UTC.
func daily(slot time.Time) string { return slot.UTC().Format("5 4 15 * * *") }

// openScheduled runs weir with a daily schedule for every tenant. A tenant's
// number stands for its task in the rig's record.
func (t trial) openScheduled(ctx context.Context, slot time.Time) (*rig, error) {
	r := &rig{runs: make([]atomic.Int32, manyTenants)}
	settings := dispatcher.Settings{
		Timezone: "UTC",
		Handlers: map[string]dispatcher.Handler{"report": func(_ context.Context, run *rawRun) error {
			n, err := strconv.Atoi(strings.TrimPrefix(run.Tenant, tenantPrefix))
			r.record(n)
			return err
		}},
		Schedules: []schedule.Schedule{{
			Name: "daily", Job: "report", AllTenants: true, Cron: daily(slot), Jitter: new(time.Duration),
		}},
	}
	for n := range manyTenants {
		settings.Tenants = append(settings.Tenants, dispatcher.TenantOptions{Name: tenantName(n)})
	}
	var err error
	r.queue, err = openWeir(ctx, t, setup{settings: settings})
	return r, err
}

// fire times from a slot until every tenant's task is committed, or in gocron has run.
func fire(ctx context.Context, t trial) (result, error) {
	if t.System == gocron {
		return fireGocron(ctx, t)
	}
	slot := time.Now().Add(5 * time.Second).Truncate(time.Second)
	r, err := t.openScheduled(ctx, slot)
	if err != nil {
		return result{}, err
	}
	defer r.close()
	got, err := t.afterSlot(ctx, slot, func() (bool, error) {
		totals, err := committed(ctx, r.queue.(*weirQueue).Dispatcher)
		return totals.Received >= manyTenants, err
	})
	if err != nil {
		return result{}, err
	}
	return got, r.finish(ctx, manyTenants)
}

func fireGocron(ctx context.Context, t trial) (result, error) {
	slot := time.Now().Add(15 * time.Second).Truncate(time.Second)
	scheduler, err := gocronlib.NewScheduler(gocronlib.WithLocation(time.UTC))
	if err != nil {
		return result{}, err
	}
	r := &rig{runs: make([]atomic.Int32, manyTenants)}
	for n := range manyTenants {
		if _, err := scheduler.NewJob(gocronlib.CronJob(daily(slot), true), gocronlib.NewTask(func() { r.record(n) })); err != nil {
			return result{}, err
		}
	}
	scheduler.Start() // it ends with the process
	got, err := t.afterSlot(ctx, slot, func() (bool, error) { return r.total.Load() >= manyTenants, nil })
	return got, errors.Join(err, eachOnce(r.runs))
}

// afterSlot measures from a slot until done.
func (t trial) afterSlot(ctx context.Context, slot time.Time, done func() (bool, error)) (got result, err error) {
	_, err = t.timed(func() error {
		if time.Until(slot) < time.Second {
			return errors.New("setting up took until the slot: the machine is too busy")
		}
		if err := sleep(ctx, time.Until(slot)); err != nil {
			return err
		}
		err := until(ctx, done)
		got.Value = milliseconds(time.Since(slot))
		return err
	})
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	got.Note = fmt.Sprintf("%d MiB from the system", memory.Sys>>20)
	return got, err
}

func idleCPU(ctx context.Context, t trial) (result, error) {
	r, err := t.openScheduled(ctx, time.Now().Add(12*time.Hour))
	if err != nil {
		return result{}, err
	}
	defer r.close()
	// The tenants' first cursors are still being written.
	if err := errors.Join(r.work(ctx), sleep(ctx, 3*time.Second)); err != nil {
		return result{}, err
	}
	spent, err := t.timed(func() error { return sleep(ctx, size(t, 15*time.Second, 5*time.Second)) })
	return result{Value: 100 * float64(spent.CPU) / float64(spent.Wall)}, err
}
