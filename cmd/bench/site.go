package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/dispatchertest/testserver"
	"github.com/weir/weir/dispatcher/task"
)

// siteConfig takes the store's URL, the data folder and more jobs.
const siteConfig = `
listen: 127.0.0.1:0
store: %q
data_dir: %s
timezone: UTC
lanes: {default: {capacity: 256, max_depth: 1000000}}
sources: {main: {url: "sqlite:empty.db"}}
tenants_from: {csv: tenants.csv}
schedules: {daily: {job: plain, tenants: all, at: [%q]}}
jobs:
  plain: {}
  held: {}
  limited: {max_running: 8}
  paced: {tenant_rate: 1000/1s}
  flaky: {retry: {backoff: 1ms, max_backoff: 1ms}}
  chatty: {}
  parent: {}
%s`

// site is the whole service, as weir serve runs it, and one way in to it.
type site struct {
	trial
	ctx    context.Context
	leader *service.Service
	url    string
	client *client.Client
	// requests are made ahead, outside the time.
	requests []task.Request
	// api is the way in, and near the dispatcher behind it.
	api     api
	near    *dispatcher.Dispatcher
	closers []func()
}

// openSite starts the service. Its job "held" is paused.
func openSite(ctx context.Context, t trial, f feature) (_ *site, err error) {
	s := &site{trial: t, ctx: ctx}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if f.roundTrip > 0 {
		options, err := redis.ParseURL(t.URL)
		if err != nil {
			return nil, err
		}
		proxy, err := testserver.StartProxy(options.Addr)
		if err != nil {
			return nil, err
		}
		proxy.Delay(f.roundTrip / 2)
		s.URL, s.closers = "redis://"+proxy.Addr(), append(s.closers, proxy.Close)
	}
	listed, jobs := tenants, ""
	if f.listsTenants {
		listed = t.Size
	}
	if f.jobs != nil {
		jobs = f.jobs(t.Size)
	}
	if err := errors.Join(s.listTenants(listed), s.write("empty.db", nil)); err != nil {
		return nil, err
	}
	if s.leader, s.url, err = s.serve("leader", jobs); err != nil {
		return nil, err
	}
	s.near = s.leader.Dispatcher()
	if t.Via == viaFollower {
		follower, _, err := s.serve("follower", jobs)
		if err != nil {
			return nil, err
		}
		s.near = follower.Dispatcher()
	}
	if s.client, err = client.New(s.url, client.Options{}); err != nil {
		return nil, err
	}
	if s.api = s.near; t.Via == viaHTTP {
		s.api = s.client
	}
	return s, s.near.Pause(ctx, task.ScopeJob, "held", task.Terms{})
}

// serve starts one replica, and returns once it is ready.
func (s *site) serve(name, jobs string) (*service.Service, string, error) {
	farOff := time.Now().UTC().Add(12 * time.Hour).Format("15:04")
	if err := s.write(name+".yaml", fmt.Appendf(nil, siteConfig, s.URL, name, farOff, jobs)); err != nil {
		return nil, "", err
	}
	c, err := config.Load(filepath.Join(s.Dir, name+".yaml"))
	if err != nil {
		return nil, "", err
	}
	replica, err := service.New(c, service.Options{Logger: warnings, Register: func(d *dispatcher.Dispatcher) error {
		for name, job := range c.Jobs {
			if job.Type == "" {
				dispatcher.Register(d, name, act, dispatcher.JobOptions{})
			}
		}
		return nil
	}})
	if err != nil {
		return nil, "", err
	}
	url, err := replica.Listen(service.HTTPOptions{})
	if err != nil {
		return nil, "", errors.Join(err, replica.Close())
	}
	stop, err := launch(s.ctx, replica.Dispatcher(), replica.Run)
	s.closers = append(s.closers, stop)
	return replica, url, err
}

// act is the handler of every job that is written in Go.
func act(_ context.Context, run *dispatcher.Run[payload]) error {
	switch {
	case run.Job == "flaky" && run.Attempt < 3:
		return errors.New("not yet")
	case run.Job == "chatty":
		for i := range int64(10) {
			run.Progress("working", i, 10)
			run.Log.Info("step", "i", i)
		}
	case run.Job == "parent" && run.Children.Total == 0:
		for n := range run.Payload.N {
			if _, err := run.Spawn("plain", numbered(n)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *site) close() {
	for _, v := range slices.Backward(s.closers) {
		v()
	}
}

func (s *site) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(s.Dir, name), content, 0o600)
}

func (s *site) listTenants(n int) error {
	list := []byte("tenant\n")
	for i := range n {
		list = append(list, tenantName(i)+"\n"...)
	}
	return s.write("tenants.csv", list)
}

// command runs the weir binary against the leader, and returns what it printed.
func (s *site) command(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(s.ctx, s.Binary, args...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = s.Dir, []string{"WEIR_SERVER=" + s.url}, &complaints
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("weir %s: %w: %s", strings.Join(args, " "), err, &complaints)
	}
	return out, nil
}

// get fetches a path from the leader.
func (s *site) get(path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// buildBinary builds the weir command into a folder, from the module that this one measures.
func buildBinary(ctx context.Context, dir string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir/weir").Output()
	if err != nil {
		return "", fmt.Errorf("find weir's source (run this from cmd/bench): %w", err)
	}
	binary := filepath.Join(dir, "weir")
	if out, err := exec.CommandContext(ctx, "go", "-C", strings.TrimSpace(string(root)), "build", "-o", binary, "./cmd/weir").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build weir: %w\n%s", err, out)
	}
	return binary, nil
}
