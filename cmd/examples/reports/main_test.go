package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachTenantGetsItsReportsEvenThroughDowntime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts at 2000-01-01 00:00 UTC
		dir := t.TempDir()
		runFor := func(d time.Duration, now bool, want string) {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			if err := run(ctx, dir, now); err != nil {
				t.Fatal(err)
			}
			paths, _ := filepath.Glob(filepath.Join(dir, "*.txt"))
			if got := strings.NewReplacer(dir+string(filepath.Separator), "", ".txt", "").Replace(strings.Join(paths, " ")); got != want {
				t.Errorf("by %s: got %s, want %s", time.Now().UTC(), got, want)
			}
		}
		runFor(time.Minute, true, "acme-1999-12-31 globex-1999-12-30 initech-1999-12-31")
		time.Sleep(30 * time.Hour)
		runFor(time.Minute, false, "acme-1999-12-31 globex-1999-12-30 globex-1999-12-31 initech-1999-12-31 initech-2000-01-01")

		text, err := os.ReadFile(filepath.Join(dir, "globex-1999-12-31.txt"))
		if want := "from 1999-12-31T00:00:00-05:00 up to 2000-01-01T00:00:00-05:00"; err != nil || !strings.Contains(string(text), want) {
			t.Errorf("got %q and %v, want %q", text, err, want)
		}
	})
}
