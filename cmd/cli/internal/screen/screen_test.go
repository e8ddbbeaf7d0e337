package screen

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"
)

func terminal(t *testing.T, width, height int) (*Screen, *strings.Builder) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "1")
	out := &strings.Builder{}
	return newTerminal(out, func() (int, int) { return width, height }), out
}

func check(t *testing.T, got *strings.Builder, want string) {
	t.Helper()
	if got.String() != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	got.Reset()
}

func TestEveryKindOfTextIsEscaped(t *testing.T) {
	type named string
	out := &strings.Builder{}
	New(out).Linef("%s %s %s %d %s", "a\n", named("\x1b[2J"), errors.New("\u009b\xff"), 7, Markup("\x1b[1m"))
	check(t, out, `a\n \x1b[2J \u009b� 7 `+"\x1b[1m\n")
}

func TestColumnsLineUpByWidthAndOnlyATerminalCutsProse(t *testing.T) {
	table := NewTable("TENANT", "NOTE")
	table.Prose = true
	table.Row("上海商贸", strings.Repeat("x", 30))
	table.Row("", "ok")
	s, out := terminal(t, 32, 10)
	s.Lines(s.Table(table)...)
	check(t, out, "TENANT    NOTE\n上海商贸  "+strings.Repeat("x", 21)+"…\n-         ok\n")
	s = New(out)
	s.Lines(s.Table(table)[1])
	check(t, out, "上海商贸  "+strings.Repeat("x", 30)+"\n")
}

func TestAViewFitsTheTerminalAndGivesWayToTheNextWrite(t *testing.T) {
	s, out := terminal(t, 6, 3)
	s.Redraw("0123456789", "b", "c")
	check(t, out, "0123…\nb\n")
	s.Linef("done")
	check(t, out, ansi.CursorUp(2)+"\r"+ansi.EraseEntireLine+"done\n"+ansi.EraseScreenBelow)
}

func TestAFileIsEscapedOnlyForATerminal(t *testing.T) {
	s, out := terminal(t, 80, 24)
	for screen, want := range map[*Screen]string{s: "a\n\\x1b[2J\n", New(out): "a\r\n\x1b[2J"} {
		if err := screen.Copy(strings.NewReader("a\r\n\x1b[2J")); err != nil {
			t.Fatal(err)
		}
		check(t, out, want)
	}
}

func TestProgressIsABarOnATerminalAndOccasionalLinesElsewhere(t *testing.T) {
	s, drawn := terminal(t, 80, 24)
	said := &strings.Builder{}
	synctest.Test(t, func(t *testing.T) {
		bar, lines := s.Progress(), New(said).Progress()
		for done := range 12 {
			bar.Set("Saving", done, 20)
			lines.Set("Saving", done, 20)
			time.Sleep(time.Second)
		}
		check(t, said, "Saving 5/20, 15s left\nSaving 10/20, 10s left\n")
		if want := "Saving ███████████░░░░░░░░░ 11/20, 9s left"; !strings.Contains(drawn.String(), want) {
			t.Errorf("no %q in %q", want, drawn)
		}
	})
}
