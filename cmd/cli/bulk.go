package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/cmd/cli/internal/screen"
)

// countEvery is the rest between two counts of a long change, each of which has the server look through its tasks.
const countEvery = 500 * time.Millisecond

// caution is the flags of a change to many things.
type caution struct{ dryRun, yes bool }

func (c *caution) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only say what would change")
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
}

// confirm asks the person at the terminal. Where there is none, the answer is no.
func (a *app) confirm(ctx context.Context, question string) error {
	if f, ok := a.Stdin.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return usagef("%s? There is no terminal to ask on; pass --yes, or --dry-run to look first", question)
	}
	fmt.Fprintf(a.Stderr, "%s? [y/N] ", screen.Safe(question))
	answers := make(chan string, 1)
	go func() { // a read of a terminal cannot be cancelled, so this may last as long as the process
		answer, _ := bufio.NewReader(a.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		a.err.Lines("")
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	return errors.New("nothing was changed")
}

// showProgress draws how far a change has come, until stop is called. The server makes
// the change in one call, so done has to find out from the side. A total of zero is unknown.
func (a *app) showProgress(ctx context.Context, label string, total int, done func(context.Context) (int, error)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	bar := a.err.Progress()
	var counting sync.WaitGroup
	counting.Go(func() {
		for most := 0; sleep(ctx, countEvery) == nil; {
			// Tasks come and go meanwhile, and a count that fails must not fail the change.
			if n, err := done(ctx); err == nil {
				most = max(most, n)
			}
			if total > 0 {
				most = min(most, total)
			}
			bar.Set(label, most, total)
		}
	})
	return func() {
		cancel()
		counting.Wait()
		bar.Done()
	}
}

// partway says of a change that was interrupted that it was not undone.
func partway(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w; the server may have made some or all of the change, so look with 'weir tasks list' before you repeat it", context.Cause(ctx))
	}
	return err
}
