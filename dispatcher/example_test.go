package dispatcher_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
)

type Invoice struct{ Month string }

func sendInvoice(_ context.Context, run *dispatcher.Run[Invoice]) error {
	fmt.Println("invoicing", run.Tenant, "for", run.Payload.Month)
	return nil
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	d, err := dispatcher.New(dispatcher.Options{Store: memstore.New()})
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
