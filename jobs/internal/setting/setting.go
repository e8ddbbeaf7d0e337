// Package setting makes the errors with which the jobs refuse their options.
package setting

import (
	"fmt"
	"strings"

	"github.com/weir/weir/dispatcher"
)

// Errorf returns an error about the key of weir.yaml at a dotted path.
func Errorf(path, format string, args ...any) error {
	return &dispatcher.SettingError{Path: strings.Split(path, "."), Err: fmt.Errorf(format, args...)}
}
