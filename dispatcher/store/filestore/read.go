package filestore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/weir/weir/dispatcher/store"
)

// Load implements [store.Store]. It sees the space as it was when it began.
func (s *Store) Load(ctx context.Context, space store.Space, visit func(key, value []byte) error) error {
	rows, err := s.db.QueryContext(ctx, `SELECT key, value FROM `+tables[space])
	if err != nil {
		return s.fail("load", err)
	}
	defer rows.Close()
	var key, value []byte // Scan allocates them anew each time
	for rows.Next() {
		if err := rows.Scan(&key, &value); err != nil {
			return s.fail("load", err)
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return s.fail("load", rows.Err())
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, space store.Space, keys ...[]byte) ([][]byte, error) {
	values, err := s.get(ctx, space, keys)
	return values, s.fail("read", err)
}

func (s *Store) get(ctx context.Context, space store.Space, keys [][]byte) ([][]byte, error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // nothing was written
	query, err := tx.PrepareContext(ctx, `SELECT value FROM `+tables[space]+` WHERE key = ?`)
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if err := query.QueryRow(blob(key)).Scan(&values[i]); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
	}
	return values, nil
}
