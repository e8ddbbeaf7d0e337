package forecast

import (
	"net/url"

	"github.com/weir/weir/dispatcher/forecast/outlook"
)

// These are described in package [outlook].
type (
	Options  = outlook.Options
	Forecast = outlook.Forecast
	Lane     = outlook.Lane
	Flood    = outlook.Flood
	Deadline = outlook.Deadline
	Minute   = outlook.Minute
	Job      = outlook.Job
	Basis    = outlook.Basis
)

// Where a job's duration came from.
const (
	Recorded = outlook.Recorded
	Given    = outlook.Given
	Guessed  = outlook.Guessed
)

// ParseOptions is [outlook.ParseOptions].
func ParseOptions(query url.Values) (Options, error) { return outlook.ParseOptions(query) }
