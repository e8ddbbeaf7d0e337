package service

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/tenants"
)

// savedList is the last list that the tenants' query gave. It is kept in data_dir, so
// that a restart while that database is down holds up no other work.
type savedList struct {
	// Query is a digest of the query and its source: no other may use the list.
	Query   string        `json:"query"`
	Tenants []savedTenant `json:"tenants"`
}

type savedTenant struct {
	tenants.Tenant
	// Source takes the place of the Tenant's, which would be written masked.
	Source string `json:"source,omitempty"`
}

func savedPath(c *config.Config) string { return filepath.Join(c.DataDir, "tenants.json") }

func queryDigest(c *config.Config) string {
	from := c.TenantsFrom
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.Sources[from.Source].URL.Reveal()+"\n"+from.Query)))
}

func saveTenants(c *config.Config) error {
	list := savedList{Query: queryDigest(c)}
	for _, t := range c.Listed() {
		list.Tenants = append(list.Tenants, savedTenant{t, string(t.Source)})
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return err
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return atomic.WriteFile(savedPath(c), bytes.NewReader(data)) // only its owner can read a new file
}

// withSavedTenants returns c with the saved list, or nil if there is none that suits it.
func withSavedTenants(c *config.Config) *config.Config {
	var list savedList
	data, err := os.ReadFile(savedPath(c))
	if err != nil || json.Unmarshal(data, &list) != nil || list.Query != queryDigest(c) || len(list.Tenants) == 0 {
		return nil
	}
	listed := make([]tenants.Tenant, len(list.Tenants))
	for i, saved := range list.Tenants {
		listed[i] = saved.Tenant
		listed[i].Source = tenants.Source(saved.Source)
	}
	next, _ := c.WithListed(listed) // it fails if weir.yaml has since lost something that the list names
	return next
}
