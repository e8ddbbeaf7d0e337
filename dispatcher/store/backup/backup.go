// Package backup writes a store to a file and reads it into another, of any kind.
//
// A file is gzip. Inside is the line "weir backup 1", where the number is the
// store's format, then each record as its space (one byte), key and value (each a
// varint length and the bytes), then the byte 255.
package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/dispatcher/store"
)

const (
	header = "weir backup %d\n"
	theEnd = 255
	// maxField is above any real key or value.
	maxField = 16 << 20
	// A restore commits about this much at a time.
	stageRecords, stageBytes = 4096, 4 << 20
	lease                    = time.Minute
)

// ErrBusy means that a dispatcher is running on the store.
var ErrBusy = errors.New("a dispatcher is running on the store")

// Writer writes a backup. One that was not closed cannot be restored.
type Writer struct {
	zip *gzip.Writer
	buf []byte
}

// NewWriter starts a backup.
func NewWriter(w io.Writer) *Writer {
	// The level is a valid one, which is all that could fail.
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	return &Writer{zip: zip, buf: fmt.Appendf(nil, header, store.Format)}
}

// Add writes records. It refuses one that Restore would.
func (w *Writer) Add(ops ...store.Op) error {
	for _, op := range ops {
		if max(len(op.Key), len(op.Value)) > maxField {
			return fmt.Errorf("record %.80q is larger than any that weir writes; delete it from the store, and export again", op.Key)
		}
		// Damage may empty a value, which no store takes. One byte keeps it unreadable, to be set aside.
		if len(op.Value) == 0 {
			op.Value = []byte{0}
		}
		w.buf = append(w.buf, byte(op.Space))
		for _, field := range [...][]byte{op.Key, op.Value} {
			w.buf = append(binary.AppendUvarint(w.buf, uint64(len(field))), field...)
		}
	}
	_, err := w.zip.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

// Close ends the backup.
func (w *Writer) Close() error {
	_, err := w.zip.Write(append(w.buf, theEnd))
	return errors.Join(err, w.zip.Close())
}

// Dump writes a store that nothing is running on, or writes nothing and returns ErrBusy. Dispatcher.Export backs up a running one.
func Dump(ctx context.Context, from store.Store, to io.Writer) error {
	look := store.Claim{Peek: true}
	before, err := from.Acquire(ctx, look)
	if err != nil {
		return err
	}
	switch {
	case before.Holder != "" && !before.Exclusive:
		return ErrBusy
	case before.Position == store.Position{}:
		// Most likely it is the wrong store, and an empty backup would pass for a good one.
		return errors.New("nothing has ever run on this store, so there is nothing to export")
	}
	w := NewWriter(to)
	for space := range store.Space(store.Spaces) {
		if err := from.Load(ctx, space, func(key, value []byte) error { return w.Add(store.Op{Space: space, Key: key, Value: value}) }); err != nil {
			return err
		}
	}
	after, err := from.Acquire(ctx, look)
	if err != nil {
		return err
	}
	if after.Position != before.Position {
		// Not ErrBusy, which promises that nothing was written.
		return errors.New("a dispatcher started on the store during the export; export again")
	}
	return w.Close()
}

// Restore fills an empty store from a backup, all or nothing, and returns how many tasks it held.
func Restore(ctx context.Context, into store.Store, from io.Reader) (tasks int, err error) {
	r, err := open(from)
	if err != nil {
		return 0, err
	}
	token := "restore-" + rand.Text()[:8]
	held, err := into.Acquire(ctx, store.Claim{Token: token, TTL: lease})
	if err != nil {
		return 0, err
	}
	if held.Holder != token {
		return 0, fmt.Errorf("%w; stop it first", ErrBusy)
	}
	defer func() { err = errors.Join(err, into.Release(context.WithoutCancel(ctx), token)) }()
	if err := into.Load(ctx, store.Tasks, func(_, _ []byte) error {
		return errors.New("the store holds tasks already, which a restore would destroy; use an empty data_dir or another namespace")
	}); err != nil {
		return 0, err
	}
	for kind := store.Begin; ; kind = store.Stage {
		ops, more, err := readStage(r)
		if err != nil {
			return 0, fmt.Errorf("the backup is damaged or cut short, so nothing was restored; use another copy: %w", err)
		}
		for _, op := range ops {
			if op.Space == store.Tasks {
				tasks++
			}
		}
		held.Seq++
		receipt, err := into.Commit(ctx, store.Batch{Token: token, Seq: held.Seq, Kind: kind, Ops: ops})
		if err == nil && receipt.Full {
			err = errors.New("the store has too little room for the backup")
		}
		if err == nil {
			_, err = into.Renew(ctx, token, store.Position{}, lease)
		}
		if err == nil && !more {
			_, err = into.Commit(ctx, store.Batch{Token: token, Seq: held.Seq + 1, Kind: store.Switch})
		}
		if err != nil || !more {
			return tasks, err
		}
	}
}

func open(from io.Reader) (*bufio.Reader, error) {
	zip, err := gzip.NewReader(from)
	var r *bufio.Reader
	var format int
	if err == nil {
		r = bufio.NewReader(zip)
		_, err = fmt.Fscanf(r, header, &format)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is not a file that weir export wrote, or its start is damaged: %w", err)
	case format > store.Format:
		return nil, fmt.Errorf("the backup has format %d, and this build reads %d; use a later weir", format, store.Format)
	}
	return r, nil
}

// readStage reads the records of one commit, which names a key only once.
func readStage(r *bufio.Reader) (ops []store.Op, more bool, err error) {
	seen := map[string]bool{}
	for size := 0; len(ops) < stageRecords && size < stageBytes; {
		space, err := r.ReadByte()
		switch {
		case err != nil:
			return nil, false, err
		case space == theEnd:
			// Reading to the end is what checks gzip's sum.
			if _, err := r.ReadByte(); !errors.Is(err, io.EOF) {
				return nil, false, errors.Join(errors.New("it does not end where it should"), err)
			}
			return ops, false, nil
		case space >= store.Spaces:
			return nil, false, fmt.Errorf("there is no space %d", space)
		}
		op := store.Op{Space: store.Space(space)}
		if op.Key, err = readField(r); err == nil {
			op.Value, err = readField(r)
		}
		if err != nil {
			return nil, false, err
		}
		if len(op.Value) == 0 {
			return nil, false, errors.New("a record has no value")
		}
		if name := string(rune(space)) + string(op.Key); !seen[name] {
			seen[name], ops = true, append(ops, op)
		}
		size += len(op.Key) + len(op.Value)
	}
	return ops, true, nil
}

func readField(r *bufio.Reader) ([]byte, error) {
	n, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	}
	if n > maxField {
		return nil, fmt.Errorf("a record claims %d bytes", n)
	}
	field := make([]byte, n)
	_, err = io.ReadFull(r, field)
	return field, err
}
