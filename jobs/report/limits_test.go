package report

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/task"
)

// fillDisk refuses this process any file past a size, until the function that it returns is called.
func fillDisk(t *testing.T, size uint64) (makeRoom func()) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: limit.Max}))
	makeRoom = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
	t.Cleanup(makeRoom)
	return makeRoom
}

func TestFullDiskSaysWhatToDoAndLeavesNoFile(t *testing.T) {
	fillDisk(t, 4<<20)
	for format := range formats {
		// A workbook meets it in the temporary file of its sheet.
		f := newFixture(t, Options{Query: "select repeat('x', 1000), generate_series(1, 1e12::bigint)", Format: format})
		_, err := f.Make(t.Context(), f.in, nil)
		want := "there is no room for the file in " + f.dir + " (file too large): free some space there, or shorten files.keep"
		if task.ClassOf(err) != task.ClassUnavailable || err.Error() != want || len(f.files()) > 0 {
			t.Errorf("%s: got %v and files %q", format, err, f.files())
		}
	}
}

func TestReportWaitsOutAFullDiskAndSpendsNoAttempt(t *testing.T) {
	f := newFixture(t, Options{Query: "select repeat('x', 999) as x from generate_series(1, 5000)"})
	makeRoom := fillDisk(t, 4<<20)
	d := dispatchertest.Start(t, dispatcher.Options{Settings: dispatcher.Settings{
		Jobs:     map[string]dispatcher.JobOptions{"report": {Retry: dispatcher.RetryPolicy{Attempts: 1, Backoff: 10 * time.Millisecond}}},
		Handlers: map[string]dispatcher.Handler{"report": f.Handle},
	}})
	changes, err := d.Watch(t.Context(), task.Filter{States: []task.State{task.Retrying, task.Failed, task.Succeeded}})
	must(t, err)
	submitted, err := d.Submit(t.Context(), task.Request{Job: "report"})
	must(t, err)
	for change, err := range changes {
		if must(t, err); change.State != task.Retrying || !strings.Contains(change.Error, "no room") {
			t.Fatalf("on a full disk it is %s: %s", change.State, change.Error)
		}
		break
	}
	makeRoom()
	if ended, err := d.Wait(t.Context(), submitted.ID); ended.State != task.Succeeded || !strings.Contains(string(ended.Result), `"rows":5000`) || len(f.files()) != 1 {
		t.Errorf("with room it is %s with %s and files %q, %v", ended.State, ended.Result, f.files(), err)
	}
}

// peakHeap returns by how many MiB the live heap grew at most while work ran.
func peakHeap(work func()) uint64 {
	defer debug.SetGCPercent(debug.SetGCPercent(20)) // the figure is renewed by each collection
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before := live()
	peak, done := before, make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for tick := time.Tick(time.Millisecond); ; peak = max(peak, live()) {
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
	work()
	close(done)
	sampler.Wait()
	return (max(peak, live()) - before) >> 20
}

func TestLimitsAreMetInLittleMemory(t *testing.T) {
	const endless = "select repeat('x', 1000), generate_series(1, 1e12::bigint)"
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Query: endless, MaxBytes: 64 << 20}, "larger than 64 MiB"},
		{Options{Query: endless, MaxBytes: 64 << 20, Format: "json"}, "larger than 64 MiB"},
		{Options{Query: endless, MaxBytes: 64 << 20, Format: "html"}, "larger than 64 MiB"},
		{Options{Query: "select repeat(repeat('x', 1024), 129 * 1024)"}, "a row is larger than 128 MiB"},
	} {
		f := newFixture(t, c.options)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var err error
		grew := peakHeap(func() { _, err = f.Make(ctx, f.in, nil) })
		cancel()
		if task.ClassOf(err) != task.ClassPermanent || !strings.Contains(err.Error(), c.want) || grew > 16 || len(f.files()) > 0 {
			t.Errorf("%+v: got %v, files %q and %d MiB more heap; want %q in 16 MiB", c.options, err, f.files(), grew, c.want)
		}
	}
}

func TestWorkbookIsZippedStraightToItsFile(t *testing.T) {
	var file bytes.Buffer
	out := bufio.NewWriter(&file)
	e := newXLSX(document{out: out, tempDir: t.TempDir()}).(*xlsxEncoder)
	defer e.Close()
	must(t, errors.Join(e.startSheet(Sheet{Name: "A"}, []string{"a"}), e.endSheet()))
	held, err := e.book.WriteToBuffer()
	if must(t, errors.Join(err, out.Flush())); held.Len() > 0 || !bytes.HasPrefix(file.Bytes(), []byte("PK")) {
		t.Errorf("%d bytes went to memory and %d to the file", held.Len(), file.Len())
	}
}

func TestWorkbookIsNotWrittenPastItsDeadline(t *testing.T) {
	f := newFixture(t, Options{Query: "select generate_series(1, 10000)", Format: "xlsx"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := f.Make(ctx, f.in, func(string, int64) { cancel() }); !errors.Is(err, context.Canceled) || len(f.files()) > 0 {
		t.Errorf("got %v and files %q", err, f.files())
	}
}
