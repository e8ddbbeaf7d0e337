package dispatcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// dataDir is a folder that one process at a time holds, and signs.
type dataDir struct {
	lock *flock.Flock
	path string
	// dead are the processes that held it before, newest last. They have ended, since the lock was free.
	dead []string
	self string
}

// maxDead bounds the predecessors remembered through a run of restarts that never got to lead.
const maxDead = 100

// claimDataDir signs the folder. If there is none, or a live process holds it, the result knows of no predecessor.
func claimDataDir(dir, self string) (*dataDir, error) {
	if dir == "" {
		return &dataDir{}, nil
	}
	home := &dataDir{lock: flock.New(filepath.Join(dir, "process.lock")), path: filepath.Join(dir, "process.id"), self: self}
	if err := home.claim(dir); err != nil {
		home.release()
		return nil, fmt.Errorf("data_dir %s must be a folder that weir can write to: %w", dir, err)
	}
	return home, nil
}

func (h *dataDir) claim(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	if locked, err := h.lock.TryLock(); !locked {
		h.lock = nil
		return err
	}
	signed, err := os.ReadFile(h.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h.dead = strings.Fields(string(signed))
	h.dead = h.dead[max(0, len(h.dead)-maxDead):]
	// Earlier names stay, since their tasks may not have been recovered yet.
	return atomic.WriteFile(h.path, strings.NewReader(strings.Join(h.dead, "\n")+"\n"+h.self+"\n"))
}

func (h *dataDir) release() {
	if h.lock != nil {
		// The lock ends with the process in any case.
		_ = h.lock.Close()
	}
}
