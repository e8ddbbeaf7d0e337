package main

import (
	"context"
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"time"
)

// Member is one process of a trial that needs several. Its methods are the
// orders that it takes, by net/rpc on its standard input and output.
type Member struct {
	ctx        context.Context
	trial      trial
	rig        *rig
	endProfile func() error
}

// Nothing is an order's missing argument or answer.
type Nothing struct{}

// Opening says how a member works.
type Opening struct {
	Tasks, Workers int
	// Hang makes handlers never return, and Rescuing is as in setup.
	Hang, Rescuing, Aged bool
}

// Open starts the member's workers.
func (m *Member) Open(o Opening, _ *Nothing) (err error) {
	s := setup{tasks: o.Tasks, workers: o.Workers, rescuing: o.Rescuing, aged: o.Aged, working: true}
	if o.Hang {
		s.handle = func(p payload) {
			m.rig.record(p.N)
			<-m.ctx.Done()
		}
	}
	m.rig, err = m.trial.open(m.ctx, s)
	return err
}

// Share is a member's part of a flood: the tasks from First up.
type Share struct {
	First, Most, Callers int
	Limit                time.Duration
}

// Submit answers with how many tasks it submitted.
func (m *Member) Submit(s Share, n *int) (err error) {
	*n, err = flood(m.ctx, s.Callers, s.Most, s.Limit, func(n int) error {
		return m.rig.submit(m.ctx, numbered(s.First+n), time.Time{})
	})
	return err
}

// Count answers with how many tasks this member has run.
func (m *Member) Count(_ Nothing, n *int) error {
	*n = int(m.rig.total.Load())
	return nil
}

// Stored waits until n ends are in the store.
func (m *Member) Stored(n int, _ *Nothing) error { return m.rig.stored(m.ctx, n) }

// Runs answers with how often this member ran each task.
func (m *Member) Runs(_ Nothing, runs *[]int32) error {
	for n := range m.rig.runs {
		*runs = append(*runs, m.rig.runs[n].Load())
	}
	return nil
}

// CPU answers with the processor time that the member has used.
func (m *Member) CPU(_ Nothing, used *time.Duration) error {
	*used = cpuTime()
	return nil
}

// Profile profiles the member until it is given an empty name.
func (m *Member) Profile(name string, _ *Nothing) (err error) {
	if name == "" {
		return m.endProfile()
	}
	m.endProfile, err = startProfiles(name)
	return err
}

type pipe struct {
	io.Reader
	io.WriteCloser
}

// serveMember takes orders until the trial's process has gone.
func serveMember(ctx context.Context, t trial) error {
	server := rpc.NewServer()
	if err := server.Register(&Member{ctx: ctx, trial: t}); err != nil {
		return err
	}
	server.ServeConn(pipe{os.Stdin, os.Stdout})
	return nil
}

// process is a trial's hold on a Member.
type process struct {
	*rpc.Client
	cmd *exec.Cmd
}

// spawn starts a member and opens it.
func (t trial) spawn(ctx context.Context, o Opening) (*process, error) {
	t.Member = true
	cmd, err := t.command(ctx)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{rpc.NewClient(pipe{out, in}), cmd}
	if err := p.Call("Member.Open", o, &Nothing{}); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// kill sends SIGKILL and waits. Killing twice is harmless.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have gone already
	_ = p.cmd.Wait()         // reports the kill
}

// ask returns the answer to an order that has no argument.
func ask[T any](p *process, order string) (answer T, err error) {
	err = p.Call("Member."+order, Nothing{}, &answer)
	return answer, err
}
