package settings_test

import (
	"database/sql"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/config"
	"github.com/weir/weir/config/service"
	"github.com/weir/weir/dispatcher/task"
	"github.com/weir/weir/jobs/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASavedSettingSchedulesThatTenantsReport(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(".")))
	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db")+"?_pragma=busy_timeout(10000)")
	must(t, err)
	defer db.Close()
	schema, err := os.ReadFile("app.sql")
	must(t, err)
	_, err = db.Exec(string(schema))
	must(t, err)

	c, err := config.Load(filepath.Join(dir, "weir.yaml"))
	must(t, err)
	s, err := service.New(c, service.Options{})
	must(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- s.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	d := s.Dispatcher()
	schedules, err := d.Schedules(t.Context())
	if must(t, err); schedules[0].Tenants != 2 {
		t.Fatalf("got %+v, want the two enabled tenants", schedules)
	}

	slot := time.Now().UTC().Add(time.Hour).Truncate(time.Minute)
	_, err = db.Exec(`update report_settings set timezone = 'UTC', report_time = ?, report_days = 'mon-sun' where account = 'acme'`, slot.Format("15:04"))
	must(t, err)
	timeout := time.After(30 * time.Second)
	for tick := time.Tick(20 * time.Millisecond); !slices.ContainsFunc(schedules[0].Next, slot.Equal); {
		select {
		case <-tick:
			schedules, err = d.Schedules(t.Context())
			must(t, err)
		case <-timeout:
			t.Fatalf("the next slots are %v, want %s among them", schedules[0].Next, slot)
		}
	}

	made, err := d.RunSchedule(t.Context(), "evening", task.Trigger{Tenant: "acme"})
	must(t, err)
	ended, err := d.Wait(t.Context(), made.Tasks[0].ID)
	must(t, err)
	var result report.Result
	must(t, json.Unmarshal(ended.Result, &result))
	file, err := s.Files().Open(t.Context(), result.File)
	must(t, err)
	defer file.Close()
	text, err := io.ReadAll(file)
	if must(t, err); !strings.HasSuffix(string(text), "product,total\r\nanvil,200\r\nrope,15\r\n") {
		t.Errorf("the report is %q", text)
	}
}
