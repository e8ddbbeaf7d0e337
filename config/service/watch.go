package service

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/weir/weir/config"
)

const (
	// settleTime is how long changed files must stay as they are, so that one is not read half written.
	settleTime = 300 * time.Millisecond
	// lookEvery catches what sends no event, such as a change on a network share.
	lookEvery = 5 * time.Second
)

// watchFiles reloads when an input has changed. An event only says when to look:
// the state of the files decides, so a write, a rename and a swapped symlink are all one case.
func (s *Service) watchFiles(ctx context.Context) error {
	var events <-chan fsnotify.Event
	var faults <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		s.log.Warn("config files are polled, not watched", "error", err)
	} else {
		defer watcher.Close()
		events, faults = watcher.Events, watcher.Errors
	}
	var seen config.Inputs
	timer, soon := time.NewTimer(0), true
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-faults: //nolint:errcheck // lost events are made up for by the next look
		case <-events:
			// Not put off by each event, or a busy folder would put it off for ever.
			if !soon {
				soon = true
				timer.Reset(settleTime / 3)
			}
		case <-timer.C:
			loaded := s.loadedInputs()
			watchFolders(watcher, loaded)
			now := loaded.Now()
			soon = !now.Equal(loaded)
			if soon && now.Equal(seen) {
				_ = s.Reload(ctx) // it raises its own alert
			}
			if seen = now; soon {
				timer.Reset(settleTime)
			} else {
				timer.Reset(lookEvery)
			}
		}
	}
}

func (s *Service) loadedInputs() config.Inputs {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inputs
}

// watchFolders watches the folder of each file, and of what it links to. A watch
// on the file itself would end when the file is replaced.
func watchFolders(watcher *fsnotify.Watcher, inputs config.Inputs) {
	if watcher == nil {
		return
	}
	wanted := map[string]bool{}
	for path := range inputs {
		wanted[filepath.Dir(path)] = true
		if target, err := filepath.EvalSymlinks(path); err == nil {
			wanted[filepath.Dir(target)] = true
		}
	}
	for _, folder := range watcher.WatchList() {
		if !wanted[folder] {
			_ = watcher.Remove(folder) // it may be gone already
		}
	}
	for folder := range wanted {
		_ = watcher.Add(folder) // one that cannot be watched is still polled
	}
}
