// Package record turns the core's changes into the store's keys and values, and back.
//
// A value is a version byte, its fields, and a CRC-32C of the key and all that.
// Numbers are varints, a text is its length and its bytes, and a task's times
// after the first are differences from the one before. Parts that most tasks
// lack are announced by a byte of bits.
//
//	Space     Key                            Fields
//	Tasks     id                             spec, status at that moment, payload
//	Statuses  number (8 bytes), each seq     the key again; each task's status, overriding any earlier
//	Details   id, chunk (4 bytes)            a result or a chunk of log, as it is
//	State     "c", schedule, tenant          cursor
//	State     "k", job, tenant, key          idempotency key that outlived its task
//	State     "p", kind, scope, name, ...    pause, resize or throttle
//	State     "m", name                      memo
//	State     "d"                            count of the tasks dropped from history
//	Damaged   space (1 byte), key            the value as it was found
package record
