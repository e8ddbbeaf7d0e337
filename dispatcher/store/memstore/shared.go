package memstore

import (
	"context"
	"sync"

	"github.com/weir/weir/dispatcher/store"
)

// Network lets the dispatchers that share a Store talk, as replicas do through Redis.
type Network struct {
	mu    sync.Mutex
	boxes map[string]chan []byte
}

// Join returns the handle as a [store.Shared]. While it Fails, its messages are lost.
func (n *Network) Join(handle *Store) store.Shared { return member{handle, n} }

type member struct {
	*Store
	network *Network
}

func (m member) Transport() store.Transport { return m }

func (n *Network) box(name string) chan []byte {
	const room = 2000
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.boxes == nil {
		n.boxes = map[string]chan []byte{}
	}
	if n.boxes[name] == nil {
		n.boxes[name] = make(chan []byte, room)
	}
	return n.boxes[name]
}

func (m member) Send(ctx context.Context, to string, message []byte) error {
	if _, err := m.Get(ctx, store.State); err != nil {
		return err
	}
	select {
	case m.network.box(to) <- message:
	default:
	}
	return nil
}

func (m member) Listen(ctx context.Context, self string, receive func([]byte)) error {
	for {
		select {
		case message := <-m.network.box(self):
			if _, err := m.Get(ctx, store.State); err != nil {
				return err
			}
			receive(message)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
