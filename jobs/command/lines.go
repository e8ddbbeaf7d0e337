package command

import (
	"bytes"
	"strings"

	"github.com/weir/weir/jobs/internal/attempt"
)

const (
	maxLine = 2000 // characters
	// maxHeld is far past maxLine, so that a secret is whole when it is looked for.
	maxHeld = 32 << 10
)

// lines is a writer that logs each line.
type lines struct {
	log   func(message string, args ...any)
	hider *strings.Replacer
	held  []byte
	last  string
}

func (l *lines) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		l.held = append(l.held, line[:min(len(line), maxHeld-len(l.held))]...)
		if line[len(line)-1] == '\n' {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if line := attempt.Line(l.hider.Replace(string(l.held)), maxLine); line != "" {
		l.log(line)
		l.last = line
	}
	l.held = l.held[:0]
}
