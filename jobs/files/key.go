package files

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/weir/weir/dispatcher/task"
)

const (
	maxFolder = 64  // bytes, before the hash
	maxName   = 200 // bytes; file systems allow 255
	// noOwner is the folder of tasks with no tenant. No tenant's folder starts like it.
	noOwner = "_"
)

var notPlain = regexp.MustCompile(`[^a-z0-9_-]+`)

// Ref says whose a file is and what it is called.
type Ref struct {
	Tenant, Job string
	Task        task.ID
	// Name may be any text. What a file's name cannot hold is replaced.
	Name string
	// ContentType is stored with the file in S3.
	ContentType string
}

// Key returns the key that the file is published under.
func (r Ref) Key() string {
	return path.Join(folder(r.Tenant), folder(r.Job), r.Task.String(), r.CleanName())
}

// folder maps different names to folders that differ in more than letter case.
func folder(name string) string {
	if name == "" {
		return noOwner
	}
	plain := notPlain.ReplaceAllString(strings.ToLower(name), "-")
	plain = strings.Trim(cut(plain, maxFolder), "-_")
	if plain == name {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return plain + "+" + hex.EncodeToString(sum[:10])
}

// CleanName returns Name made fit to be a file's name on any system, and in a header.
func (r Ref) CleanName() string {
	name := strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) || c == unicode.ReplacementChar || strings.ContainsRune(`/\:*?"<>|`, c) {
			return '-'
		}
		return c
	}, r.Name)
	if len(name) > maxName {
		ext := cut(path.Ext(name), 10)
		name = cut(name, maxName-len(ext)) + ext
	}
	if name = strings.TrimRight(name, ". "); name == "" || name[0] == '.' {
		name = "file" + name
	}
	return name
}

// cut shortens text to at most n bytes, between characters.
func cut(text string, n int) string { return strings.ToValidUTF8(text[:min(n, len(text))], "") }

// isKey reports whether key has the shape that Ref.Key gives.
func isKey(key string) bool {
	parts := strings.Split(key, "/")
	if len(parts) != 4 || !fs.ValidPath(key) || strings.Contains(key, `\`) || key[0] == '.' {
		return false
	}
	_, err := task.ParseID(parts[2])
	return err == nil
}
