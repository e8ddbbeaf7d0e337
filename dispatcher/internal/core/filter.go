package core

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/weir/weir/dispatcher/task"
)

// Matcher is a Filter made quick to apply to many tasks.
type Matcher struct {
	filter  task.Filter
	states  uint16
	ids     map[task.ID]bool
	tenants map[string]bool
	text    string
	// idText is text as it would stand in an id, or nil if it could not.
	idText []byte
	// occasion and onDate remember the last answer for SlotDate, since a slot's tasks come together.
	occasion Occasion
	onDate   bool
}

// NewMatcher checks a filter.
func NewMatcher(f task.Filter) (*Matcher, *task.Error) {
	m := &Matcher{filter: f, text: strings.ToLower(strings.TrimSpace(f.Text)), ids: setOf(f.IDs), tenants: setOf(f.Tenants)}
	if _, err := time.Parse(time.DateOnly, f.SlotDate); f.SlotDate != "" && err != nil {
		return nil, task.Errorf(task.ErrInvalid, "slot_date %.40q is not a day written like 2027-01-25", f.SlotDate)
	}
	if f.Reason != "" && !slices.Contains(reasons, f.Reason) {
		return nil, task.Errorf(task.ErrInvalid, "%.40q is not a reason; use one of %v", f.Reason, reasons)
	}
	for _, state := range f.States {
		if state != 0 {
			m.states |= 1 << state
		}
	}
	if upper := strings.ToUpper(m.text); len(upper) <= ulid.EncodedSize && strings.Trim(upper, ulid.Encoding) == "" {
		m.idText = []byte(upper)
	}
	return m, nil
}

func setOf[T comparable](items []T) map[T]bool {
	var set map[T]bool
	for _, item := range items {
		put(&set, item, true)
	}
	return set
}

// Match applies all of the filter but its Reason, which only the core can tell.
func (m *Matcher) Match(r *Record) bool {
	f := &m.filter
	switch {
	case m.states != 0 && m.states&(1<<r.State) == 0,
		f.Job != "" && f.Job != r.Job,
		f.Lane != "" && f.Lane != r.Lane,
		f.Schedule != "" && f.Schedule != r.Schedule,
		f.Priority != 0 && f.Priority != r.Priority,
		len(f.Tenants) == 1 && f.Tenants[0] != r.Tenant,
		len(f.Tenants) > 1 && !m.tenants[r.Tenant],
		m.ids != nil && !m.ids[r.ID],
		!f.Parent.IsZero() && f.Parent != r.Parent,
		!f.Since.IsZero() && time.Unix(0, r.CreatedAt).Before(f.Since),
		!f.Until.IsZero() && !time.Unix(0, r.CreatedAt).Before(f.Until),
		!f.EndedSince.IsZero() && (r.FinishedAt == 0 || time.Unix(0, r.FinishedAt).Before(f.EndedSince)),
		f.SlotDate != "" && !m.matchDate(r.Occasion):
		return false
	}
	return m.text == "" || m.matchText(r)
}

// MatchesAll reports whether the filter asks for nothing, once blanks are left out.
func (m *Matcher) MatchesAll() bool {
	f := &m.filter
	return m.states == 0 && len(f.IDs)+len(f.Tenants) == 0 && f.Job+f.Lane+f.Schedule+f.SlotDate+m.text == "" &&
		f.Priority == 0 && f.Reason == "" && f.Parent.IsZero() && f.Since.IsZero() && f.Until.IsZero() && f.EndedSince.IsZero()
}

func (m *Matcher) matchDate(o *Occasion) bool {
	if o.Slot != m.occasion.Slot || o.Zone != m.occasion.Zone {
		m.occasion = *o
		m.onDate = o.Slot != 0 && Time(o.Slot).In(o.Location()).Format(time.DateOnly) == m.filter.SlotDate
	}
	return m.onDate
}

func (m *Matcher) matchText(r *Record) bool {
	for _, field := range [...]string{r.Job, r.Tenant, r.Step, r.UniqueKey, r.IdempotencyKey, r.Error} {
		if len(field) >= len(m.text) && strings.Contains(strings.ToLower(field), m.text) {
			return true
		}
	}
	var id [ulid.EncodedSize]byte
	return m.idText != nil && ulid.ULID(r.ID).MarshalTextTo(id[:]) == nil && bytes.Contains(id[:], m.idText)
}
