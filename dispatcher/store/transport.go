package store

import "context"

// Shared is a Store through which the processes that share it can also talk. On
// one, a process that does not lead follows: it forwards its calls to the leader
// and runs tasks for it. On any other Store it only waits.
type Shared interface {
	Store
	Transport() Transport
}

// Transport carries messages between processes, each named by its token. A
// message may be lost, repeated or overtaken: the dispatcher numbers and resends them.
type Transport interface {
	// Send leaves a message for a process, even while the store is Full. Messages
	// that nobody receives are dropped in time.
	Send(ctx context.Context, to string, message []byte) error
	// Listen calls receive, one message at a time, until ctx ends or an error
	// comes. receive may keep the message.
	Listen(ctx context.Context, self string, receive func(message []byte)) error
}
