package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/cmd/cli/internal/screen"
	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

const (
	exportJob = "export"
	// patience leaves time to shut down within 30 s of the start.
	patience = 26 * time.Second
	frame    = 100 * time.Millisecond
	// Exports are submitted every floodPace in the first flood, and about every idlePace after it.
	floodPace = 250 * time.Millisecond
	idlePace  = 700 * time.Millisecond
)

// Options sets up a run.
type Options struct {
	// Dir gets a new folder for the run. Nothing that is in it is changed.
	Dir string
	// Tenants is from MinTenants to MaxTenants.
	Tenants int
	// Listen is the address of the dashboard, and Version the one that it shows.
	Listen, Version string
	// Serve goes on until the context ends, with a flood each minute.
	Serve bool
}

type demo struct {
	Options
	view
	service *service.Service
	chat    *chat
	giveUp  time.Time
	// url is that of the dashboard, with Serve.
	url string
}

// Run shows the flood on out.
func Run(ctx context.Context, out *screen.Screen, o Options) error {
	giveUp := time.Now().Add(patience)
	dir, err := newFolder(o.Dir)
	if err != nil {
		return fmt.Errorf("%w; name a folder that can be written with --dir", err)
	}
	d := &demo{Options: o, Screen: out, sample: newSample(dir, o.Tenants), gauge: newGauge(), giveUp: giveUp}
	if d.chat, err = openChat(); err != nil {
		return err
	}
	defer d.chat.close()
	log, err := os.Create(filepath.Join(dir, "weir.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if err := d.build(ctx, slog.New(slog.NewTextHandler(log, nil))); err != nil {
		return err
	}

	serving, stop := context.WithCancel(ctx)
	defer stop()
	group, serving := errgroup.WithContext(serving)
	group.Go(func() error { return d.service.Run(serving) })
	err = d.play(serving)
	stop()
	switch {
	case ctx.Err() != nil && o.Serve:
		err = nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return cmp.Or(group.Wait(), err)
}

func (d *demo) build(ctx context.Context, log *slog.Logger) error {
	d.sample.Listen, d.sample.Chat = d.Listen, d.chat.url
	orders, err := d.sample.writeOrders(ctx)
	if err = errors.Join(err, d.sample.writeTenants(), d.sample.writeConfig()); err != nil {
		return err
	}
	c, err := config.Load(d.sample.configPath())
	if err != nil {
		return err
	}
	if d.service, err = service.New(c, service.Options{Logger: log, Middleware: []dispatcher.Middleware{d.gauge.middleware}}); err != nil {
		return err
	}
	if d.Serve {
		if d.url, err = d.service.Listen(service.HTTPOptions{Version: d.Version}); err != nil {
			return errors.Join(err, d.service.Close())
		}
	}
	d.introduce(orders)
	return nil
}

func (d *demo) play(ctx context.Context) error {
	if err := d.arm(ctx); err != nil {
		return err
	}
	if d.Serve {
		d.Linef("The dashboard is at %s\n", d.Paint(screen.Active, d.url))
	}
	r, err := d.flood(ctx)
	if err != nil {
		d.Keep()
		return err
	}
	d.conclude(r, filepath.Join(d.sample.dir, "weir-data", "files"))
	if missing := d.sample.reports() - r.succeeded; missing > 0 {
		return fmt.Errorf("%d reports were not written within %s; see weir.log in %s", missing, patience, d.sample.dir)
	}
	if !d.Serve {
		d.Linef("Next     weir demo --serve, for the dashboard; weir init, for your own config")
		return nil
	}
	d.Linef("\nThe flood comes again each minute. Watch it at %s\nor with 'weir status --watch --server %s'. Ctrl-C stops.\n",
		d.Paint(screen.Active, d.url), d.url)
	d.keepAlive(ctx)
	return nil
}

// arm adds the schedules to the running service, for a second that is about to come.
func (d *demo) arm(ctx context.Context) error {
	if _, err := d.service.Dispatcher().Stats(ctx); err != nil {
		return err
	}
	lead := 1500 * time.Millisecond
	if d.Live() {
		lead += 2 * time.Second // to read the opening before it scrolls away
	}
	for ctx.Err() == nil {
		d.sample.Slot = time.Now().Add(lead).Truncate(time.Second)
		if err := d.sample.writeConfig(); err != nil {
			return err
		}
		// A new schedule starts from now, so one that came late would wait a minute.
		if err := d.service.Reload(ctx); err != nil || time.Now().Before(d.sample.Slot) {
			return err
		}
	}
	return ctx.Err()
}

// flood shows the first slot until its tasks have ended and on-call has been told.
func (d *demo) flood(ctx context.Context) (*reading, error) {
	frames := time.NewTicker(frame)
	defer frames.Stop()
	var told bool
	var submitted time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case message := <-d.chat.messages:
			d.alert(message)
			told = true
		case <-frames.C:
		}
		r, err := read(ctx, d.service.Dispatcher(), d.sample)
		if err != nil {
			return nil, err
		}
		reporting := r.ended < d.sample.reports()
		if !reporting && r.liveExports == 0 && told || time.Now().After(d.giveUp) {
			return r, nil
		}
		d.progress(r)
		if reporting && r.fired == d.sample.reports() && time.Since(submitted) >= floodPace {
			submitted = time.Now()
			d.export(ctx, d.sample.MaxExport)
		}
	}
}

// export submits a task as an application would. What becomes of it is read back with the rest.
func (d *demo) export(ctx context.Context, rows int) {
	_, _ = d.service.Dispatcher().Submit(ctx, task.Request{Job: exportJob,
		Tenant: d.sample.tenants[rand.N(len(d.sample.tenants))], Payload: fmt.Appendf(nil, `{"rows": %d}`, rows)})
}

// keepAlive submits exports between the floods. Now and then one asks for more
// than max_rows, so that the dashboard has a failure to explain.
func (d *demo) keepAlive(ctx context.Context) {
	for n := 0; ; n++ {
		select {
		case <-ctx.Done():
			return
		case message := <-d.chat.messages:
			d.alert(message)
		case <-time.After(rand.N(2 * idlePace)):
			if n%50 == 5 {
				d.export(ctx, 2*d.sample.MaxExport)
			} else {
				d.export(ctx, 1+rand.N(d.sample.MaxExport))
			}
		}
	}
}
