package source

import (
	"context"
	"errors"
	"fmt"
)

// These bound what Table holds in memory. A cell counts for cellOverhead beside its text.
const (
	maxTableRows  = 1_000_000
	maxTableBytes = 512 << 20
	cellOverhead  = 16
)

// Table runs one read-only query, such as that of a tenant list, and returns all
// of its result as text. NULL is empty.
func (s *Set) Table(ctx context.Context, source, query string) (columns []string, rows [][]string, err error) {
	statement, err := ParseOne(query)
	if err != nil {
		return nil, nil, err
	}
	var t table
	script := Script{Set: s, Access: Access{Source: source}, Statements: []Statement{statement}}
	err = script.Run(ctx, Input{}, func(tx *Tx) error {
		_, err := tx.Query(ctx, 0, &t)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return t.columns, t.rows, nil
}

type table struct {
	columns []string
	rows    [][]string
	bytes   int
}

func (t *table) Columns(names []string) error {
	t.columns = names
	return nil
}

func (t *table) Row(cells []Cell) error {
	if len(t.rows) == maxTableRows {
		return errors.New("the query gives more than a million rows")
	}
	row := make([]string, len(cells))
	for i, c := range cells {
		if t.bytes += len(c.Text) + cellOverhead; t.bytes > maxTableBytes {
			return fmt.Errorf("the query gives more than %d MiB; select only the columns that are needed", maxTableBytes>>20)
		}
		row[i] = string(c.Text)
	}
	t.rows = append(t.rows, row)
	return nil
}
