package attempt

import (
	"encoding/json"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/jobs/template"
)

// Of returns the Input of a run.
func Of(run *dispatcher.Run[json.RawMessage]) Input {
	in := Input{Vars: template.VarsOf(run.Execution), Attempt: run.Attempt, Payload: run.Payload, Log: run.Log}
	if len(run.After) > 0 {
		in.Predecessors = run.Predecessors
	}
	return in
}
