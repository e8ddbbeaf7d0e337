package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// packages says where each program that the tests use comes from.
var packages = map[string]string{
	"redis-server":  "redis-server (Debian) or redis (Homebrew)",
	"initdb":        "postgresql (Debian) or postgresql@17 (Homebrew)",
	"postgres":      "postgresql (Debian) or postgresql@17 (Homebrew)",
	"pgbouncer":     "pgbouncer (Debian, Homebrew)",
	"chromium":      "chromium (Debian) or google-chrome (Homebrew)",
	"valkey-server": "valkey-server (Debian 13, conda-forge) or valkey (Homebrew)",
	"weed":          "seaweedfs (conda-forge, Homebrew)",
}

// Program returns the path of a program. It looks on PATH, where Debian and
// Homebrew put servers, and where "make test" installs what those lack. The
// error says what to install.
func Program(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	// .ci/install looks in the same places.
	for _, pattern := range []string{
		"/usr/sbin",
		"/usr/lib/postgresql/*/bin",
		"/opt/homebrew/opt/*/bin",
		"/usr/local/opt/*/bin",
		"/home/linuxbrew/.linuxbrew/opt/*/bin",
		filepath.Join(os.Getenv("HOME"), ".cache/weir/tools/*/bin"),
	} {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return slices.Max(found), nil
		}
	}
	if name == "chromium" {
		for _, chrome := range []string{"google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
			if path, err := exec.LookPath(chrome); err == nil {
				return path, nil
			}
		}
	}
	if pkg, ok := packages[name]; ok {
		return "", fmt.Errorf(`%s is not installed: run "make test", or install %s`, name, pkg)
	}
	return "", fmt.Errorf("%s is not installed", name)
}
