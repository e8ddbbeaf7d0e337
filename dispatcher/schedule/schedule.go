package schedule

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/dispatcher/schedule/cron"
)

// Schedule says when a job runs, and for whom.
type Schedule struct {
	Name, Job string
	// AllTenants runs the job for every tenant; Tenants, for those named, who
	// need not be declared. With neither, a slot is one task with no tenant.
	AllTenants bool
	Tenants    []string
	When
	// Timezone is an IANA name. Empty takes the tenant's, else the Input's.
	Timezone string
	// Jitter bounds each tenant's delay after a slot. Nil is five minutes, or
	// a tenth of the gap to the next slot if that is less.
	Jitter  *time.Duration
	Period  PeriodKind
	CatchUp CatchUp
	Overlap Overlap
	// RejectWhenFull rejects a task that finds its lane full, where it would
	// otherwise be accepted as overflow.
	RejectWhenFull bool
	// Deadline is how long after its slot a run should have ended. Zero is none.
	Deadline time.Duration
	// Calendar names one of the Input's. Empty takes the tenant's, if the
	// schedule names an hour or a day or sets OnHoliday.
	Calendar  string
	OnHoliday OnHoliday
	// StartAt and EndAt bound the slots, both inclusive. Zero is no bound.
	StartAt, EndAt time.Time
	Payload        json.RawMessage
}

// When is the rule for a schedule's slots. Exactly one of At, Cron, Every and
// FixedDelay is set.
type When struct {
	// At lists times of day, as ParseClock reads them.
	At []string
	// Days limits At or Every to weekdays ("mon-fri") or days of the month
	// ("1", "10-15", "last"). Empty is every day.
	Days []string
	Cron string
	// Dialect is inferred from Cron when empty.
	Dialect cron.Dialect
	// Every fires on its multiples since the Unix epoch. It is a second or more.
	Every time.Duration
	// Window, such as "09:00-17:00", makes Every count from each day's opening
	// up to and including its close.
	Window string
	// FixedDelay starts each run this long after the last one ended.
	FixedDelay time.Duration
}

// Override is one tenant's change to a schedule. What it leaves empty is
// inherited where it still applies: At alone keeps the schedule's days.
type Override struct {
	When
	Disabled bool
}

// Tenant is what schedules need to know of a tenant.
type Tenant struct {
	Name, Timezone, Calendar string
	// Overrides is keyed by schedule name.
	Overrides map[string]Override
}

// PeriodKind says which span of time a task covers. Empty is SinceLast.
type PeriodKind string

// The kinds of period. All but SinceLast follow the calendar in the tenant's
// zone, with weeks that start on Monday.
const (
	SinceLast     PeriodKind = "since_last"
	PreviousDay   PeriodKind = "previous_day"
	PreviousWeek  PeriodKind = "previous_week"
	PreviousMonth PeriodKind = "previous_month"
	DayToDate     PeriodKind = "day_to_date"
	MonthToDate   PeriodKind = "month_to_date"
)

// IsCalendar reports whether the period follows the calendar, not the last run.
func (k PeriodKind) IsCalendar() bool { return k != "" && k != SinceLast }

// CatchUp says what becomes of missed slots. Empty is CatchUpOnce, or
// CatchUpAll with a calendar period.
type CatchUp string

// The ways to catch up.
const (
	CatchUpOnce CatchUp = "once" // one task covers them all
	CatchUpAll  CatchUp = "all"  // one task each
	CatchUpSkip CatchUp = "skip" // no task
)

// Overlap says what a slot does while the run before has not ended. Empty is
// OverlapQueue.
type Overlap string

// The ways to overlap.
const (
	OverlapQueue   Overlap = "queue"   // wait for it
	OverlapSkip    Overlap = "skip"    // do not run
	OverlapReplace Overlap = "replace" // cancel it
	OverlapAllow   Overlap = "allow"   // run beside it
)

// OnHoliday says what becomes of a slot on a holiday. Empty is HolidaySkip, or
// HolidayNext where the period is a whole day, week or month, which no other slot reports.
type OnHoliday string

// The ways to treat a holiday.
const (
	HolidaySkip     OnHoliday = "skip"     // drop the slot
	HolidayNext     OnHoliday = "next"     // move it to the next working day
	HolidayPrevious OnHoliday = "previous" // move it to the working day before
)

// parseChoice reads one of choices in any case. "" stays "".
func parseChoice[T ~string](text T, choices ...T) (T, error) {
	choice := T(strings.ToLower(strings.TrimSpace(string(text))))
	if choice == "" || slices.Contains(choices, choice) {
		return choice, nil
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return "", fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
}
