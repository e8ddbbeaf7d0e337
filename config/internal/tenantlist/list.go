package tenantlist

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/table"
	"github.com/weir/weir/config/tenants"
)

const maxTenants = 1_000_000

// Row is a tenant as a list gives it.
type Row struct {
	tenants.Tenant
	Place problem.Place
	// Fault says what is wrong with the row; only Name then counts.
	Fault error
}

// What stands under a table would otherwise be taken for a tenant, and be sent reports.
var (
	totals = []string{"total", "totals", "total:", "grandtotal", "sum", "合计", "总计"}
	// note is for a row of one cell under a wider header.
	note = regexp.MustCompile(`\s|^[^\pL\pN]`)
	// footer is stricter, since in a list of one column Acme Corp is a tenant.
	footer = regexp.MustCompile(`(?i)^(\(.*\)$|[[:punct:] ]+$|\d+ (rows?|records?)\b|(exported|generated|printed|(last )?updated|as of)\b.*\d|(source|notes?|total):)`)
)

// ReadCSV reads a CSV file whose columns may override the given schedules. An
// error is about the whole file, and names it.
func ReadCSV(file string, data []byte, schedules []string) (rows []Row, warnings []problem.Problem, err error) {
	l := list{origin: file, schedules: schedules, index: map[string]int{}}
	err = table.Read(file, data, func(cells []string) bool { return nameColumn(cells) >= 0 }, l.addLine)
	if errors.Is(err, table.ErrNoStart) {
		err = problem.At(problem.Place{File: file}, "found no header row; %s", needsName)
	}
	if n := len(l.rows); n > 1 && slices.Contains(totals, table.Key(l.rows[n-1].Name)) {
		l.rows[n-1].Fault = errors.New("the last row looks like a total; delete it or, if it is a tenant, move it up")
	}
	if len(l.comments) > 0 {
		warnings = append(warnings, problem.At(problem.Place{File: file, Line: l.comments[0]},
			"rows that start with # are passed over (%d, from this one); put quotes around a first cell that really starts so", len(l.comments)))
	}
	rows, err = l.result(err)
	return rows, warnings, err
}

// ReadRows reads the result of a query, in which NULL is the empty string. origin
// stands for it in messages.
func ReadRows(origin string, columns []string, rows [][]string, schedules []string) ([]Row, error) {
	l := list{origin: origin, schedules: schedules, index: map[string]int{}}
	if nameColumn(columns) < 0 {
		return nil, problem.At(problem.Place{File: origin}, needsName)
	}
	going := l.add(table.Row{Cells: columns})
	for i := 0; going && i < len(rows); i++ {
		going = l.add(table.Row{Line: i + 1, Cells: rows[i]})
	}
	return l.result(nil)
}

// list gathers rows, of which the first is the header.
type list struct {
	origin    string
	schedules []string

	header   *header
	rows     []Row
	index    map[string]int
	problems problem.List
	// ragged says that a row has left out its last cells, as typed ones do.
	ragged bool
	// comments has the lines of those comments that could be tenants.
	comments []int
}

// addLine sets aside what only a file has: titles, comments, further headers and a cut.
func (l *list) addLine(row table.Row) bool {
	switch {
	case row.Above:
		return true
	case l.header == nil:
	case l.header.startsAnother(row.Cells):
		l.header = nil
	case row.Hashed:
		// A row with cells could be a tenant such as #1001, or one with a channel in its first column.
		if row.Width >= min(2, len(l.header.titles)) {
			l.comments = append(l.comments, row.Line)
		}
		return true
	case row.Width >= len(l.header.titles):
	case row.Unended && !l.ragged && !footer.MatchString(row.Cells[0]):
		// Not just a bad row: the tenants that came after it are missing too.
		l.problems.Add(problem.At(problem.Place{File: l.origin, Line: row.Line},
			"the file looks cut off: its last row has %d of the %d cells, and no line break; if the row is whole, end it with one",
			row.Width, len(l.header.titles)))
		return false
	default:
		l.ragged = true
	}
	return l.add(row)
}

func (l *list) add(row table.Row) bool {
	place := problem.Place{File: l.origin, Line: row.Line}
	switch {
	case l.header == nil:
		var faults []error
		l.header, faults = readHeader(row.Cells, l.schedules)
		for _, fault := range faults {
			l.problems.Add(problem.At(place, "%v", fault))
		}
	case len(l.rows) == maxTenants:
		l.problems.Add(problem.At(place, "the list has more than %d tenants", maxTenants))
	default:
		tenant, fault := l.header.read(row.Cells)
		if row.Width == 1 && (len(l.header.titles) > 1 && note.MatchString(row.Cells[0]) || footer.MatchString(row.Cells[0])) {
			fault = errors.New("the row looks like a note; delete it or, if it is a tenant, put a separator after its name")
		} else if row.Width > 1 && strings.EqualFold(tenant.Name, "tenant") && tenant.Name == l.header.titles[l.header.name] {
			fault = errors.New(`the row looks like a header with other columns; merge the two tables or, if it is a tenant, call the column "id"`)
		}
		if first, seen := l.index[tenant.Name]; seen && tenant.Name != "" {
			// Neither row can be trusted over the other.
			earlier := &l.rows[first]
			earlier.Fault = cmp.Or(earlier.Fault, fmt.Errorf("duplicate tenant, in rows %d and %d", earlier.Place.Line, row.Line))
			earlier.Place = place
			break
		}
		l.index[tenant.Name] = len(l.rows)
		l.rows = append(l.rows, Row{Tenant: tenant, Place: place, Fault: fault})
	}
	return len(l.problems) == 0
}

func (l *list) result(err error) ([]Row, error) {
	if err := cmp.Or(err, l.problems.Err()); err != nil {
		return nil, err
	}
	return l.rows, nil
}
