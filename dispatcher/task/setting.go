package task

import "strings"

// SettingError is a fault in one setting.
type SettingError struct {
	// Path is the keys of weir.yaml that lead to the setting, such as alerts, routes, 0, to.
	Path []string
	Err  error
}

func (e *SettingError) Error() string { return strings.Join(e.Path, ".") + ": " + e.Err.Error() }

// Unwrap returns the fault without its path.
func (e *SettingError) Unwrap() error { return e.Err }
