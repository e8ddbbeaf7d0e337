package dispatcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/schedule"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

type Invoice struct{ Month string }

func sendInvoice(_ context.Context, run *dispatcher.Run[Invoice]) error {
	fmt.Println("invoicing", run.Tenant, "for", run.Payload.Month)
	return nil
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	store := memstore.New()
	d, err := dispatcher.New(dispatcher.Options{Store: store})
	if err != nil {
		log.Fatal(err)
	}
	invoices := dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{Lane: "core", Priority: dispatcher.High})
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()

	task, err := invoices.Submit(ctx, Invoice{Month: "2027-01"}, dispatcher.Tenant("acme"))
	if err == nil {
		task, err = d.Wait(ctx, task.ID)
	}
	stop()
	fmt.Println(task.State, err, <-stopped)
	// Output:
	// invoicing acme for 2027-01
	// succeeded <nil> <nil>
}

// start runs a dispatcher for an example, and returns it with a way to stop it.
func start() (context.Context, *dispatcher.Dispatcher, func()) {
	// The clock stands at noon, so that what the examples print does not depend on when they run.
	noon := time.Date(2027, time.January, 25, 12, 0, 0, 0, time.UTC)
	d, err := dispatcher.New(dispatcher.Options{Store: memstore.New(), Now: func() time.Time { return noon }})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	return ctx, d, func() {
		if cancel(); <-stopped != nil {
			log.Fatal("the dispatcher failed")
		}
	}
}

func ExampleJob_Submit() {
	ctx, d, stop := start()
	defer stop()
	invoices := dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{SubmitRate: dispatcher.Rate{Count: 1, Per: time.Minute}})
	if _, err := invoices.Submit(ctx, Invoice{Month: "2026-12"}, dispatcher.Tenant("acme"), dispatcher.Delay(time.Hour)); err != nil {
		log.Print(err)
	}

	_, err := invoices.Submit(ctx, Invoice{Month: "2027-01"}, dispatcher.Tenant("acme"), dispatcher.IdempotencyKey("2027-01"))
	if refusal, ok := errors.AsType[*task.Error](err); ok && errors.Is(err, dispatcher.ErrRateLimited) {
		fmt.Println("try again in", refusal.RetryAfter)
	}
	// Output: try again in 1m0s
}

func ExampleDispatcher_Configure() {
	ctx, d, stop := start()
	defer stop()
	dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{})
	settings := dispatcher.Settings{
		Timezone: "Europe/Berlin",
		Tenants:  []dispatcher.TenantOptions{{Name: "acme"}, {Name: "globex", Timezone: "Asia/Shanghai"}},
		Schedules: []schedule.Schedule{
			{Name: "evening", Job: "invoice", AllTenants: true, At: []string{"17:00"}},
		},
	}
	if err := d.Configure(ctx, settings); err != nil {
		log.Print(err)
	}
	schedules, err := d.Schedules(ctx)
	fmt.Println(schedules[0].Next[:2], err)
	// Output: [2027-01-25 17:00:00 +0100 CET 2027-01-26 17:00:00 +0800 CST] <nil>
}

func gatherPages(ctx context.Context, run *dispatcher.Run[int]) error {
	if run.Children.Total == 0 {
		for page := range run.Payload {
			if _, err := run.Spawn("page", page); err != nil {
				return err
			}
		}
		return nil
	}
	var results []json.RawMessage
	for child, err := range run.EachChild(ctx) {
		if err != nil {
			return err
		}
		results = append(results, child.Result)
	}
	return run.SetResult(results)
}

func ExampleExecution_Spawn() {
	ctx, d, stop := start()
	defer stop()
	dispatcher.Register(d, "page", func(_ context.Context, run *dispatcher.Run[int]) error {
		return run.SetResult(run.Payload * 10)
	}, dispatcher.JobOptions{})
	parent, err := dispatcher.Register(d, "pages", gatherPages, dispatcher.JobOptions{}).Submit(ctx, 3)
	if err == nil {
		parent, err = d.Wait(ctx, parent.ID)
	}
	fmt.Println(string(parent.Result), err)
	// Output: [20,10,0] <nil>
}
