package tenantlist

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/weir/weir/config/internal/problem"
	"github.com/weir/weir/config/internal/strict"
	"github.com/weir/weir/config/internal/table"
	"github.com/weir/weir/config/tenants"
	"github.com/weir/weir/dispatcher/task"
)

const needsName = `one column must be called "tenant" or "id"`

// setter puts a cell that is not empty into a tenant.
type setter func(t *tenants.Tenant, cell string) error

// settings are the columns with a meaning of their own, by table.Key.
var settings = map[string]setter{
	"timezone": func(t *tenants.Tenant, cell string) error { t.Timezone = cell; return nil },
	"calendar": func(t *tenants.Tenant, cell string) error { t.Calendar = cell; return nil },
	"schema":   func(t *tenants.Tenant, cell string) error { t.Schema = cell; return nil },
	"source":   func(t *tenants.Tenant, cell string) error { t.Source = tenants.Source(cell); return nil },
	"share":    func(t *tenants.Tenant, cell string) (err error) { t.Share, err = positive(cell); return err },
	"maxrunning": func(t *tenants.Tenant, cell string) error {
		if thousands.MatchString(width.Narrow.String(cell)) {
			return fmt.Errorf("%.40q may have a thousands separator; write only the digits of a whole number", cell)
		}
		n, err := positive(cell)
		if t.MaxRunning = int(min(n, task.MaxCapacity)); err == nil && float64(t.MaxRunning) != n {
			return fmt.Errorf("%.40q is not a whole number up to %d", cell, task.MaxCapacity)
		}
		return err
	},
}

// overridable is what may follow a schedule's name and a dot.
var overridable = []string{"at", "days", "cron", "enabled"}

// header says what each column sets.
type header struct {
	titles  []string
	name    int
	setters []setter // nil for the name, and for a column with no title
}

func nameColumn(titles []string) int {
	for _, key := range []string{"tenant", "id"} {
		if i := slices.IndexFunc(titles, func(title string) bool { return table.Key(title) == key }); i >= 0 {
			return i
		}
	}
	return -1
}

func readHeader(titles, schedules []string) (*header, []error) {
	h := &header{titles: titles, name: nameColumn(titles), setters: make([]setter, len(titles))}
	var faults []error
	seen := map[string]bool{}
	for i, title := range titles {
		key := table.Key(title)
		var err error
		switch {
		case key == "" || i == h.name:
		case seen[key]:
			err = errors.New("is there twice")
		case settings[key] != nil:
			h.setters[i] = settings[key]
		case strings.Contains(key, "."):
			h.setters[i], err = overrider(title, schedules)
		default:
			h.setters[i] = param(strings.ToLower(strings.Join(strings.Fields(title), "_")))
		}
		if seen[key] = true; err != nil {
			faults = append(faults, fmt.Errorf("column %.80q: %w", title, err))
		}
	}
	return h, faults
}

// startsAnother reports whether a row is the header of a second export, joined to
// the first. One title is not enough to tell, since id may be a tenant's name.
func (h *header) startsAnother(cells []string) bool {
	name := h.titles[h.name]
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, name) }) {
		return false
	}
	if len(cells) == 1 {
		return len(h.titles) == 1 && table.Key(name) == "tenant"
	}
	known := 0
	for _, cell := range cells {
		if key := table.Key(cell); key != "" && (settings[key] != nil || slices.ContainsFunc(h.titles, func(title string) bool { return table.Key(title) == key })) {
			known++
		}
	}
	return known == len(cells) || known > 1 && nameColumn(cells) == h.name
}

// read returns the tenant of a row, and the row's first fault.
func (h *header) read(cells []string) (tenants.Tenant, error) {
	var t tenants.Tenant
	var fault error
	for i, cell := range cells {
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case i == h.name:
			t.Name = cell
		case i >= len(h.setters) || h.setters[i] == nil:
			fault = cmp.Or(fault, fmt.Errorf("column %d has a value and no header; put quotes around a cell that holds a comma", i+1))
		case cell == "NULL" || cell == `\N`: // as database tools export it
		default:
			if err := h.setters[i](&t, cell); err != nil {
				fault = cmp.Or(fault, fmt.Errorf("%s: %w", h.titles[i], err))
			}
		}
	}
	if t.Name == "" {
		fault = fmt.Errorf("the %s cell is empty", h.titles[h.name])
	}
	return t, fault
}

func param(name string) setter {
	return func(t *tenants.Tenant, cell string) error {
		if t.Params == nil {
			t.Params = map[string]string{}
		}
		t.Params[name] = cell
		return nil
	}
}

// overrider returns the setter of a column such as evening.at.
func overrider(title string, schedules []string) (setter, error) {
	name, key, _ := strings.CutLast(title, ".")
	name, key = strings.TrimSpace(name), table.Key(key)
	if !slices.Contains(overridable, key) {
		return nil, errors.New(problem.Unknown("setting", key, overridable))
	}
	if !slices.Contains(schedules, name) {
		alike := slices.DeleteFunc(slices.Clone(schedules), func(s string) bool { return table.Key(s) != table.Key(name) })
		if len(alike) != 1 {
			return nil, errors.New(problem.Unknown("schedule", name, schedules))
		}
		name = alike[0]
	}
	return func(t *tenants.Tenant, cell string) (err error) {
		override := t.Schedules[name]
		switch key {
		case "at":
			override.At = splitList(cell)
		case "days":
			override.Days = splitList(cell)
		case "cron":
			override.Cron = cell
		case "enabled":
			override.Enabled = new(false)
			*override.Enabled, err = strict.ParseBool(cell)
		}
		if t.Schedules == nil {
			t.Schedules = map[string]tenants.Override{}
		}
		t.Schedules[name] = override
		return err
	}, nil
}

// splitList reads a list of times or days that is comma-separated, JSON or text[].
// No item of those holds a comma, a quote or a bracket.
func splitList(cell string) []string {
	var items []string
	for item := range strings.SplitSeq(cell, ",") {
		if item = strings.Trim(item, `[]{}"' `); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// decimalComma matches 1,5 and not 1,500, which could be a thousand and a half.
var decimalComma = regexp.MustCompile(`^\d+,\d\d?$`)

// thousands matches 2.000, which is two in one country and two thousand in the next.
var thousands = regexp.MustCompile(`^\d{1,3}([.,'\p{Zs}]\d{3})+$`)

func positive(cell string) (float64, error) {
	if cell = width.Narrow.String(cell); decimalComma.MatchString(cell) {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	n, err := strict.ParseNumber(cell)
	if err == nil && n == 0 {
		err = errors.New("must be above 0; leave the cell empty for the default")
	}
	return n, err
}
