package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/dispatcher/forecast"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/redisstore"
	"github.com/weir/weir/dispatcher/task"
)

// counted turns a wrong count into an error, unless there is one already.
func counted(what string, got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got %d %s, want %d", got, what, want)
	}
	return err
}

// submit sends batches of up to a megabyte.
func (s *site) submit(requests []task.Request) error {
	for batch := range slices.Chunk(requests, min(batchSize, task.MaxPayload/len(requests[0].Payload))) {
		if err := accepted(s.api.SubmitBatch(s.ctx, batch)); err != nil {
			return err
		}
	}
	return nil
}

// drained waits until nothing is left to run, and checks that all succeeded.
func (s *site) drained(atLeast int) error {
	var totals task.Totals
	err := until(s.ctx, func() (done bool, err error) {
		totals, err = committed(s.ctx, s.leader.Dispatcher())
		return totals.Waiting()+totals.Running == 0, err
	})
	return counted("successes", totals.Succeeded, max(atLeast, totals.Received), err)
}

func succeeded(s *site) error { return s.drained(s.Size) }

// backlogged leaves tasks waiting. Only the oldest has the key "needle".
func backlogged(s *site) error {
	requests, err := each("held", nil)(s, s.Size)
	if err != nil {
		return err
	}
	requests[0].UniqueKey = "needle"
	return s.submit(requests)
}

func runSchedule(s *site) error {
	_, err := s.api.RunSchedule(s.ctx, "daily", task.Trigger{All: true})
	return err
}

// watch runs tasks until it has been told of each one's success.
func watch(s *site) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	events, err := s.api.Watch(ctx, task.Filter{States: []task.State{task.Succeeded}})
	if err != nil {
		return err
	}
	requests, err := each("plain", nil)(s, s.Size)
	if err = errors.Join(err, s.submit(requests)); err != nil {
		return err
	}
	return take(events, s.Size)
}

// take reads n tasks.
func take(tasks iter.Seq2[task.Task, error], n int) error {
	got := 0
	for _, err := range tasks {
		if got++; err != nil || got == n {
			return err
		}
	}
	return counted("tasks", got, n, nil)
}

func stats(s *site) error {
	got, err := s.api.Stats(s.ctx)
	return counted("waiting tasks", got.Totals.Waiting(), s.Size, err)
}

func lists(filter task.Filter, want int) action {
	return func(s *site) error {
		page, err := s.api.List(s.ctx, task.Query{Filter: filter})
		return counted("tasks", len(page.Tasks), want, err)
	}
}

func listAll(s *site) error { return take(s.api.All(s.ctx, task.Query{Limit: task.MaxBatch}), s.Size) }

func summarize(s *site) error {
	groups, err := s.api.Summarize(s.ctx, task.Filter{}, task.ByTenant)
	return counted("groups", len(groups), tenants, err)
}

func cancelAll(s *site) error {
	_, err := s.api.Apply(s.ctx, task.Bulk{Action: task.Cancel, Filter: task.Filter{Job: "held"}})
	return err
}

func cancelled(s *site) error {
	got, err := s.near.Stats(s.ctx)
	return counted("cancelled tasks", got.Totals.Cancelled, s.Size, err)
}

func export(s *site) error {
	var content bytes.Buffer
	if err := s.api.Export(s.ctx, &content); err != nil {
		return err
	}
	return s.write("backup", content.Bytes())
}

func restoreByCommand(s *site) error {
	if err := s.write("restored.yaml", fmt.Appendf(nil, "{store: %q, namespace: restored}", s.URL)); err != nil {
		return err
	}
	return runs("restore", "backup", "-c", "restored.yaml")(s)
}

func restore(s *site) error {
	from, err := os.Open(filepath.Join(s.Dir, "backup"))
	if err != nil {
		return err
	}
	defer from.Close()
	into, err := redisstore.Open(s.URL, redisstore.Namespace("restored"))
	if err != nil {
		return err
	}
	defer into.Close()
	n, err := backup.Restore(s.ctx, into, from)
	return counted("tasks", n, s.Size, err)
}

// reloading adds a tenant, and has it taken up.
func reloading(reload action) action {
	return func(s *site) error {
		err := errors.Join(s.listTenants(s.Size+1), reload(s))
		return counted("tenants", len(s.leader.Dispatcher().Settings().Tenants), s.Size+1, err)
	}
}

func reloadRemotely(s *site) error {
	_, err := s.client.Reload(s.ctx)
	return err
}

// upcoming loads the page until it has stopped waiting for its forecast.
func upcoming(s *site) error {
	var page []byte
	err := until(s.ctx, func() (done bool, err error) {
		page, err = s.get("/upcoming")
		return !bytes.Contains(page, []byte("Working out")), err
	})
	if err == nil && !bytes.Contains(page, []byte(figure(float64(s.Size)))) {
		return fmt.Errorf("the page does not count %d runs", s.Size)
	}
	return err
}

func foresee(s *site) error {
	options, err := forecast.ParseOptions(url.Values{"duration": {"30s"}})
	if err != nil {
		return err
	}
	got, err := forecast.New(s.near).Forecast(s.ctx, options)
	if err != nil {
		return err
	}
	n := 0
	for _, lane := range got.Lanes {
		n += lane.Tasks
	}
	return counted("tasks", n, s.Size, nil)
}
