package record

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dispatcher/internal/core"
	"github.com/weir/weir/dispatcher/store"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

var now = time.Date(2027, 1, 25, 12, 0, 0, 0, time.UTC).UnixNano()

// fill gives every field a value of its own, so that one which the codec forgets or swaps shows.
func fill(v reflect.Value, n *int64) {
	*n++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(core.Time(now + *n)))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), n)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, n)
		}
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	case v.Kind() == reflect.String:
		v.SetString("é\x00" + strings.Repeat("x", int(*n)))
	case v.CanInt():
		v.SetInt(*n)
	default:
		v.SetUint(uint64(*n))
	}
}

func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), new(int64))
	return value
}

func fullTask() core.Change {
	r := filled[core.Record]()
	r.Priority, r.State, r.Stop, r.PayloadSize, r.Lane = task.Low, task.Retrying, core.StopRequeue, int32(len(r.Payload)), "default"
	return core.Change{Record: r, WriteSpec: true}
}

func plainTask(n byte, state task.State, after ...task.ID) core.Change {
	spec := &core.Spec{ID: task.ID{n}, Seq: uint64(n), Job: "job", Lane: "default", CreatedAt: now, Weight: 1, Priority: task.High,
		Occasion: core.NoOccasion, Extra: core.NoExtra}
	if after != nil {
		spec.Extra = &core.Extra{After: after}
	}
	status := core.Status{State: state, RunAt: now, Trail: core.NoTrail}
	return core.Change{Spec: spec, Status: status, WriteSpec: true}
}

// onSheet puts the statuses of all the tasks on one sheet.
func onSheet(number uint64, changes *core.Changes) *core.Changes {
	sheet := core.NewSheet{Sheet: &core.Sheet{Number: number}}
	for i, change := range changes.Tasks {
		sheet.Tasks, sheet.Rows[i] = append(sheet.Tasks, change.Seq), int32(i)
	}
	changes.Sheets = []core.NewSheet{sheet}
	return changes
}

func everything() *core.Changes {
	key, control := filled[core.Key](), filled[core.Control]()
	key.State, key.CreatedAt = task.Failed, now
	return &core.Changes{
		Tasks:    []core.Change{fullTask(), plainTask(1, task.Ready)},
		Cursors:  []core.CursorChange{{Cursor: filled[core.Cursor]()}},
		Keys:     map[core.KeyName]*core.Key{key.KeyName: &key},
		Controls: map[core.ControlKey]*core.Control{control.ControlKey: &control},
		Memos:    map[string][]byte{"memo": []byte("value")},
		Dropped:  &task.Tally{task.Succeeded: 1, 2, 3, 4, 5},
	}
}

func encode(changes *core.Changes) []store.Op {
	var e Encoder
	e.Changes(changes)
	return e.Ops
}

func stored(ops ...store.Op) *memstore.Store {
	s := memstore.New()
	s.Put(ops...)
	return s
}

func load(t *testing.T, from store.Store) (*core.Changes, []Damage) {
	t.Helper()
	config, err := core.Compile(core.Input{})
	if err != nil {
		t.Fatal(err)
	}
	restorer := core.NewRestorer(config, now, core.Sources{NewID: task.NewID, Random: rand.New(rand.NewPCG(1, 1))})
	damage, err := Load(t.Context(), from, restorer)
	if err != nil {
		t.Fatal(err)
	}
	var all core.Copy
	restorer.Core().Do(now, &all)
	return &all.Changes, damage
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestEveryFieldSurvivesTheStore(t *testing.T) {
	for _, statusApart := range []bool{false, true} {
		want := everything()
		ops := encode(want)
		if later := &want.Tasks[0]; statusApart {
			later.Attempt++
			later.WriteSpec = false
			ops = append(ops, encode(onSheet(1, &core.Changes{Tasks: want.Tasks}))...)
		}
		got, damage := load(t, stored(ops...))
		same(t, "damage", damage, nil)
		same(t, "tasks", len(got.Tasks), 2)
		for i := range want.Tasks {
			same(t, "a task", got.Tasks[i].Record, want.Tasks[i].Record)
		}
		got.Tasks, want.Tasks = nil, nil
		same(t, "the state", got, want)
	}
}

func TestDeletionsLeaveNothing(t *testing.T) {
	changes := onSheet(1, everything())
	s := stored(encode(changes)...)
	changes.Drops = []task.ID{changes.Tasks[0].ID, changes.Tasks[1].ID}
	changes.Sheets, changes.Spent = nil, []*core.Sheet{changes.Sheets[0].Sheet}
	changes.Tasks, changes.Dropped, changes.Memos["memo"], changes.Cursors[0].Delete = nil, nil, nil, true
	for name := range changes.Keys {
		changes.Keys[name] = nil
	}
	for name := range changes.Controls {
		changes.Controls[name] = nil
	}
	s.Put(encode(changes)...)
	same(t, "tasks, statuses and state", []int{s.Len(store.Tasks), s.Len(store.Statuses), s.Len(store.State)}, []int{0, 0, 1})
}

func TestPayloadsResultsAndLogsAreReadAlone(t *testing.T) {
	full, line := fullTask(), filled[task.LogLine]()
	name, chunk := core.LogKey(full.ID, 3), AppendLine(AppendLine(nil, line), line)
	ops := encode(&core.Changes{Tasks: []core.Change{full}, Details: map[core.DetailKey][]byte{name: chunk}})
	payload, err := Payload(full.ID, ops[0].Value)
	same(t, "the payload", payload, full.Payload)
	same(t, "its error", err, nil)
	read, err := Detail(DetailKey(name), ops[1].Value)
	same(t, "the chunk's error", err, nil)
	lines, err := Lines(read)
	same(t, "the lines", lines, []task.LogLine{line, line})
	same(t, "their error", err, nil)

	_, err = Lines(chunk[:len(chunk)-1])
	same(t, "a chunk cut short", err, errDamaged)
	_, err = Detail(DetailKey(core.ResultKey(full.ID)), ops[1].Value)
	same(t, "a value under another key", err, errDamaged)
}

func sealed(key, body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), checksum(key, body))
}

func TestDamagedRecordIsSetAsideAndTheRestLoad(t *testing.T) {
	harms := map[string]func(store.Op) []byte{
		"a flipped bit":  func(op store.Op) []byte { return slices.Concat(op.Value[:1], []byte{op.Value[1] ^ 1}, op.Value[2:]) },
		"cut short":      func(op store.Op) []byte { return op.Value[:2] },
		"a later format": func(op store.Op) []byte { return sealed(op.Key, append([]byte{version + 1}, op.Value[1:]...)) },
	}
	for name, harm := range harms {
		for _, op := range encode(onSheet(1, everything())) {
			s := stored(encode(onSheet(1, everything()))...)
			op.Value = harm(op)
			s.Put(op)
			got, damage := load(t, s)
			if len(damage) == 0 || !bytes.Equal(damage[len(damage)-1].Key, op.Key) {
				t.Fatalf("%s in %q: got damage %v", name, op.Key, damage)
			}
			same(t, "tasks loaded", len(got.Tasks), map[store.Space]int{store.State: 2, store.Tasks: 1, store.Statuses: 0}[op.Space])
			for _, d := range damage {
				s.Put(d.SetAside()...)
			}
			kept, err := s.Get(t.Context(), store.Damaged, slices.Concat([]byte{byte(op.Space)}, op.Key))
			same(t, "what was set aside", kept, [][]byte{op.Value})
			same(t, "its error", err, nil)
			_, damage = load(t, s)
			same(t, "damage at the next load", damage, nil)
		}
	}
}

func TestDependentOfAnUnreadableTaskIsSkipped(t *testing.T) {
	first := plainTask(1, task.Ready)
	ops := encode(onSheet(1, &core.Changes{Tasks: []core.Change{first}}))
	for _, op := range ops {
		s := stored(append(encode(&core.Changes{Tasks: []core.Change{plainTask(2, task.Blocked, first.ID)}}), ops...)...)
		op.Value = []byte("junk")
		s.Put(op)
		got, damage := load(t, s)
		same(t, "the damage", damage[0].Name(), "task "+first.ID.String())
		same(t, "the dependent", got.Tasks[0].State, task.Skipped)
	}
}

func TestDamagedSheetTakesOnlyTheTasksThatItIsTheLastFor(t *testing.T) {
	ops := encode(onSheet(255, &core.Changes{Tasks: []core.Change{plainTask(2, task.Running), plainTask(1, task.Running)}}))
	ops[2].Value = []byte("junk")
	later := plainTask(1, task.Failed)
	later.WriteSpec, later.FinishedAt = false, now
	got, damage := load(t, stored(append(ops, encode(onSheet(256, &core.Changes{Tasks: []core.Change{later}}))...)...))
	same(t, "what is set aside, in order", []string{damage[0].Name(), string(damage[1].Key)}, []string{"task " + task.ID{2}.String(), string(ops[2].Key)})
	same(t, "how many load", len(got.Tasks), 1)
	same(t, "the one that loads", got.Tasks[0].Record, later.Record)
}

func TestSheetWithADamagedKeyStillTakesItsOwnTasks(t *testing.T) {
	bystander := encode(&core.Changes{Tasks: []core.Change{plainTask(3, task.Ready)}})
	for _, harm := range []byte{4, 0x80} { // it then names task 3, or does not parse
		ops := encode(onSheet(1, &core.Changes{Tasks: []core.Change{plainTask(1, task.Running)}}))
		ops[1].Key[8] ^= harm
		got, damage := load(t, stored(append(ops, bystander...)...))
		same(t, "the first damage", damage[0].Name(), "task "+task.ID{1}.String())
		same(t, "how many load", len(got.Tasks), 1)
	}
}

// FuzzLoad seals what it is given, so that the checksum hides no fault of the decoder.
func FuzzLoad(f *testing.F) {
	good := encode(onSheet(1, everything()))
	for _, op := range good {
		f.Add(uint8(op.Space), op.Key, op.Value[:len(op.Value)-sumBytes])
	}
	f.Fuzz(func(t *testing.T, space uint8, key, body []byte) {
		s := stored(good...)
		s.Put(store.Op{Space: store.Space(space % store.Spaces), Key: key, Value: sealed(key, body)})
		first, _ := load(t, s)
		_, damage := load(t, stored(encode(first)...))
		same(t, "damage in what was loaded and written again", damage, nil)
		if lines, _ := Lines(body); len(lines) > len(body) {
			t.Fatalf("%d lines from %d bytes", len(lines), len(body))
		}
	})
}
