package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/dispatcher/store"
)

const (
	// HSCAN limits entries, not bytes. Its order is as good as random, so each
	// page is a fair sample from which to size the next.
	firstPage = 4
	maxPage   = 2048
	pageBytes = 2 << 20

	keysPerGet = 128
)

// Load implements [store.Store]. Redis finds the next page while the last is visited.
func (s *Store) Load(ctx context.Context, space store.Space, visit func(key, value []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pages, scanned := make(chan []string), make(chan error, 1)
	go func() {
		defer close(pages)
		scanned <- s.scan(ctx, space, pages)
	}()
	for page := range pages {
		for entry := range slices.Chunk(page, 2) {
			if err := visit([]byte(entry[0]), []byte(entry[1])); err != nil {
				return err
			}
		}
	}
	return <-scanned
}

// scan sends a space's keys and values, in turn.
func (s *Store) scan(ctx context.Context, space store.Space, pages chan<- []string) error {
	var cursor uint64
	for count := firstPage; ; {
		scan, err := s.call(ctx, "load from", func() (*redis.ScanCmd, error) {
			scan := s.client.HScan(ctx, s.liveKey(space), cursor, "", int64(count))
			return scan, scan.Err()
		})
		if err != nil {
			return err
		}
		var page []string
		page, cursor = scan.Val()
		select {
		case pages <- page:
		case <-ctx.Done():
			return ctx.Err()
		}
		if cursor == 0 {
			return nil
		}
		size := 0
		for _, text := range page {
			size += len(text)
		}
		if size > 0 {
			fit := pageBytes / (size/(len(page)/2) + 1)
			count = max(1, min(fit, 2*count, maxPage))
		}
	}
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, space store.Space, keys ...[]byte) ([][]byte, error) {
	values := make([][]byte, 0, len(keys))
	for chunk := range slices.Chunk(keys, keysPerGet) {
		fields := make([]string, len(chunk))
		for i, key := range chunk {
			fields[i] = string(key)
		}
		replies, err := s.call(ctx, "read from", func() ([]any, error) {
			return s.client.HMGet(ctx, s.liveKey(space), fields...).Result()
		})
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			var value []byte
			if text, ok := reply.(string); ok {
				value = []byte(text)
			}
			values = append(values, value)
		}
	}
	return values, nil
}
