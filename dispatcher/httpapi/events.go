package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

const (
	// stuckAfter is how long a reader may take nothing at all. It is more than the
	// dispatcher's patience, so one that comes back in time is told that it was cut off.
	stuckAfter = 2 * time.Minute
	// eventBuffer lets a burst of events share one flush.
	eventBuffer = 64
	// maxTenantStreams keeps one tenant from taking all of the dispatcher's watchers.
	maxTenantStreams = 50
)

func (s *server) eventRoutes() {
	s.stream(route{id: "watch-tasks", pattern: "GET /v1/events", summary: "Stream changes to tasks, as server-sent events",
		need: access.Read, query: filterAnd()}, "text/event-stream", s.events)
}

func (s *server) events(c *call) error {
	filter, err := wire.ParseFilter(c.query)
	if err != nil {
		return err
	}
	if tenant := access.From(c).Tenant; tenant != "" {
		release := s.streams.take(c, tenant, 1)
		if release == nil {
			return task.Errorf(task.ErrRateLimited, "a tenant may have %d streams open at once", maxTenantStreams)
		}
		defer release()
	}
	var pump sync.WaitGroup
	defer pump.Wait()
	ctx, cancel := context.WithCancel(c)
	defer cancel()
	changes, err := s.tasks.Watch(ctx, filter)
	if err != nil {
		return err
	}
	queue := make(chan task.Outcome, eventBuffer)
	pump.Go(func() { forward(ctx, changes, queue) })

	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	if c.r.Method != http.MethodHead {
		s.send(c, queue)
	}
	return nil
}

func forward(ctx context.Context, changes iter.Seq2[task.Task, error], queue chan<- task.Outcome) {
	defer close(queue)
	for t, err := range changes {
		select {
		case queue <- task.Outcome{Task: t, Err: err}:
		case <-ctx.Done():
			return
		}
	}
}

// send writes events until the reader leaves, or is told why there are no more.
func (s *server) send(c *call, queue <-chan task.Outcome) {
	out := eventWriter{w: c.w, control: http.NewResponseController(c.w)}
	keepAlive := time.NewTicker(wire.KeepAlive)
	defer keepAlive.Stop()
	// Once this line has been read, no change is missed.
	for out.write(": watching\n\n"); out.err == nil; {
		if len(queue) == 0 {
			out.err = out.control.Flush()
		}
		var end error
		select {
		case change, open := <-queue:
			if !open {
				return
			}
			if end = change.Err; end == nil {
				writeEvent(&out, wire.EventTask, &change.Task)
			}
		case <-keepAlive.C:
			if p, _ := s.Guard.Identify(c.r); p != access.From(c) {
				end = task.Errorf(wire.ErrUnauthorized, "the login has ended")
			}
			out.write(": keep-alive\n\n")
		}
		if end != nil {
			writeEvent(&out, wire.EventError, s.problem(c, end))
			return
		}
	}
}

// eventWriter writes nothing after its first error.
type eventWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
	err     error
}

func (e *eventWriter) write(format string, args ...any) {
	if e.err == nil {
		// This also lifts an embedding server's WriteTimeout. Not every writer has deadlines.
		_ = e.control.SetWriteDeadline(time.Now().Add(stuckAfter))
		_, e.err = fmt.Fprintf(e.w, format, args...)
	}
}

func writeEvent[Data task.Task | wire.Problem](e *eventWriter, name string, data *Data) {
	line, _ := json.Marshal(data) // a task without bodies, and a problem, always encode
	e.write("event: %s\ndata: %s\n\n", name, line)
}
