package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/config"
)

const (
	withSchemas = `
sources: {main: {url: "postgres://127.0.0.1:1/shop"}}
jobs: {orders: {type: report, source: main, query: select * from orders}}
schedules:
  evening: {job: orders, tenants: all, at: "17:00"}
  special: {job: orders, tenants: [a, new], at: "9:00"}
`
	fromCSV   = withSchemas + "tenants_from: {csv: t.csv}\n"
	fromQuery = withSchemas + "tenants_from: {source: main, query: select * from accounts}\n"
	header    = "tenant,timezone,schema,evening.at,share\n"
	goodRows  = header + "a,UTC,a,,\nb,UTC,b,,\nnew,UTC,new,,\n"
)

func zones(c *config.Config) map[string]string {
	zones := map[string]string{}
	for _, t := range c.AllTenants() {
		zones[t.Name] = t.Timezone
	}
	return zones
}

func TestBadRowFailsACheckButKeepsItsTenantWhileServing(t *testing.T) {
	for row, want := range map[string]string{
		"a,Mars/Base,a,,":                `t.csv:2: tenant "a": timezone: "Mars/Base" is not a time zone`,
		"a,Asia/Tokyo,a,25:00,":          `t.csv:2: tenant "a": evening.at: `,
		"a,Asia/Tokyo,a,,5000":           `t.csv:2: tenant "a": share: `,
		"a,,a,,":                         "a time zone is needed",
		"a,Asia/Tokyo,,,":                "every tenant's rows",
		"a,Asia/Tokyo,a,,\na,UTC,again,": "duplicate tenant, in rows 2 and 3",
	} {
		t.Run(want, func(t *testing.T) {
			serving := mustLoad(t, fromCSV, "t.csv", goodRows)
			write(t, "t.csv", header+row+"\nb,Europe/Berlin,b,,\nnew,UTC,new,,\n")
			_, err := config.Load("weir.yaml")
			wantError(t, err, want)

			next, _, err := serving.Reload()
			if err != nil {
				t.Fatal(err)
			}
			equal(t, map[string]string{"a": "UTC", "b": "Europe/Berlin", "new": "UTC"}, zones(next))
			wantError(t, config.Problems(next.BadRows), want)
		})
	}
}

func TestBrokenListKeepsEveryone(t *testing.T) {
	serving := mustLoad(t, fromCSV, "t.csv", goodRows)
	var flood strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&flood, "t%d,Mars/Base,s%[1]d,,\n", i)
	}
	for text, want := range map[string]string{
		"":                          "no header row",
		header:                      "now empty",
		header + "x,Mars/Base,x\n":  "not a time zone",
		header + "a,UTC,a,,\nb,UTC": "cut off",
		goodRows + flood.String():   "stopped after 100 problems",
	} {
		write(t, "t.csv", text)
		_, _, err := serving.Reload()
		wantError(t, err, want)
	}
}

func TestTenantInBothPlacesIsADuplicate(t *testing.T) {
	_, err := load(t, fromCSV+"tenants: {b: {timezone: UTC, schema: b}}", "t.csv", goodRows)
	wantError(t, err, `t.csv:3: tenant "b": duplicate tenant`)
}

func TestNamedTenantDoesNotRunUntilItsRowIsGood(t *testing.T) {
	c := mustLoad(t, fromQuery)
	if !c.AwaitsQuery() || len(c.TenantsOf("special")) > 0 {
		t.Fatalf("before the query, special runs for %q", c.TenantsOf("special"))
	}
	columns := []string{"id", "timezone", "schema"}
	c, err := c.WithQueryRows(columns, [][]string{{"a", "UTC", "a"}, {"new", "Mars/Base", "new"}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"a"}, c.TenantsOf("special"))
	wantError(t, c.BadRows[0], `tenants_from.query:2: tenant "new"`)

	if c, err = c.WithQueryRows(columns, [][]string{{"a", "UTC", "a"}, {"new", "UTC", "new"}}); err != nil {
		t.Fatal(err)
	}
	equal(t, []string{"a", "new"}, c.TenantsOf("special"))
	equal(t, 0, len(c.BadRows))
}

func TestReloadNeedsTheDatabaseOnlyForAChangedQuery(t *testing.T) {
	columns := []string{"id", "timezone", "schema"}
	c, err := mustLoad(t, fromQuery).WithQueryRows(columns, [][]string{{"a", "UTC", "a"}, {"new", "UTC", "new"}})
	if err != nil {
		t.Fatal(err)
	}
	write(t, "weir.yaml", fromQuery+"lanes: {core: {capacity: 2}}")
	same, _, err := c.Reload()
	if err != nil || same.AwaitsQuery() || len(same.AllTenants()) != 2 {
		t.Fatalf("with the same query: %v", err)
	}
	write(t, "weir.yaml", strings.Replace(fromQuery, "accounts", "customers", 1))
	changed, _, err := c.Reload()
	if err != nil || !changed.AwaitsQuery() {
		t.Fatalf("with another query: %v", err)
	}
	_, err = changed.WithQueryRows(columns, nil)
	wantError(t, err, "now empty")
}

func TestListingHidesATenantsDatabasePassword(t *testing.T) {
	c := mustLoad(t, "tenants: {a: {source: 'postgres://app:hunter2@127.0.0.1:1/a'}}")
	listing, err := json.Marshal(c.AllTenants())
	if err != nil {
		t.Fatal(err)
	}
	equal(t, `[{"name":"a","timezone":"","source":"[hidden]","params":{}}]`, string(listing))
}

func TestWarningsFollowTheLatestList(t *testing.T) {
	c := mustLoad(t, `
listen: 0.0.0.0:7700
tokens: [{token: short, role: admin}]
sources: {main: {url: "sqlite:shop.db"}}
tenants_from: {source: main, query: select * from accounts}
jobs: {hook: {type: http, url: "http://localhost/{region}"}}
schedules: {s: {job: hook, every: 1h, tenants: [a]}}
`)
	for _, step := range []struct {
		row  []string
		want []string
	}{
		{[]string{"a", ""}, []string{"{region} has no value", "is short"}},
		{[]string{"a", ""}, []string{"{region} has no value", "is short"}},
		{[]string{"b", "eu"}, []string{`"a" is not among the tenants`, "{region} has no value", "is short"}},
		{[]string{"a", "eu"}, []string{"is short"}},
	} {
		var err error
		if c, err = c.WithQueryRows([]string{"id", "region"}, [][]string{step.row}); err != nil {
			t.Fatal(err)
		}
		if len(c.Warnings) != len(step.want) {
			t.Fatalf("after the row %q: got %v, want %q", step.row, c.Warnings, step.want)
		}
		for i, want := range step.want {
			wantError(t, c.Warnings[i], want)
		}
	}
}
