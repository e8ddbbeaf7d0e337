package main

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/dispatchertest/testbrowser"
	"github.com/weir/weir/dispatcher/task"
)

const gap = 200 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func workbook(t *testing.T, rows ...[]any) []byte {
	book := excelize.NewFile()
	for i, row := range rows {
		must(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	file, err := book.WriteToBuffer()
	must(t, err)
	return file.Bytes()
}

func sales(t *testing.T) []byte {
	return workbook(t, []any{"Sales in January"}, nil, []any{"Region", "Sales", "Note"},
		[]any{"North", 1200, "good"}, []any{"<b>South</b>", 750.5}, nil, []any{"NORTH ", 300}, []any{"West", -200}, []any{"Total", 2050.5})
}

// start runs the app with its job paused. The service answers once the gate is closed.
func start(t *testing.T, gate <-chan struct{}) (*dispatcher.Dispatcher, string) {
	standIn := newStandIn(gap, 0)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-gate:
			standIn.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(service.Close)
	d := dispatchertest.Start(t, dispatcher.Options{})
	server := httptest.NewServer(newApp(d, registerChart(d, service.URL, gap)))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	must(t, d.Pause(t.Context(), task.ScopeJob, "chart", task.Terms{}))
	return d, server.URL
}

func TestAUserFollowsARequestInABrowser(t *testing.T) {
	gate := make(chan struct{})
	d, url := start(t, gate)
	path := filepath.Join(t.TempDir(), "sales.xlsx")
	must(t, os.WriteFile(path, sales(t), 0o600))
	p := testbrowser.New(t).Open(t, url, testbrowser.Desktop())
	p.MustEval(`() => { window.neverReloaded = true }`)
	send := func(form, goal string) {
		p.MustElement(form + " [name=goal]").MustSelectAllText().MustInput(goal)
		p.MustElement(form + " button").MustClick()
	}

	p.MustElement(".new [name=sheet]").MustSetFiles(path)
	send(".new", "Compare profit")
	p.MustElementR("article", "Waiting")
	must(t, d.Resume(t.Context(), task.ScopeJob, "chart"))
	p.MustElementR("article", "Running: Asking the analysis service")
	close(gate)
	p.MustElementR("article", "Failed: the goal names no column")

	send("article", "Compare sales by region")
	got := strings.Join(strings.Fields(p.MustElementR("article", "Sales by Region").MustText()), " ")
	if want := "North 1,500 <b>South</b> 750.5 West -200 Made by a local stand-in"; !strings.Contains(got, want) {
		t.Errorf("the card says %q, want %q in it", got, want)
	}
	if widths := p.MustEval(`() => [...document.querySelectorAll(".bar")].map(bar => bar.style.width).join()`).Str(); widths != "100%,50%,13%" {
		t.Errorf("the bars are %s wide", widths)
	}
	if problems := p.Problems(); len(problems) > 0 {
		t.Errorf("the page had problems: %q", problems)
	}

	send(".new", "A third in one minute")
	p.MustElementR(".new output", "only 2 times in 1m; try again in")
	if cards := len(p.MustElements("article")); cards != 1 || !p.MustEval(`() => window.neverReloaded`).Bool() {
		t.Errorf("got %d cards, want 1 with no reload", cards)
	}
	p.Photograph("charts")

	p.Go(url + "/users/bob/")
	p.MustElement(".new [name=sheet]").MustSetFiles(path)
	send(".new", "Chart the note")
	p.MustElementR("article", `Failed: row 4 has "good" under Note`)
}

func post(t *testing.T, url string, sheet []byte) (int, string) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	must(t, form.WriteField("goal", "sales"))
	file, err := form.CreateFormFile("sheet", "sales.xlsx")
	must(t, err)
	_, err = file.Write(sheet)
	must(t, err)
	must(t, form.Close())
	response, err := http.Post(url, form.FormDataContentType(), &body)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(answer)
}

func TestAVIPGoesFirstAndRequestsAreSpaced(t *testing.T) {
	gate := make(chan struct{})
	close(gate)
	d, url := start(t, gate)
	for _, user := range []string{"alice", "bob", "vera"} {
		post(t, url+"/users/"+user+"/charts", sales(t))
	}
	must(t, d.Resume(t.Context(), task.ScopeJob, "chart"))
	var ran []task.Task
	for listed, err := range d.All(t.Context(), task.Query{}) {
		must(t, err)
		ended, err := d.Wait(t.Context(), listed.ID)
		must(t, err)
		ran = append(ran, ended)
	}
	slices.SortFunc(ran, func(a, b task.Task) int { return a.StartedAt.Compare(b.StartedAt) })
	if len(ran) != 3 || ran[0].Tenant != "vera" {
		t.Fatalf("got %+v, want three, with vera's first", ran)
	}
	for i, r := range ran[1:] {
		if apart := r.StartedAt.Sub(ran[i].StartedAt); apart < gap || r.State != task.Succeeded {
			t.Errorf("%s's started %s after the one before, and is %s", r.Tenant, apart, r.State)
		}
	}
	if status, _ := post(t, url+"/users/bob/charts/"+ran[0].ID.String(), sales(t)); status != http.StatusNotFound {
		t.Errorf("bob's edit of vera's request got %d, want 404", status)
	}
}

func TestABadUploadIsRefusedWithItsCause(t *testing.T) {
	_, url := start(t, nil)
	for want, sheet := range map[string][]byte{
		"save it as .xlsx": []byte("Region,Sales\nNorth,1\n"),
		"not empty":        workbook(t),
		"50 columns":       workbook(t, slices.Repeat([]any{1}, maxColumns+1)),
		"2000 rows":        workbook(t, slices.Repeat([][]any{{1}}, maxRows+1)...),
		"2 MiB":            make([]byte, maxUpload),
	} {
		if status, answer := post(t, url+"/users/alice/charts", sheet); status/100 != 4 || !strings.Contains(answer, want) {
			t.Errorf("got %d %q, want a refusal with %q", status, answer, want)
		}
	}
}

func TestTheStandInFindsItsColumnsInAnyOrder(t *testing.T) {
	rows, err := readSheet(bytes.NewReader(workbook(t, []any{"Year", "Sales", "Region"}, []any{2026, 5, "North"}, []any{2027, 7, "North"})))
	must(t, err)
	for goal, want := range map[string]string{"sales by region": "[{North 12}]", "Sales by year": "[{2026 5} {2027 7}]"} {
		if c, err := addUp(request{goal, rows}); err != nil || fmt.Sprint(c.Bars) != want {
			t.Errorf("%s: got %v and %v, want %s", goal, c.Bars, err, want)
		}
	}
}
