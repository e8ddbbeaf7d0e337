package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

const (
	// trialVariable holds a trial in JSON, and makes the program run only that.
	trialVariable = "WEIR_BENCH_TRIAL"
	// trialTimeout turns a lost task into an error.
	trialTimeout = 4 * time.Minute
	// profileRate is the runtime's usual bytes between sampled allocations.
	profileRate = 512 << 10
)

// trial is one run of one scenario by one contender.
type trial struct {
	Scenario string
	contender
	Quick bool
	// URL is the empty store, and Dir an empty folder.
	URL, Dir string
	// Profile is the folder for profiles, if they are wanted.
	Profile string
	// Binary is the weir command, in the breadth table.
	Binary string
	// Member makes the process one of a trial's several, which takes orders.
	Member bool
}

// result is what a trial measured.
type result struct {
	Value float64
	// Bounded says that the run was cut short, and the true figure is worse.
	Bounded bool
	Note    string
}

// size picks a figure for a full or a quick run.
func size[T int | time.Duration](t trial, full, quick T) T {
	if t.Quick {
		return quick
	}
	return full
}

// command returns this program, set to run the trial.
func (t trial) command(ctx context.Context) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), trialVariable+"="+string(text))
	return cmd, nil
}

// serveTrial runs the trial that text describes, and prints its result.
func serveTrial(ctx context.Context, text string) error {
	runtime.MemProfileRate = 0
	var t trial
	if err := json.Unmarshal([]byte(text), &t); err != nil {
		return fmt.Errorf("read %s: %w", trialVariable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if t.Member {
		return serveMember(ctx, t)
	}
	all := append(scenarios(), breadthScenarios(nil, nil)...)
	i := slices.IndexFunc(all, func(s scenario) bool { return s.name == t.Scenario })
	if i < 0 {
		return fmt.Errorf("there is no scenario %q", t.Scenario)
	}
	got, err := all[i].run(ctx, t)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(got)
}

// cost is what this process spent on the timed part of a trial.
type cost struct {
	Wall, CPU   time.Duration
	Allocations uint64
}

// rate is the result of handling n tasks at this cost.
func (c cost) rate(n int) result {
	return result{
		Value: float64(n) / c.Wall.Seconds(),
		Note: fmt.Sprintf("%s tasks, each %s µs of CPU and %s allocations", figure(float64(n)),
			figure(float64(c.CPU.Microseconds())/float64(n)), figure(float64(c.Allocations)/float64(n))),
	}
}

// timed measures part, and profiles it if that was asked for.
func (t trial) timed(part func() error) (spent cost, err error) {
	runtime.GC()
	if t.Profile != "" {
		finish, startErr := startProfiles(filepath.Join(t.Profile, t.Scenario))
		if startErr != nil {
			return spent, startErr
		}
		defer func() { err = errors.Join(err, finish()) }()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu, began := cpuTime(), time.Now()
	err = part()
	spent = cost{Wall: time.Since(began), CPU: cpuTime() - cpu}
	runtime.ReadMemStats(&after)
	spent.Allocations = after.Mallocs - before.Mallocs
	return spent, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func startProfiles(stem string) (finish func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(stem), 0o755); err != nil {
		return nil, err
	}
	cpu, err := os.Create(stem + ".cpu.pprof")
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(cpu); err != nil {
		return nil, errors.Join(err, cpu.Close())
	}
	runtime.MemProfileRate = profileRate
	return func() error {
		pprof.StopCPUProfile()
		runtime.GC() // the profile is as of the last collection
		allocs, err := os.Create(stem + ".allocs.pprof")
		if err != nil {
			return errors.Join(err, cpu.Close())
		}
		return errors.Join(pprof.Lookup("allocs").WriteTo(allocs, 0), allocs.Close(), cpu.Close())
	}, nil
}
