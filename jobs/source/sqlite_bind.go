package source

import (
	"fmt"
	"regexp"
)

// sqliteName matches a column, which may be qualified or quoted.
const sqliteName = `(?:[\pL\d_.]|"[^"]*"|\[[^]]*]|` + "`[^`]*`" + `)+`

var (
	decimal = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// exactNumber is a number that SQLite spells the same way, unlike 007 or 1.50.
	exactNumber = regexp.MustCompile(`^(0|-?[1-9]\d{0,17}|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9])$`)

	// The SQL on either side of a bound value.
	assignmentBefore = regexp.MustCompile(`(?i)(?:\bset\s|,)\s*` + sqliteName + `\s*=\s*$`)
	equalityBefore   = regexp.MustCompile(`(?:^|[^<>!=])(==?|<>|!=)\s*$`)
	conditionBefore  = regexp.MustCompile(`(?i)(?:[(,]|\b(?:where|on|and|or|not|when|having))\s*$`)
	truthBefore      = regexp.MustCompile(`(?i)\b(?:where|on|and|or|not|when|having|ii?f)[\s(]*$`)
	columnAfter      = regexp.MustCompile(`(?i)^\s*(==?|<>|!=)\s*(` + sqliteName + `)(\s*(?:$|[,)])|\s+(?:and|or|then|as|where|join|left|inner|group|having|order|limit|union|returning)\b)`)
	listBefore       = regexp.MustCompile(`(?i)\bin\s*\((?:\s*(?:'[^']*'|[\w?.+-]+|\([^()]*\)|cast\([^()]*\))\s*,)*\s*$`)
	listAfter        = regexp.MustCompile(`^\s*[,)]`)
	matchBefore      = regexp.MustCompile(`(?i)(?:(?:^|[^<>])=|<>|\b(?:is|is\s+not|distinct\s+from|case))\s*$`)
	matchAfter       = regexp.MustCompile(`(?i)^\s*(?:=|<>|!=|is\b|(?:not\s+)?in\b)`)
	whenBefore       = regexp.MustCompile(`(?i)\bwhen\s*$`)
	thenAfter        = regexp.MustCompile(`(?i)^\s*then\b`)
	orderBefore      = regexp.MustCompile(`(?i)(?:(?:^|[^-<>])[<>]=?|\bbetween(?:\s+\S+|\s+cast\([^()]*\))\s+and|\bbetween)\s*$`)
	orderAfter       = regexp.MustCompile(`(?i)^\s*(?:>|<(?:$|[^>])|(?:not\s+)?between\b)`)
	operatorAfter    = regexp.MustCompile(`(?i)^\s*(?:[-+*/%|&<>]|collate\b)`)

	memberships = map[string]string{"=": " in ", "==": " in ", "<>": " not in ", "!=": " not in "}
)

// sqliteText returns the SQL with a placeholder for each name.
//
// A tenant's name and params have no type. Outside a typed column SQLite finds 7
// unequal to '7', and less than any text, so neither way of binding suits all SQL.
// A test for equality is therefore given both, and stays exact: a cast to a
// number would let the tenant 7 match '007'.
func (s Statement) sqliteText(args []Cell, write bool) string {
	sql, after := "", s.texts[0]
	for i, use := range s.uses {
		sql, after = sql+after, s.texts[i+1]
		arg, value := args[use], fmt.Sprint("?", use+1)
		number := sqliteNumber(arg, value)
		both := value + ", " + number
		equality, column := equalityBefore.FindStringSubmatchIndex(sql), columnAfter.FindStringSubmatch(after)
		switch {
		case arg.Kind == Instant && onlyDateIsTaken(sql, after):
			value = "(substr(" + value + ", 1, 19) collate " + timeCollation + ")" // less its offset
		case arg.Kind == Instant || arg.Kind == Date:
			value = "(" + value + " collate " + timeCollation + ")"
		case arg.Kind == tenantParam && decimal.Match(arg.Text) && (orderBefore.MatchString(sql) || orderAfter.MatchString(after)):
			value = "cast(" + value + " as numeric)"
		case number == "", write && assignmentBefore.MatchString(sql):
		case equality != nil && !operatorAfter.MatchString(after):
			sql, value = sql[:equality[2]]+memberships[sql[equality[2]:equality[3]]], "("+both+")"
		case listAfter.MatchString(after) && listBefore.MatchString(sql):
			value = both
		case column != nil && conditionBefore.MatchString(sql):
			value, after = column[2]+memberships[column[1]]+"("+both+")", column[3]+after[len(column[0]):]
		case matchBefore.MatchString(sql) || matchAfter.MatchString(after),
			whenBefore.MatchString(sql) && thenAfter.MatchString(after) && decimal.Match(arg.Text):
			value = "cast(" + value + " as text)"
		case arg.Kind == tenantParam && (decimal.Match(arg.Text) || truthBefore.MatchString(sql)):
			value = number
		}
		sql += " " + value
	}
	return sql + after
}

// sqliteNumber returns the SQL for a tenant's name or param as a number, or "" if it is none.
func sqliteNumber(arg Cell, placeholder string) string {
	switch text := string(arg.Text); {
	case (arg.Kind == tenantName || arg.Kind == tenantParam) && exactNumber.MatchString(text):
		return "cast(" + placeholder + " as numeric)"
	case arg.Kind == tenantParam && (text == "true" || text == "false"):
		return "(" + placeholder + " = 'true')"
	}
	return ""
}
