package report

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/source"
)

// values has the common types and awkward values. Each format must give back
// text, unless it has an entry of its own. In xlsx, # marks a cell that is no text.
var values = []struct{ sql, text, csv, json, xlsx string }{
	{sql: "-5::smallint", text: "-5", json: "-5", xlsx: "#-5"},
	{sql: "123456789012345", text: "123456789012345", json: "123456789012345", xlsx: "#123456789012345"},
	{sql: "9007199254740993", text: "9007199254740993", json: "9007199254740993"},
	{sql: "9007199254741000", text: "9007199254741000", json: "9007199254741000"},
	{sql: "12.50::numeric(9, 2)", text: "12.50", json: "12.50", xlsx: "#12.50"},
	{sql: "12345678901234.56", text: "12345678901234.56", json: "12345678901234.56"},
	{sql: "0.1234567890123456789012", text: "0.1234567890123456789012", json: "0.1234567890123456789012"},
	{sql: "0.1::float8 + 0.2", text: "0.30000000000000004", json: "0.30000000000000004", xlsx: "#0.3"},
	{sql: "1.5::real", text: "1.5", json: "1.5", xlsx: "#1.5"},
	{sql: "'NaN'::numeric", text: "NaN"},
	{sql: "'-Infinity'::float8", text: "-Infinity"},
	{sql: "null::int", json: "null"},
	{sql: "''"},
	{sql: "false", text: "false", json: "false", xlsx: "#FALSE"},
	{sql: "date '2027-01-25'", text: "2027-01-25", xlsx: "#2027-01-25"},
	{sql: "date '1899-01-01'", text: "1899-01-01"},
	{sql: "'infinity'::timestamptz", text: "infinity"},
	{sql: "timestamp '2027-01-25 23:59:59.25'", text: "2027-01-25 23:59:59.25", json: `"2027-01-25T23:59:59.25"`, xlsx: "#2027-01-25 23:59:59"},
	{sql: "timestamp '2027-01-31 23:59:59.999999'", text: "2027-01-31 23:59:59.999999", json: `"2027-01-31T23:59:59.999999"`, xlsx: "#2027-01-31 23:59:59"},
	{sql: "timestamptz '2027-01-26 01:00Z'", text: "2027-01-25 20:00:00-05", json: `"2027-01-25T20:00:00-05:00"`, xlsx: "#2027-01-25 20:00:00"},
	{sql: "time '17:00'", text: "17:00:00"},
	{sql: "interval '1 day 2 hours'", text: "1 day 02:00:00"},
	{sql: "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", text: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	{sql: `'\x00ff'::bytea`, text: `\x00ff`},
	{sql: `'{"n": 9007199254740993}'::jsonb`, text: `{"n": 9007199254740993}`, json: `{"n": 9007199254740993}`},
	{sql: "array['a b', null]", text: `{"a b",NULL}`},
	{sql: "inet '192.0.2.1'", text: "192.0.2.1"},
	{sql: "'007'", text: "007"},
	{sql: "' café 订单 😀 '", text: " café 订单 😀 "},
	{sql: `E'a,"b"\nc;\td'`, text: "a,\"b\"\nc;\td"},
	{sql: `E'bell\007 _x0041_ _x005F_x0041_'`, text: "bell\a _x0041_ _x005F_x0041_", xlsx: "bell\uFFFD _x0041_ _x005F_x0041_"},
	{sql: "'</td><script>&amp;'", text: "</td><script>&amp;"},
	{sql: "'=1+1'", text: "=1+1", csv: "'=1+1"},
	{sql: "'-5'", text: "-5", csv: "'-5"},
	{sql: "' ＠SUM(1,2)'", text: " ＠SUM(1,2)", csv: "' ＠SUM(1,2)"},
}

func makeValues(t *testing.T, format string) string {
	var columns []string
	for i, v := range values {
		columns = append(columns, fmt.Sprintf(`%s as "<c%d>"`, v.sql, i))
	}
	_, text := newFixture(t, Options{Query: "select " + strings.Join(columns, ", "), Format: format}).make()
	return text
}

func wantValue(t *testing.T, i int, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s came back as %q, want %q", values[i].sql, got, want)
	}
}

func TestCSVReadsBackEqual(t *testing.T) {
	text, hasBOM := strings.CutPrefix(makeValues(t, "csv"), "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	must(t, err)
	for i, v := range values {
		wantValue(t, i, rows[1][i], cmp.Or(v.csv, v.text))
	}
	if !hasBOM {
		t.Error("there is no byte-order mark")
	}
}

func TestCSVTellsNullFromEmptyAndGuardsItsHeader(t *testing.T) {
	for query, want := range map[string]string{
		`select null as "=a", '' as b, 'x;=1' as c`: "'=a,b,c\r\n,\"\",\"x;=1\"\r\n",
		`select null as a`:                          "a\r\n\"\"\r\n",
	} {
		if _, got := newFixture(t, Options{Query: query, BOM: new(false)}).make(); got != want {
			t.Errorf("%s gives %q, want %q", query, got, want)
		}
	}
}

func TestJSONReadsBackEqual(t *testing.T) {
	var rows []map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(makeValues(t, "json")), &rows))
	for i, v := range values {
		raw := rows[0][fmt.Sprintf("<c%d>", i)]
		got := string(raw)
		if v.json == "" {
			must(t, json.Unmarshal(raw, &got))
		}
		wantValue(t, i, got, cmp.Or(v.json, v.text))
	}
}

func TestHTMLReadsBackEqual(t *testing.T) {
	page := makeValues(t, "html")
	cells := regexp.MustCompile(`<td[^>]*>([^<]*)</td>`).FindAllStringSubmatch(page, -1)
	if len(cells) != len(values) || strings.Contains(page, "<c0>") || strings.Contains(page, "<script") {
		t.Fatalf("text became markup: %s", page)
	}
	for i, v := range values {
		wantValue(t, i, html.UnescapeString(cells[i][1]), v.text)
	}
}

func openWorkbook(t *testing.T, text string) *excelize.File {
	book, err := excelize.OpenReader(strings.NewReader(text))
	must(t, err)
	t.Cleanup(func() { book.Close() })
	return book
}

func TestXLSXReadsBackEqual(t *testing.T) {
	book := openWorkbook(t, makeValues(t, "xlsx"))
	for i, v := range values {
		name, _ := excelize.CoordinatesToCellName(i+1, 2)
		got, err := book.GetCellValue("Report", name)
		must(t, err)
		if kind, _ := book.GetCellType("Report", name); kind != excelize.CellTypeInlineString && got != "" {
			got = "#" + got
		}
		wantValue(t, i, got, cmp.Or(v.xlsx, v.text))
	}
}

var sheets = []Sheet{
	{Name: "Tom's days", Query: "select date '2027-01-01' + n as day, (n * 12.5)::numeric(9, 2) as total from generate_series(1, 3) n"},
	{Name: "订单", Query: "select n, repeat('宽', 10) as note from generate_series(1, 1500) n"},
	{Name: "Sheet1", Query: "select 1 as n where false"},
}

func TestWorkbookHasItsSheetsFrozenFittedAndCharted(t *testing.T) {
	charted := slices.Clone(sheets)
	charted[0].Chart, charted[2].Chart = &Chart{Type: "Line"}, &Chart{}
	result, text := newFixture(t, Options{Sheets: charted, Format: "xlsx"}).make()
	book := openWorkbook(t, text)
	if got := book.GetSheetList(); !slices.Equal(got, []string{"Tom's days", "订单", "Sheet1"}) || result.Rows != 1503 {
		t.Errorf("sheets %q with %d rows", got, result.Rows)
	}
	rows, _ := book.GetRows("订单")
	panes, _ := book.GetPanes("订单")
	width, _ := book.GetColWidth("订单", "B")
	if len(rows) != 1501 || rows[1001][0] != "1001" || !panes.Freeze || panes.YSplit != 1 || width != 22 {
		t.Errorf("%d rows, panes %+v, width %v", len(rows), panes, width)
	}
	part := func(name string) string {
		content, _ := book.Pkg.Load(name)
		return html.UnescapeString(fmt.Sprintf("%s", content))
	}
	if chart := part("xl/charts/chart1.xml"); !strings.Contains(chart, "'Tom''s days'!$B$2:$B$4") || !strings.Contains(chart, "lineChart") || !strings.Contains(chart, "yyyy-mm-dd") {
		t.Errorf("the chart is %s", chart)
	}
	if !strings.Contains(part("xl/worksheets/sheet1.xml"), "<drawing") {
		t.Error("the chart is on no sheet")
	}
}

func TestJSONHasAnArrayForEachSheet(t *testing.T) {
	_, text := newFixture(t, Options{Sheets: sheets, Format: "json"}).make()
	var got map[string][]json.RawMessage
	must(t, json.Unmarshal([]byte(text), &got))
	if len(got) != 3 || len(got["Tom's days"]) != 3 || len(got["订单"]) != 1500 {
		t.Errorf("got %.200s", text)
	}
}

func TestSheetRefusesTheRowThatItsHeaderLeavesNoRoomFor(t *testing.T) {
	e := newXLSX(document{out: bufio.NewWriter(io.Discard), tempDir: t.TempDir()}).(*xlsxEncoder)
	defer e.Close()
	must(t, e.startSheet(Sheet{Name: "A"}, []string{"n"}))
	must(t, e.openStream())
	e.sheet.rows = 1_048_574
	row := []source.Cell{{Kind: source.Number, Text: []byte("1")}}
	must(t, e.row(row))
	if err := e.row(row); task.ClassOf(err) != task.ClassPermanent || !strings.Contains(err.Error(), "1,048,575 rows") {
		t.Errorf("got %v", err)
	}
}
