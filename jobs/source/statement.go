package source

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Statement is one SQL statement, with its @names found.
type Statement struct {
	// texts has one more entry than uses, which go between them.
	texts []string
	// uses holds indexes into names.
	uses  []int
	names []string
	// verb is the first word, in lower case.
	verb string
	// marks holds each of ? : $ [ ] that stands outside comments and quotations, in order.
	marks []byte
}

// Neither driver tells which names a text uses or where its statements end, and
// the rules that keep tenants apart need both.
var token = regexp.MustCompile(`^(?s:` + strings.Join([]string{
	`--[^\r\n]*`,
	`/\*`,
	`[eE]'(?:[^'\\]|\\.|'')*'`,
	`'[^']*'`, `"[^"]*"`, "`[^`]*`",
	`\$(?:[\pL_][\pL\pN_]*)?\$`,
	`\$\d+`,
	`@@+`,
	`@[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)*`,
	`[\pL_][\pL\pN_$]*`,
	`.`,
}, "|") + `)`)

var transactionWords = []string{"begin", "start", "commit", "end", "rollback", "abort"}

// Parse splits SQL into its statements, of which there must be at least one.
func Parse(sql string) ([]Statement, error) {
	var (
		all     []Statement
		current Statement
		text    strings.Builder
	)
	finish := func() {
		if current.verb != "" {
			current.texts = append(current.texts, text.String())
			all = append(all, current)
		}
		current = Statement{}
		text.Reset()
	}
	for sql != "" {
		word, err := nextToken(sql)
		if err != nil {
			return nil, err
		}
		sql = sql[len(word):]
		switch {
		case word == ";":
			finish()
		case strings.TrimSpace(word) == "" || isComment(word):
			text.WriteString(word)
		case current.verb == "" && slices.Contains(transactionWords, strings.ToLower(word)):
			return nil, fmt.Errorf("leave out %s: the job begins and ends its own transaction", strings.ToUpper(word))
		case current.verb == "copy" && (strings.EqualFold(word, "stdin") || strings.EqualFold(word, "stdout")):
			return nil, fmt.Errorf("COPY cannot use %s here; write a SELECT or an INSERT", strings.ToUpper(word))
		case len(word) > 1 && word[0] == '@' && word[1] != '@':
			current.use(text.String(), word[1:])
			text.Reset()
			current.verb = cmp.Or(current.verb, strings.ToLower(word))
		default:
			if len(word) == 1 && strings.ContainsAny(word, "?:$[]") {
				current.marks = append(current.marks, word[0])
			}
			text.WriteString(word)
			current.verb = cmp.Or(current.verb, strings.ToLower(word))
		}
	}
	if finish(); len(all) == 0 {
		return nil, errors.New("a statement is needed")
	}
	return all, nil
}

// ParseOne reads SQL that must be a single statement.
func ParseOne(sql string) (Statement, error) {
	all, err := Parse(sql)
	if err != nil {
		return Statement{}, err
	}
	if len(all) > 1 {
		return Statement{}, fmt.Errorf("must be one statement, and is %d", len(all))
	}
	return all[0], nil
}

// nextToken returns the start of sql that is one token. A comment or a quotation is one.
func nextToken(sql string) (string, error) {
	word := token.FindString(sql)
	switch {
	case word == "/*":
		for i, depth := 2, 1; i+2 <= len(sql); i++ {
			switch sql[i : i+2] {
			case "/*":
				depth++
				i++
			case "*/":
				i++
				if depth--; depth == 0 {
					return sql[:i+1], nil
				}
			}
		}
	case len(word) > 1 && word[0] == '$':
		if !strings.HasSuffix(word, "$") {
			return "", errUnnamed(word)
		}
		if end := strings.Index(sql[len(word):], word); end >= 0 {
			return sql[:end+2*len(word)], nil
		}
	case word != "'" && word != `"`:
		return word, nil
	}
	return "", fmt.Errorf("%s is never closed, at %.30q", word, sql)
}

func errUnnamed(placeholder string) error {
	return fmt.Errorf("%s has no value; parameters go by name, like @tenant", placeholder)
}

func (s *Statement) use(before, name string) {
	at := slices.Index(s.names, name)
	if at < 0 {
		at, s.names = len(s.names), append(s.names, name)
	}
	s.texts, s.uses = append(s.texts, before), append(s.uses, at)
}

// usesTenant reports whether @tenant is in the statement, outside comments and quotations.
func (s Statement) usesTenant() bool { return slices.Contains(s.names, "tenant") }

// isUnfiltered reports whether the statement may show or change rows, and has no @tenant.
func (s Statement) isUnfiltered() bool {
	return !s.usesTenant() && !slices.Contains([]string{"set", "lock", "savepoint", "release", "analyze", "notify"}, s.verb)
}

// changesSchema reports whether the statement may make or alter what later ones name.
func (s Statement) changesSchema() bool {
	return slices.Contains([]string{"create", "alter", "set", "do", "call"}, s.verb)
}

// render returns the SQL with a driver's own placeholder for each index into names.
func (s Statement) render(placeholder func(int) string) string {
	var sql strings.Builder
	for i, text := range s.texts {
		sql.WriteString(text)
		if i < len(s.uses) {
			sql.WriteString(placeholder(s.uses[i]))
		}
	}
	return sql.String()
}

// withoutComments returns s with a space for each comment, so that the SQL beside a name can be read.
func (s Statement) withoutComments() Statement {
	s.texts = slices.Clone(s.texts)
	for i, rest := range s.texts {
		var text strings.Builder
		for rest != "" {
			word, _ := nextToken(rest) // Parse has read it
			if rest = rest[len(word):]; isComment(word) {
				word = " "
			}
			text.WriteString(word)
		}
		s.texts[i] = text.String()
	}
	return s
}

func isComment(word string) bool {
	return strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*")
}
