// Package setting makes the errors with which the jobs refuse their options.
package setting

import (
	"fmt"
	"strings"
)

// Errorf returns an error about the key of weir.yaml at a dotted path.
func Errorf(path, format string, args ...any) error {
	return &keyError{strings.Split(path, "."), fmt.Errorf(format, args...)}
}

type keyError struct {
	path []string
	err  error
}

func (e *keyError) Error() string { return strings.Join(e.path, ".") + ": " + e.err.Error() }
func (e *keyError) Unwrap() error { return e.err }
