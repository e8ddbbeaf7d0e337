// Charts is a small web app that embeds weir. A user uploads a spreadsheet and a
// goal, a slow analysis service turns them into a chart, and the page follows
// along. The queue, the limits, the priorities and the live updates are all weir's.
//
//	go run ./cmd/examples/charts
//
// It has no sign-in: the name in the address is the user, and vera is a VIP.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/filestore"
)

// serviceGap is how often the analysis service allows a request.
const serviceGap = 3 * time.Second

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	dataDir := flag.String("data", "charts-data", "the `folder` that keeps the queue")
	url := flag.String("analysis", "", "the analysis service's `URL` (default: a local stand-in)")
	flag.Parse()
	if err := run(*listen, *dataDir, *url); err != nil {
		log.Fatal(err)
	}
}

func run(listen, dataDir, url string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if url == "" {
		local := httptest.NewServer(newStandIn(serviceGap, 2*time.Second))
		defer local.Close()
		url = local.URL
	}
	store, err := filestore.Open(dataDir)
	if err != nil {
		return err
	}
	defer store.Close()
	d, err := dispatcher.New(dispatcher.Options{Store: store})
	if err != nil {
		return err
	}
	server := &http.Server{Addr: listen, Handler: newApp(d, registerChart(d, url, serviceGap)), ReadHeaderTimeout: 10 * time.Second}
	log.Printf("open http://%s", listen)

	parts, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { server.Close() })
	parts.Go(func() error { return d.Run(ctx) })
	parts.Go(func() error {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return parts.Wait()
}
