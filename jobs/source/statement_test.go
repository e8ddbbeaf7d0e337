package source

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseFindsNamesAndStatements(t *testing.T) {
	for sql, want := range map[string]string{
		"select @a, @b::int, @a; -- done":                        "[a b]",
		"select '@a;', \"@b\", 'it''s @c', E'\\' @d' -- @e":      "[]",
		"select /* @a /* @b */ @c */ $$ @d; $$, $x$ $$ @e $x$":   "[]",
		"select tags @> @want, v @@to_tsquery(@q), a$1, @ -5":    "[want q]",
		";select @steps.load.row.n;\r\n\r\nselect '\\', @地区;;\n": "[steps.load.row.n][地区]",
		"select case when @a then 1 end":                         "[a]",
	} {
		statements, err := Parse(sql)
		got := ""
		for _, s := range statements {
			got += fmt.Sprint(s.names)
		}
		if got != want || err != nil {
			t.Errorf("%q gives %s, %v; want %s", sql, got, err, want)
		}
	}
	for sql, want := range map[string]string{
		" -- nothing\n;":    "statement is needed",
		"select 'a":         "never closed",
		"select /* /* */":   "never closed",
		"select $a$":        "never closed",
		"select $1":         "go by name",
		"copy t to STDOUT":  "write a SELECT",
		"copy t from stdin": "cannot use STDIN",
		"select 1; COMMIT":  "leave out COMMIT",
	} {
		if _, err := Parse(sql); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v; want %q", sql, err, want)
		}
	}
}

func FuzzParseChangesOnlyNames(f *testing.F) {
	f.Add("select @a, '@b' /* c */ $d$ @e $d$ \xff")
	f.Fuzz(func(t *testing.T, sql string) {
		s, err := ParseOne(sql)
		if err != nil || strings.Contains(sql, ";") {
			return
		}
		if got := s.render(func(i int) string { return "@" + s.names[i] }); got != sql {
			t.Errorf("%q became %q", sql, got)
		}
	})
}
