package outlook

import (
	"time"

	"github.com/weir/weir/dispatcher/task"
)

// Forecast is what becomes of the slots from From up to To. Their tasks are
// followed to their ends, even past To. Times are in the settings' zone.
type Forecast struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Lanes has every lane, core first.
	Lanes []Lane `json:"lanes"`
	// Jobs says how long each job that ran was taken to last.
	Jobs []Job `json:"jobs"`
	// Incomplete has a sentence for each thing that the forecast had to guess or leave out.
	Incomplete []string `json:"incomplete"`
}

// Lane is the forecast for one lane.
type Lane struct {
	Name     string `json:"name"`
	Capacity int    `json:"capacity"`
	// MaxCapacity is what it may grow to; zero if it does not grow.
	MaxCapacity int `json:"max_capacity,omitempty"`
	MaxDepth    int `json:"max_depth"`
	// Tasks counts all of its tasks. Of them, Rejected find it full, Skipped are
	// dropped by overlap or expiry, and Unfinished still wait when the forecast stops.
	Tasks      int `json:"tasks"`
	Rejected   int `json:"rejected"`
	Skipped    int `json:"skipped"`
	Unfinished int `json:"unfinished"`

	PeakDepth int       `json:"peak_depth"`
	PeakAt    time.Time `json:"peak_at,omitzero"`
	// Pressure is the highest that the lane reaches. Above normal, a depth alert would go out.
	Pressure task.Pressure `json:"pressure"`
	Flood    Flood         `json:"flood,omitzero"`

	// Deadlines has each schedule with a deadline and a run in this lane.
	Deadlines []Deadline `json:"deadlines"`
	// LeastCapacity is the smallest fixed capacity that meets all of Deadlines. It
	// is zero if there are none, if it was not found, or if Unmeetable.
	LeastCapacity int `json:"least_capacity,omitempty"`
	// Unmeetable says that something other than capacity makes runs late: jitter,
	// a limit, a pause, or their own length.
	Unmeetable bool `json:"unmeetable,omitempty"`

	// Minutes is in order, and leaves out those in which the lane is empty.
	Minutes []Minute `json:"minutes"`
}

// Missed counts the lane's runs that miss their deadline.
func (l *Lane) Missed() int {
	n := 0
	for _, d := range l.Deadlines {
		n += d.Missed
	}
	return n
}

// Flood is a lane's largest stretch of work: slots that each come before the tasks of those before have all started.
type Flood struct {
	Start time.Time `json:"start"`
	// End is when the last of its Tasks ends.
	End   time.Time `json:"end"`
	Tasks int       `json:"tasks"`
}

// Deadline is how one schedule's runs fare against its deadline.
type Deadline struct {
	Schedule string        `json:"schedule"`
	Deadline task.Duration `json:"deadline"`
	Runs     int           `json:"runs"`
	// Missed counts those that end late, or never run.
	Missed int `json:"missed"`
	// FirstMiss is the earliest slot with such a run.
	FirstMiss time.Time `json:"first_miss,omitzero"`
	// Longest is the most time from a slot to the end of one of its runs.
	Longest task.Duration `json:"longest"`
}

// Minute is one minute of a lane.
type Minute struct {
	Time time.Time `json:"time"`
	// Due counts the tasks that come due, after their jitter.
	Due int `json:"due"`
	// Demand is the capacity that would do those tasks' work within the minute.
	Demand float64 `json:"demand"`
	// InUse is the mean weight that runs.
	InUse float64 `json:"in_use"`
	// Depth is the most tasks waiting, as read at the minute's start and after each slot.
	Depth int `json:"depth"`
}

// Job is how long a job's tasks were taken to last.
type Job struct {
	Name  string `json:"name"`
	Basis Basis  `json:"basis"`
	// Duration is that of a tenant with no record of its own.
	Duration task.Duration `json:"duration"`
	// Samples counts the recorded runs, and Tenants those that they belong to.
	Samples int `json:"samples,omitempty"`
	Tenants int `json:"tenants,omitempty"`
}

// Basis is where a duration came from.
type Basis string

// The bases.
const (
	Recorded Basis = "recorded"
	Given    Basis = "given"
	Guessed  Basis = "guessed" // with neither, one second; the forecast is then Incomplete
)
