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

const listed = `
timezone: UTC
jobs: {ping: {type: http, url: "http://localhost/"}}
schedules: {evening: {job: ping, tenants: all, at: "17:00"}}
tenants_from: {csv: t.csv}
`

func wantWarnings(t *testing.T, c *config.Config, wanted ...string) {
	t.Helper()
	if len(c.Warnings) != len(wanted) {
		t.Fatalf("got the warnings %v\nwant %q", c.Warnings, wanted)
	}
	for i, want := range wanted {
		wantError(t, c.Warnings[i], want)
	}
}

func TestJoinedExportsReadAsOne(t *testing.T) {
	const first = "\uFEFFtenant,plan,timezone\nacme,gold,UTC\n"
	for _, second := range []string{
		"\uFEFFtenant,plan,timezone\nglobex,,Asia/Tokyo\n",
		"\uFEFF\"tenant\",\"plan\",\"timezone\"\nglobex,,Asia/Tokyo\n",
		"Time Zone,Tenant\nAsia/Tokyo,globex\n",
	} {
		equal(t, map[string]string{"acme": "UTC", "globex": "Asia/Tokyo"}, zones(mustLoad(t, listed, "t.csv", first+second)))
	}
	equal(t, map[string]string{"a": "", "b": ""}, zones(mustLoad(t, listed, "t.csv", "\uFEFFtenant\na\n\uFEFFtenant\nb\n")))
	equal(t, map[string]string{"sg": "", "id": ""}, zones(mustLoad(t, listed, "t.csv", "id,plan\nsg,gold\nid,gold\n")))
	equal(t, 2, len(zones(mustLoad(t, listed, "t.csv", "id,country,via,email\n7,ID,email,\n8,SG,chat,\n"))))
	_, err := load(t, listed, "t.csv", "tenant,plan\na,gold\ntenant,region\nb,eu\n")
	wantError(t, err, "t.csv:3: tenant \"tenant\": the row looks like a header")
}

func TestRowThatIsCommentedOutIsNoTenant(t *testing.T) {
	c := mustLoad(t, listed, "t.csv", "#,tenant,timezone\n1,acme,UTC\n")
	equal(t, map[string]string{"acme": "UTC"}, zones(c))
	c = mustLoad(t, listed, "t.csv", "tenant,timezone\n# Europe\n#globex,UTC\n\n\"#1001\",UTC\n # initech,UTC")
	equal(t, map[string]string{"#1001": "UTC"}, zones(c))
	wantWarnings(t, c, "t.csv:3: ")
}

func TestNoteUnderOneColumnIsNoTenant(t *testing.T) {
	for _, note := range []string{"(2 rows)", "2 rows selected.", "Exported on 8 Jan", "--------", "```"} {
		_, err := load(t, listed, "t.csv", "tenant\nacme\n"+note+"\n")
		wantError(t, err, "looks like a note")
	}
	equal(t, 4, len(zones(mustLoad(t, listed, "t.csv", "tenant\nAcme Corp (EU)\n_internal\nSource 1\n(none),\n"))))
}

func TestColumnThatIsNearlyASettingIsAWarning(t *testing.T) {
	for column, setting := range map[string]string{"timezon": "timezone", "TZ": "timezone", "evening_at": "evening.at",
		"Evening Enabled": "evening.enabled", "max_runnin": "max_running", "shcema": "schema"} {
		wantWarnings(t, mustLoad(t, listed, "t.csv", "tenant,"+column+"\nacme,1\nglobex,2\n"), `did you mean "`+setting+`"?`)
	}
	used := strings.Replace(listed, "localhost/", "localhost/{shard}", 1)
	wantWarnings(t, mustLoad(t, used, "t.csv", "tenant,shard,state,store,course,evening_to\nacme,1,2,3,4,5\n"))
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
