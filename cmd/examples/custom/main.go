// Command custom is the whole weir command line, with one job written in Go.
package main

import (
	"context"

	"github.com/weir/weir/cmd/cli"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
)

type Invoice struct{ Month string }

func sendInvoice(_ context.Context, run *dispatcher.Run[Invoice]) error {
	run.Log.Info("invoice sent", "tenant", run.Tenant, "month", run.Payload.Month)
	return nil
}

func main() {
	cli.Main(cli.Options{Service: service.Options{
		Register: func(d *dispatcher.Dispatcher) error {
			dispatcher.Register(d, "invoice", sendInvoice, dispatcher.JobOptions{})
			return nil
		},
	}})
}
