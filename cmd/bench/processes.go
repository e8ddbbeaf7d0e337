package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// crew is the processes of a trial.
type crew []*process

// ran waits until the crew has run n tasks in all.
func (c crew) ran(ctx context.Context, n int) error {
	return until(ctx, func() (bool, error) {
		total := 0
		for _, p := range c {
			count, err := ask[int](p, "Count")
			if err != nil {
				return false, err
			}
			total += count
		}
		return total >= n, nil
	})
}

// check finds a task that did not run once if it was submitted, or else never.
func (c crew) check(tasks int, submitted func(n int) bool) error {
	total := make([]int32, tasks)
	for _, p := range c {
		runs, err := ask[[]int32](p, "Runs")
		if err != nil {
			return err
		}
		for n, times := range runs {
			total[n] += times
		}
	}
	for n, times := range total {
		if times > 1 || (times == 1) != submitted(n) {
			return fmt.Errorf("task %d ran %d times", n, times)
		}
	}
	return nil
}

// timed measures part, and the processor time of each process.
func (c crew) timed(t trial, part func() error) (wall time.Duration, cpu []time.Duration, err error) {
	cpu = make([]time.Duration, len(c))
	mark := func(starting bool) (faults error) {
		for i, p := range c {
			used, err := ask[time.Duration](p, "CPU")
			cpu[i], faults = used-cpu[i], errors.Join(faults, err)
			if t.Profile != "" {
				var name string
				if starting {
					name = filepath.Join(t.Profile, fmt.Sprint(t.Scenario, "-", i))
				}
				faults = errors.Join(faults, p.Call("Member.Profile", name, &Nothing{}))
			}
		}
		return faults
	}
	if err := mark(true); err != nil {
		return 0, nil, err
	}
	began := time.Now()
	err = part()
	wall = time.Since(began)
	return wall, cpu, errors.Join(err, mark(false))
}

// replicas is endToEnd in three processes. The first to start leads weir, and
// the other two submit.
func replicas(ctx context.Context, t trial) (result, error) {
	most, limit := t.floodBounds()
	var members crew
	for i := range 3 {
		own := t
		own.Dir = filepath.Join(t.Dir, strconv.Itoa(i))
		p, err := own.spawn(ctx, Opening{Tasks: most, Aged: i == 0 && !t.Quick})
		if err != nil {
			return result{}, err
		}
		defer p.kill()
		members = append(members, p)
	}
	var (
		half   = most / 2
		counts [2]int
		n      int
	)
	wall, cpu, err := members.timed(t, func() error {
		var group errgroup.Group
		for i, p := range members[1:] {
			group.Go(func() error {
				return p.Call("Member.Submit", Share{First: i * half, Most: half, Callers: callers / 2, Limit: limit}, &counts[i])
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		n = counts[0] + counts[1]
		if err := members.ran(ctx, n); err != nil {
			return err
		}
		return members[0].Call("Member.Stored", n, &Nothing{})
	})
	if err != nil {
		return result{}, err
	}
	var note strings.Builder
	note.WriteString(figure(float64(n)) + " tasks; by process, share run and CPU for each task:")
	for i, p := range members {
		count, err := ask[int](p, "Count")
		if err != nil {
			return result{}, err
		}
		fmt.Fprintf(&note, "  %d%% %s µs", 100*count/n, figure(float64(cpu[i].Microseconds())/float64(n)))
	}
	return result{Value: float64(n) / wall.Seconds(), Note: note.String()}, members.check(most, func(n int) bool { return n%half < counts[n/half] })
}

// restart times from the kill of a process with ten running tasks until a new
// one, started at once, has run them all again.
func restart(ctx context.Context, t trial) (result, error) {
	const n = 10
	first, err := t.spawn(ctx, Opening{Tasks: n, Workers: n, Rescuing: true, Hang: true})
	if err != nil {
		return result{}, err
	}
	defer first.kill()
	if err := first.Call("Member.Submit", Share{Most: n, Callers: 1, Limit: trialTimeout}, new(int)); err != nil {
		return result{}, err
	}
	if err := (crew{first}).ran(ctx, n); err != nil {
		return result{}, err
	}
	killed := time.Now()
	first.kill()
	second, err := t.spawn(ctx, Opening{Tasks: n, Workers: n, Rescuing: true})
	if err != nil {
		return result{}, err
	}
	defer second.kill()
	patience, cancel := context.WithTimeout(ctx, size(t, 70*time.Second, 40*time.Second))
	defer cancel()
	err = crew{second}.ran(patience, n)
	got := result{Value: milliseconds(time.Since(killed))}
	if errors.Is(err, context.DeadlineExceeded) && t.System != weir {
		got.Bounded, got.Note = true, "given up: the tasks had not run again"
		return got, nil
	} else if err != nil {
		return result{}, err
	}
	return got, errors.Join(second.Call("Member.Stored", n, &Nothing{}), crew{second}.check(n, func(int) bool { return true }))
}
