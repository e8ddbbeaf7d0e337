package forecast

import (
	"net/url"

	"github.com/weir/weir/dispatcher/forecast/outlook"
)

// The plain data of a forecast is in package outlook, which a client can import alone.
type (
	// Options says what to forecast.
	Options = outlook.Options
	// Forecast is what becomes of a range's slots.
	Forecast = outlook.Forecast
	// Lane is the forecast for one lane.
	Lane = outlook.Lane
	// Flood is a lane's largest stretch of work.
	Flood = outlook.Flood
	// Deadline is how one schedule's runs fare against its deadline.
	Deadline = outlook.Deadline
	// Minute is one minute of a lane.
	Minute = outlook.Minute
	// Job is how long a job's tasks were taken to last.
	Job = outlook.Job
	// Basis is where a duration came from.
	Basis = outlook.Basis
)

// Where a job's duration came from.
const (
	Recorded = outlook.Recorded
	Given    = outlook.Given
	Guessed  = outlook.Guessed
)

// ParseOptions is [outlook.ParseOptions].
func ParseOptions(query url.Values) (Options, error) { return outlook.ParseOptions(query) }
