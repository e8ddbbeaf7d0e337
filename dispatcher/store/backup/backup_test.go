package backup_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/backup"
	"github.com/weir/weir/dispatcher/store/filestore"
	"github.com/weir/weir/dispatcher/store/memstore"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// fill puts n records in each space, and leaves the lease held.
func fill[S store.Store](t *testing.T, s S, n int) S {
	lease := must(s.Acquire(t.Context(), store.Claim{Token: "writer", TTL: time.Hour}))(t)
	batch := store.Batch{Token: "writer", Seq: lease.Seq + 1}
	for space := range store.Space(store.Spaces) {
		for i := range n {
			batch.Ops = append(batch.Ops, store.Op{Space: space, Key: fmt.Append(nil, "\xff\x00", i), Value: fmt.Append(nil, space, "\n", i)})
		}
	}
	must(s.Commit(t.Context(), batch))(t)
	return s
}

func stopped(t *testing.T, n int) *memstore.Store {
	s := fill(t, memstore.New(), n)
	must(s, s.Release(t.Context(), "writer"))(t)
	return s
}

func dump(t *testing.T, s store.Store) []byte {
	var file bytes.Buffer
	must(s, backup.Dump(t.Context(), s, &file))(t)
	return file.Bytes()
}

func contents(t *testing.T, s store.Store) map[string]string {
	all := map[string]string{}
	for space := range store.Space(store.Spaces) {
		must(s, s.Load(t.Context(), space, func(key, value []byte) error {
			all[fmt.Sprint(space, string(key))] = string(value)
			return nil
		}))(t)
	}
	return all
}

func zipped(t *testing.T, text string) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	must(io.WriteString(w, text))(t)
	must(w, w.Close())(t)
	return file.Bytes()
}

func TestAStoreComesBackTheSameAcrossSeveralCommits(t *testing.T) {
	from, into := stopped(t, 2000), memstore.New()
	if n := must(backup.Restore(t.Context(), into, bytes.NewReader(dump(t, from))))(t); n != 2000 {
		t.Errorf("restored %d tasks, want 2000", n)
	}
	if got := contents(t, into); len(got) != 2000*store.Spaces || !maps.Equal(got, contents(t, from)) {
		t.Errorf("the %d restored records differ", len(got))
	}
}

func TestADamagedRecordDoesNotCostTheWholeBackup(t *testing.T) {
	from, into := stopped(t, 3), memstore.New()
	from.Put(
		store.Op{Space: store.Statuses, Key: []byte("emptied"), Value: []byte{}},
		store.Op{Space: store.State, Key: []byte{}, Value: []byte("nameless")},
	)
	must(backup.Restore(t.Context(), into, bytes.NewReader(dump(t, from))))(t)
	// The emptied status must stay, unreadable: without it, its task would seem never to have run.
	if got, want := slices.Sorted(maps.Keys(contents(t, into))), slices.Sorted(maps.Keys(contents(t, from))); !slices.Equal(got, want) {
		t.Errorf("restored %q, want %q", got, want)
	}
}

func TestDumpFailsOnARecordThatCouldNotBeRestored(t *testing.T) {
	from := stopped(t, 0)
	from.Put(store.Op{Space: store.Damaged, Key: []byte("huge"), Value: make([]byte, 16<<20+1)})
	if err := backup.Dump(t.Context(), from, io.Discard); err == nil || !strings.Contains(err.Error(), `"huge"`) {
		t.Errorf("got %v, want the record named", err)
	}
}

func TestABadFileIsRefusedAndRestoresNothing(t *testing.T) {
	good := dump(t, stopped(t, 2000))
	flipped := bytes.Clone(good)
	flipped[len(flipped)-6] ^= 1
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"empty":            {nil, "not a file that weir export wrote"},
		"text":             {[]byte("listen: 127.0.0.1:7700\n"), "not a file that weir export wrote"},
		"another archive":  {zipped(t, "a,b\n1,2\n"), "not a file that weir export wrote"},
		"newer":            {zipped(t, fmt.Sprintf("weir backup %d\n\xff", store.Format+1)), "use a later weir"},
		"half":             {good[:len(good)/2], "damaged or cut short"},
		"one byte short":   {good[:len(good)-1], "damaged or cut short"},
		"one bit wrong":    {flipped, "damaged or cut short"},
		"two in one":       {bytes.Repeat(good, 2), "damaged or cut short"},
		"never closed":     {zipped(t, "weir backup 1\n\x00\x01k\x01v"), "damaged or cut short"},
		"enormous record":  {zipped(t, "weir backup 1\n\x00\xff\xff\xff\xff\x7f"), "a record claims"},
		"an empty value":   {zipped(t, "weir backup 1\n\x00\x01k\x00\xff"), "has no value"},
		"an unknown space": {zipped(t, "weir backup 1\n\x09\x01k\x01v\xff"), "no space 9"},
	} {
		t.Run(name, func(t *testing.T) {
			into := memstore.New()
			if _, err := backup.Restore(t.Context(), into, bytes.NewReader(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if n := len(contents(t, into)); n > 0 {
				t.Errorf("%d records were restored", n)
			}
			must(backup.Restore(t.Context(), into, bytes.NewReader(good)))(t)
		})
	}
}

func TestNoCutOrWrongByteRestoresOtherRecords(t *testing.T) {
	from := stopped(t, 3)
	good := dump(t, from)
	for i := range good {
		changed := bytes.Clone(good)
		changed[i] ^= 0x10
		for _, file := range [][]byte{good[:i], changed} {
			into := memstore.New()
			_, err := backup.Restore(t.Context(), into, bytes.NewReader(file))
			// gzip's own header has bytes that mean nothing.
			if err == nil && !maps.Equal(contents(t, into), contents(t, from)) {
				t.Errorf("damage at byte %d was restored", i)
			}
			if err != nil && (!strings.Contains(err.Error(), "damaged") || len(contents(t, into)) > 0) {
				t.Errorf("damage at byte %d gave %q, and left %d records", i, err, len(contents(t, into)))
			}
		}
	}
}

// FuzzRestore varies what is inside the gzip, since its sum would stop any other change.
func FuzzRestore(f *testing.F) {
	f.Add("weir backup 1\n\x00\x01k\x01v\x03\x02kk\x02vv\xff")
	f.Fuzz(func(t *testing.T, text string) {
		into := memstore.New()
		tasks, err := backup.Restore(t.Context(), into, bytes.NewReader(zipped(t, text)))
		if err != nil && len(contents(t, into)) > 0 || err == nil && tasks != into.Len(store.Tasks) {
			t.Errorf("got %d tasks and %v, with %q stored", tasks, err, contents(t, into))
		}
	})
}

func TestAStoreWithTasksOrWithoutRoomIsLeftAlone(t *testing.T) {
	full := memstore.New()
	full.SetFull(true)
	for want, into := range map[string]store.Store{"holds tasks already": stopped(t, 1), "stop it first": fill(t, memstore.New(), 0), "too little room": full} {
		before := contents(t, into)
		if _, err := backup.Restore(t.Context(), into, bytes.NewReader(dump(t, stopped(t, 3)))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if !maps.Equal(before, contents(t, into)) {
			t.Errorf("%s: the store was changed", want)
		}
	}
}

func TestDumpRefusesAStoreThatIsInUseOrNeverWas(t *testing.T) {
	var file bytes.Buffer
	if err := backup.Dump(t.Context(), fill(t, memstore.New(), 1), &file); !errors.Is(err, backup.ErrBusy) {
		t.Errorf("in use: %v", err)
	}
	if err := backup.Dump(t.Context(), memstore.New(), &file); err == nil || file.Len() > 0 {
		t.Errorf("never used: %v, and %d bytes", err, file.Len())
	}
}

func TestTheEmbeddedStoreOfACrashedProcessCanBeDumped(t *testing.T) {
	dir := t.TempDir()
	must(dir, fill(t, must(filestore.Open(dir))(t), 3).Close())(t)
	s := must(filestore.Open(dir))(t)
	defer s.Close()
	if n := must(backup.Restore(t.Context(), memstore.New(), bytes.NewReader(dump(t, s))))(t); n != 3 {
		t.Errorf("restored %d tasks, want 3", n)
	}
}
