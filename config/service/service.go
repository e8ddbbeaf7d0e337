package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/config"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/alert"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/jobs/files"
)

// Options is what a program adds to weir.yaml. The zero value adds nothing.
type Options struct {
	// Logger is slog.Default if nil.
	Logger *slog.Logger
	// Register is called once, before anything runs, to register handlers written in
	// Go. What weir.yaml says of such a job overrides the options given here.
	Register func(*dispatcher.Dispatcher) error
	// Amend adds to the settings, for example a schedule declared in Go. It is called
	// for the first Config and each one after it, and may append and set map keys.
	Amend func(*dispatcher.Settings)
	// Middleware and Trace are those of dispatcher.Options.
	Middleware []dispatcher.Middleware
	Trace      func(context.Context) string
}

// Service is one weir process.
type Service struct {
	options    Options
	log        *slog.Logger
	parts      config.Parts
	store      store.Store
	dispatcher *dispatcher.Dispatcher
	monitor    *alert.Monitor
	// fronts are the parts added by Go.
	fronts    []func(context.Context) error
	listeners []net.Listener

	config atomic.Pointer[config.Config]
	// complete is closed once the Config has all its tenants.
	complete chan struct{}
	// reloaded wakes the refresh of tenants.
	reloaded chan struct{}

	// changing is held from the start of a change of Config to its end.
	changing sync.Mutex
	// capacities is the most that each lane may run, as last seen.
	capacities map[string]int

	mu     sync.Mutex
	status wire.ConfigStatus
	// inputs is the files as the last load found them, whether or not it went well.
	inputs config.Inputs
}

// New opens the store and builds the service. It reaches no server. Call Run, or else Close.
func New(c *config.Config, o Options) (_ *Service, err error) {
	s := &Service{options: o, log: cmp.Or(o.Logger, slog.Default()), inputs: c.Inputs,
		complete: make(chan struct{}), reloaded: make(chan struct{}, 1)}
	if s.parts, err = c.NewParts(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	assembly, err := s.assemble(c)
	if err != nil {
		return nil, err
	}
	if err := s.configureSources(c); err != nil {
		return nil, err
	}
	if s.store, err = c.OpenStore(); err != nil {
		return nil, err
	}
	s.dispatcher, err = o.newDispatcher(dispatcher.Options{Store: s.store, DataDir: c.DataDir,
		ShutdownGrace: c.ShutdownGrace, OrphanAfter: c.OrphanAfter,
		MaxRunning: c.Replica.MaxRunning, NeverLead: c.Replica.NeverLead, Settings: assembly.Settings})
	if err != nil {
		return nil, err
	}
	if s.monitor, err = alert.New(s.dispatcher, assembly.Alerts); err != nil {
		return nil, err
	}
	s.adopt(c)
	s.recordLoad(c, nil)
	return s, nil
}

// newDispatcher completes base with what the program adds.
func (o Options) newDispatcher(base dispatcher.Options) (*dispatcher.Dispatcher, error) {
	base.Logger, base.Trace, base.Middleware = o.Logger, o.Trace, append(base.Middleware, o.Middleware...)
	d, err := dispatcher.New(base)
	if err == nil && o.Register != nil {
		err = o.Register(d)
	}
	return d, err
}

func (s *Service) assemble(c *config.Config) (config.Assembly, error) {
	assembly, err := c.Assemble(s.parts)
	if err == nil && s.options.Amend != nil {
		s.options.Amend(&assembly.Settings)
	}
	if err == nil {
		s.lendPeriods(c, assembly.Settings)
	}
	assembly.Alerts.Logger = s.log
	return assembly, err
}

// Dispatcher returns the dispatcher. It answers once Run has started it.
func (s *Service) Dispatcher() *dispatcher.Dispatcher { return s.dispatcher }

// Monitor returns the alert monitor.
func (s *Service) Monitor() *alert.Monitor { return s.monitor }

// Files returns the store of report files.
func (s *Service) Files() *files.Store { return s.parts.Files }

// Config returns the Config in force. It is cheap enough to call for each request.
func (s *Service) Config() *config.Config { return s.config.Load() }

// Go adds a part, such as a server, before Run. It starts at once with Run, and its
// context ends after the dispatcher has stopped. If it fails, the service stops.
func (s *Service) Go(part func(context.Context) error) { s.fronts = append(s.fronts, part) }

// Run serves until ctx ends or a part fails, then shuts down and closes the
// service. It may be called once.
func (s *Service) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	fronts := begin(ctx, stop, s.fronts...)
	engine := begin(ctx, stop, s.onceComplete(s.dispatcher.Run))
	chores := begin(ctx, stop, s.monitor.Run, s.watchFiles, s.refreshTenants, s.sweepFiles, s.watchCalendars,
		s.onceComplete(s.followLanes), s.onceComplete(s.watchReplicas), s.onceComplete(s.watchDeadlines), s.onceComplete(s.relayOutbox))
	<-ctx.Done()
	// The monitor saves its state through the dispatcher, and the fronts answer while that drains.
	return errors.Join(chores.end(), engine.end(), fronts.end(), s.Close())
}

// onceComplete holds a part back until the tenants are known. Without them a
// recovered task would run with the wrong settings, and missed slots would be lost.
func (s *Service) onceComplete(part func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-s.complete:
			return part(ctx)
		}
	}
}

// Close frees the address, the store and the connections. Closing twice is harmless.
func (s *Service) Close() (err error) {
	for _, listener := range s.listeners {
		listener.Close() // a server that ran has closed it already
	}
	if s.store != nil {
		err = s.store.Close()
	}
	return errors.Join(err, s.parts.Close())
}

// stage is goroutines that are ended together.
type stage struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
	errs    []error
}

// begin starts parts that outlive ctx, until end. It calls failed when one returns an error.
func begin(ctx context.Context, failed func(), parts ...func(context.Context) error) *stage {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	st := &stage{cancel: cancel, errs: make([]error, len(parts))}
	for i, part := range parts {
		st.running.Go(func() {
			if err := part(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
				st.errs[i] = err
				failed()
			}
		})
	}
	return st
}

func (st *stage) end() error {
	st.cancel()
	st.running.Wait()
	return errors.Join(st.errs...)
}
