package demo

import (
	"bytes"
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	_ "modernc.org/sqlite" // the sample database

	"github.com/weir/weir/dispatcher/task"
)

// The bounds of Options.Tenants. Fewer would not fill the lane, and more would not end in time.
const (
	MinTenants = 60
	MaxTenants = 400
)

// class is the tenants who get one kind of report.
type class struct {
	Job, Lane, Format string
	Priority          task.Priority
	Tenants           []string
}

// sample is the made-up business, and what weir.yaml is written from.
type sample struct {
	dir     string
	tenants []string

	Classes                                     []class
	Capacity, CoreCapacity, MaxDepth, MaxExport int
	Jitter                                      time.Duration
	Listen, Chat                                string
	// Slot is when the schedules first fire. While it is zero there are none.
	Slot time.Time
}

func newSample(dir string, size int) *sample {
	heads := strings.Fields("alder birch cedar delta ember fjord grove harbor iris juniper kite larch maple nova oak pine quartz ridge slate tide umber vale willow yarrow zephyr")
	tails := strings.Fields("books bikes cafe dental farms foods games gear goods homes labs media music paper pets print shoes tea tools toys")
	s := &sample{dir: dir, Capacity: 8, CoreCapacity: 4, MaxDepth: size * 2 / 3, MaxExport: 30,
		Jitter: time.Duration(size) * 10 * time.Millisecond}
	for _, i := range rand.Perm(len(heads) * len(tails))[:size] {
		s.tenants = append(s.tenants, heads[i%len(heads)]+"-"+tails[i/len(heads)])
	}
	s.Classes = []class{
		{"billing", task.CoreLane, "json", task.High, s.tenants[:4]},
		{"sales-premium", task.DefaultLane, "xlsx", task.High, s.tenants[:size/10]},
		{"sales-standard", task.DefaultLane, "html", task.Medium, s.tenants[size/10 : size*4/10]},
		{"sales-free", task.DefaultLane, "csv", task.Low, s.tenants[size*4/10:]},
	}
	return s
}

// reports counts those of one slot.
func (s *sample) reports() (n int) {
	for _, c := range s.Classes {
		n += len(c.Tenants)
	}
	return n
}

// newFolder makes a folder for this run alone, so that no run has to delete anything.
func newFolder(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	for n := 1; ; n++ {
		dir := filepath.Join(parent, fmt.Sprintf("run-%d", n))
		switch err := os.Mkdir(dir, 0o777); {
		case err == nil:
			return dir, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o666)
		case !errors.Is(err, fs.ErrExist):
			return "", err
		}
	}
}

//go:embed weir.yaml.tmpl
var configTemplate string

func (s *sample) configPath() string { return filepath.Join(s.dir, "weir.yaml") }

func (s *sample) writeConfig() error {
	var text bytes.Buffer
	t := template.Must(template.New("weir.yaml").Funcs(template.FuncMap{"join": strings.Join}).Parse(configTemplate))
	if err := t.Execute(&text, s); err != nil {
		return err
	}
	return os.WriteFile(s.configPath(), text.Bytes(), 0o666)
}

func (s *sample) writeTenants() error {
	zones := []string{"Europe/Berlin", "America/New_York", "Asia/Shanghai"}
	text := []byte("tenant,timezone\n")
	for i, name := range s.tenants {
		text = fmt.Appendf(text, "%s,%s\n", name, zones[i%len(zones)])
	}
	return os.WriteFile(filepath.Join(s.dir, "tenants.csv"), text, 0o666)
}

// writeOrders gives each tenant from 60 to 119 orders in the last three days, and counts them.
func (s *sample) writeOrders(ctx context.Context) (orders int, err error) {
	db, err := sql.Open("sqlite", filepath.Join(s.dir, "orders.db"))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	const script = `
		create table orders (id integer primary key, tenant_id text, placed_at text, product text, cents integer);
		with recursive
			tenants(name, size) as materialized (select value, 60 + abs(random() % 60) from json_each(?)),
			numbers(n) as (select 0 union all select n + 1 from numbers where n < 119)
		insert into orders (tenant_id, placed_at, product, cents)
		select name, datetime('now', -abs(random() % 259200) || ' seconds'),
			'["Notebook", "Lamp", "Backpack", "Kettle", "Headphones", "Gift card"]' ->> abs(random() % 6),
			499 + abs(random() % 20000)
		from tenants join numbers on n < size;
		create index orders_by_tenant on orders (tenant_id)`
	if _, err := db.ExecContext(ctx, script, `["`+strings.Join(s.tenants, `","`)+`"]`); err != nil {
		return 0, fmt.Errorf("make the sample database: %w", err)
	}
	err = db.QueryRowContext(ctx, "select count(*) from orders").Scan(&orders)
	return orders, err
}
