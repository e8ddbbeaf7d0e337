package dispatcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/task"
)

// Dispatcher is one process's part in running tasks. Of the processes that share
// a store one leads. On Redis the others follow it: every method works on each of them.
type Dispatcher struct {
	configSource
	options Options
	log     *slog.Logger
	// id is this process's token in the store, and its name as a worker.
	id       string
	host     string
	board    *switchboard // nil on a store that is not shared
	setup    atomic.Pointer[setup]
	stopping atomic.Bool
	inbox    *inbox
	pool     *pool
	vitals   vitals

	mu            sync.Mutex
	registered    map[string]registration
	misregistered error
	started       bool
}

// configSource is how package forecast reads the compiled settings.
type configSource = core.Source

// New checks the options. It does not touch the store.
func New(options Options) (*Dispatcher, error) {
	options.ShutdownGrace = cmp.Or(options.ShutdownGrace, 25*time.Second)
	options.OrphanAfter = cmp.Or(options.OrphanAfter, core.DefaultOrphanAfter)
	options.Lease = cmp.Or(options.Lease, min(5*time.Second, options.OrphanAfter/2))
	if options.Now == nil {
		options.Now = time.Now
	}
	medium, shared := options.Store.(store.Shared)
	switch {
	case options.Store == nil:
		return nil, errors.New("a dispatcher needs a Store: use filestore.Open, redisstore.Open or, in a test, memstore.New")
	case options.ShutdownGrace < 0 || options.MaxRunning < 0:
		return nil, errors.New("shutdown_grace and max_running must not be negative")
	case options.NeverLead && !shared:
		return nil, errors.New("never_lead needs a store that replicas share, such as Redis")
	case options.Lease < 100*time.Millisecond || options.OrphanAfter <= options.Lease:
		return nil, fmt.Errorf("the lease (%s) must be 100ms or more, and shorter than orphan_after (%s)", options.Lease, options.OrphanAfter)
	}
	d := &Dispatcher{
		options: options, log: cmp.Or(options.Logger, slog.Default()), id: strings.ToLower(rand.Text()[:12]),
		inbox: newInbox(), registered: map[string]registration{},
	}
	// The name is only for people to read.
	d.host, _ = os.Hostname()
	if shared {
		d.board = &switchboard{transport: medium.Transport()}
	}
	d.configSource = func() *core.Config { return d.setup.Load().config }
	d.pool = newPool(d)
	d.vitals.init(d)
	if err := d.applyLocked(newRoster(options.Settings)); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dispatcher) now() int64 { return d.options.Now().UnixNano() }

// Run dispatches until ctx ends. It then starts nothing more, waits
// ShutdownGrace for running handlers, cancels the rest and gives their attempts
// back, hands over the lease, and returns nil. A leader that has a follower hands
// over first, and finishes its tasks as a follower.
//
// It returns an error at once for a fault in a registered job or a store that
// cannot be used. A store that is merely unreachable is waited for. A Dispatcher runs once.
func (d *Dispatcher) Run(ctx context.Context) (err error) {
	d.mu.Lock()
	again := d.started
	if d.started = true; !again {
		err = errors.Join(d.misregistered, d.applyLocked(d.setup.Load().roster))
	}
	d.mu.Unlock()
	if again {
		return errors.New("this dispatcher has run already; make a new one")
	}
	defer func() {
		d.vitals.setRole(task.Stopped)
		d.inbox.close(err)
	}()
	if err != nil {
		return err
	}
	home, err := claimDataDir(d.options.DataDir, d.id)
	if err != nil {
		return err
	}

	// life outlasts ctx by the shutdown.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	d.pool.open(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() {
		defer end()
		select {
		case <-ctx.Done():
			d.shutDown(life)
		case <-life.Done():
		}
	})
	background.Go(func() { d.pollLoads(life) })
	// A leader must hear its followers through its farewell.
	hearing, stopHearing := context.WithCancel(context.WithoutCancel(ctx))
	if d.board != nil {
		background.Go(func() { d.listen(hearing) })
	}
	err = d.campaign(life, home)
	end()
	stopHearing()
	background.Wait()
	// A successor must not take this process for dead while a handler still runs.
	d.pool.close(home.release)
	return err
}

// sleep waits, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
