package screen

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Markup is text that is ready for the terminal, and may hold colour.
type Markup string

// Tone is a colour or a weight.
type Tone string

// The tones.
const (
	Plain  Tone = ""
	Bold   Tone = "1"
	Faint  Tone = "2"
	Bad    Tone = "31"
	Good   Tone = "32"
	Wary   Tone = "33"
	Active Tone = "36"
)

// Screen is standard output or standard error.
type Screen struct {
	w io.Writer
	// size is nil unless w is a terminal.
	size func() (width, height int)
	// moves says that the cursor can be moved.
	moves, colour bool
	// drawn is the height of the view that the next write replaces.
	drawn int
	err   error
}

// New finds out what w can show.
func New(w io.Writer) *Screen {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return newTerminal(w, func() (int, int) {
			if width, height, err := term.GetSize(int(f.Fd())); err == nil && width > 0 && height > 0 {
				return width, height
			}
			return 80, 24
		})
	}
	return &Screen{w: w}
}

func newTerminal(w io.Writer, size func() (int, int)) *Screen {
	moves := os.Getenv("TERM") != "dumb"
	return &Screen{w: w, size: size, moves: moves, colour: moves && os.Getenv("NO_COLOR") == ""}
}

// Terminal reports whether a person is reading.
func (s *Screen) Terminal() bool { return s.size != nil }

// Live reports whether Redraw can replace what it drew.
func (s *Screen) Live() bool { return s.moves }

// Err returns the first error of a write.
func (s *Screen) Err() error { return s.err }

// hidden reports whether a terminal would act on r, or reorder text for it, in place of showing it.
func hidden(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe returns text as one line in which nothing can control a terminal.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if hidden(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Format is fmt.Sprintf with each argument that is text made Safe.
func Format(format string, args ...any) Markup {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case Markup:
		case error, fmt.Stringer:
			arg = Safe(fmt.Sprint(arg))
		default:
			if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
				arg = Safe(value.String())
			}
		}
		safe[i] = arg
	}
	return Markup(fmt.Sprintf(format, safe...))
}

// Paint makes text Safe, and gives it a tone if the screen shows colour.
func (s *Screen) Paint(tone Tone, text string) Markup {
	if !s.colour || tone == Plain || text == "" {
		return Markup(Safe(text))
	}
	return Markup("\x1b[" + string(tone) + "m" + Safe(text) + ansi.ResetStyle)
}

// Linef prints one line, as Format makes it.
func (s *Screen) Linef(format string, args ...any) { s.Lines(Format(format, args...)) }

// Lines prints lines for good, in place of any view.
func (s *Screen) Lines(lines ...Markup) {
	var out strings.Builder
	if s.drawn > 0 {
		out.WriteString(ansi.CursorUp(s.drawn) + "\r")
	}
	for _, line := range lines {
		if s.drawn > 0 {
			// Line by line, since erasing the whole view first would flicker.
			out.WriteString(ansi.EraseEntireLine)
		}
		out.WriteString(string(line) + "\n")
	}
	if s.drawn > 0 {
		out.WriteString(ansi.EraseScreenBelow)
	}
	s.drawn = 0
	if _, err := io.WriteString(s.w, out.String()); s.err == nil {
		s.err = err
	}
}

// Text prints text of several lines.
func (s *Screen) Text(text string) {
	for line := range strings.Lines(text) {
		s.Linef("%s", strings.TrimRight(line, "\r\n"))
	}
}

// Redraw shows a view until the next write, cut to fit. Only a Live screen shows it.
func (s *Screen) Redraw(view ...Markup) {
	if !s.moves {
		return
	}
	width, height := s.size()
	fitted := make([]Markup, min(len(view), height-1))
	for i := range fitted {
		fitted[i] = Markup(ansi.Truncate(string(view[i]), width-1, "…"))
	}
	s.Lines(fitted...)
	s.drawn = len(fitted)
}

// Keep leaves the view where it is, so that the next write goes below it.
func (s *Screen) Keep() { s.drawn = 0 }

// Copy passes a file on byte for byte, or as Text to a terminal.
func (s *Screen) Copy(from io.Reader) error {
	if !s.Terminal() {
		_, err := io.Copy(s.w, from)
		return err
	}
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		s.Text(line)
		if errors.Is(err, io.EOF) {
			return s.err
		} else if err != nil {
			return err
		}
	}
}
