package tenantlist_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/config/internal/tenantlist"
	"github.com/weir/weir/config/tenants"
)

var schedules = []string{"evening", "month-end"}

func readCSV(t *testing.T, text string) []tenants.Tenant {
	t.Helper()
	rows, _, err := tenantlist.ReadCSV("tenants.csv", []byte(text), schedules)
	if err != nil {
		t.Fatal(err)
	}
	var list []tenants.Tenant
	for _, row := range rows {
		if row.Fault != nil {
			t.Fatalf("%s: %v", row.Place, row.Fault)
		}
		list = append(list, row.Tenant)
	}
	return list
}

func TestCSVReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "tenant,timezone,max_running,share,evening.at,month-end.enabled,billing_plan\n" +
		"007,Europe/Berlin,2,1.5,18:30,false,gold\n" +
		"acme,,,,,,\n"
	want := []tenants.Tenant{{
		Name: "007", Timezone: "Europe/Berlin", MaxRunning: 2, Share: 1.5, Params: map[string]string{"billing_plan": "gold"},
		Schedules: map[string]tenants.Override{"evening": {When: tenants.When{At: []string{"18:30"}}}, "month-end": {Enabled: new(false)}},
	}, {Name: "acme"}}
	_, body, _ := strings.Cut(clean, "\n")
	for name, text := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"decimal comma":  strings.Replace(strings.ReplaceAll(clean, ",", ";"), "1.5", "1,5", 1),
		"tabs":           strings.ReplaceAll(clean, ",", "\t"),
		"padded":         strings.ReplaceAll(clean, ",", " , "),
		"titles":         "Tenant\nThe 3\" list, as of today\n,,,\n\n" + clean,
		"empty rows":     strings.ReplaceAll(clean, "\n", "\n,,,,,,\n\n"),
		"typed header":   " ID ,Time Zone,Max Running,SHARE,Evening . At,Month End.Enabled,Billing Plan\n" + body,
		"exported nulls": strings.Replace(clean, "acme,,,,,,", `acme,NULL,\N`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, readCSV(t, text)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestListsMayBeCommaSeparatedJSONOrArrays(t *testing.T) {
	for _, cell := range []string{"9:00, 5:00 PM", `["9:00", "5:00 PM"]`, `{9:00,"5:00 PM"}`} {
		rows, err := tenantlist.ReadRows("query", []string{"id", "evening.at"}, [][]string{{"a", cell}}, schedules)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{"9:00", "5:00 PM"}, rows[0].Schedules["evening"].At); diff != "" {
			t.Errorf("%s: %s", cell, diff)
		}
	}
}

func TestBadFileIsRefusedWithRowAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "found no header row",
		"name,timezone\nacme,UTC\n":            `called "tenant" or "id"`,
		"tenant,plan\na,1\nM\xfcller,2\n":      "tenants.csv:3: row 3 is not UTF-8",
		"t\x00e\x00n\x00":                      "row 1 is not UTF-8",
		"tenant,evning.at\n":                   `did you mean "evening"`,
		"tenant,evening.day\n":                 `did you mean "days"`,
		"tenant,plan,Plan\n":                   `"Plan": is there twice`,
		"Title\ntenant,plan\na,\"x\nb,y\n":     "tenants.csv:3: a quote is out of place",
		"id\n" + strings.Repeat("a,", 2000):    "too many cells",
		"id," + strings.Repeat("b,", 2000):     "tenants.csv:1: the row has too many cells",
		"id\na\n" + strings.Repeat(",", 2<<20): "tenants.csv:3: the row is longer than 1 MiB",
	} {
		if _, _, err := tenantlist.ReadCSV("tenants.csv", []byte(text), schedules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestBadRowSpoilsOnlyItself(t *testing.T) {
	for row, want := range map[string]string{
		"b,many":     `max_running: "many" is not a number`,
		"b,1.5":      "not a whole number",
		"b,2.000":    "thousands separator",
		`b,"1,200"`:  "thousands separator",
		"b,0":        "must be above 0",
		"b,1,maybe":  "neither true nor false",
		"b,1,true,x": "column 4 has a value and no header",
		",1":         "the tenant cell is empty",
		"b,1\nb,2":   "duplicate tenant, in rows 3 and 4",
	} {
		rows, _, err := tenantlist.ReadCSV("tenants.csv", []byte("tenant,max_running,evening.enabled\na,1\n"+row+"\nc,1\n"), schedules)
		if err != nil || len(rows) != 3 || rows[0].Fault != nil || rows[2].Fault != nil {
			t.Fatalf("%q: got %+v, %v", row, rows, err)
		}
		if fault := rows[1].Fault; fault == nil || !strings.Contains(fault.Error(), want) {
			t.Errorf("%q: got %v, want %q", row, fault, want)
		}
	}
}

func TestWhatStandsUnderTheTableIsNoTenant(t *testing.T) {
	for footer, want := range map[string]string{"Total,3": "looks like a total", "(2 rows)": "looks like a note", "---": "looks like a note"} {
		rows, _, err := tenantlist.ReadCSV("tenants.csv", []byte("tenant,share\nAcme Corp,\nb\n"+footer), nil)
		if err != nil || rows[0].Fault != nil || rows[1].Fault != nil {
			t.Fatalf("%q: got %+v, %v", footer, rows, err)
		}
		if fault := rows[2].Fault; fault == nil || !strings.Contains(fault.Error(), want) {
			t.Errorf("%q: got %v, want %q", footer, fault, want)
		}
	}
}

func TestFileThatIsCutOffIsRefusedWhole(t *testing.T) {
	const top = "tenant,recipients,evening.enabled\nacme,a@acme.test,\n"
	for _, last := range []string{"glo", "Globex Co", "globex,", "globex,g@glo"} {
		_, _, err := tenantlist.ReadCSV("tenants.csv", []byte(top+last), schedules)
		if want := "tenants.csv:3: the file looks cut off"; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", last, err, want)
		}
	}
	for _, whole := range []string{"globex,g@globex.test\n", "globex,g@globex.test,", "initech\nglobex,g@globex.test"} {
		readCSV(t, top+whole)
	}
}

func FuzzReadCSV(f *testing.F) {
	f.Add("Title\ntenant;share;evening.at\n007;1,5;{9:00}\n")
	f.Add("id\tplan\r\na\t\"x\ny\"\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, _, _ := tenantlist.ReadCSV("f", []byte(text), schedules)
		seen := map[string]bool{"": true}
		for _, row := range rows {
			if row.Fault == nil && seen[row.Name] {
				t.Fatalf("accepted the name %q, which is empty or taken", row.Name)
			}
			seen[row.Name] = true
		}
	})
}
