package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/dispatcher/task"
)

// WorkflowStep is one named step of a workflow.
type WorkflowStep struct {
	Name, Job string
	// After names the steps that must succeed first. This one can read their results.
	After []string
	// Payload is the workflow's own if empty.
	Payload json.RawMessage
}

// maxSteps bounds a workflow.
const maxSteps = 1000

// Workflow returns a handler that runs steps as its children. It fails if any
// step does not succeed; retrying it, or that step, goes on from there. Its result
// maps the steps that nothing comes after to their results. A cycle is refused.
func Workflow(steps []WorkflowStep) (Handler, error) {
	ordered, last, err := orderSteps(steps)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, run *Run[json.RawMessage]) error {
		if run.Children.Total > 0 {
			return concludeWorkflow(ctx, run.Execution, last)
		}
		ids := map[string]ID{}
		for _, step := range ordered {
			var after []ID
			for _, name := range step.After {
				after = append(after, ids[name])
			}
			payload := step.Payload
			if len(payload) == 0 {
				payload = run.Payload
			}
			id, err := run.Spawn(step.Job, payload, Step(step.Name), After(after...))
			if ids[step.Name] = id; err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func concludeWorkflow(ctx context.Context, run *Execution, last map[string]bool) error {
	results := map[string]json.RawMessage{}
	var failure error
	for step, err := range run.EachChild(ctx) {
		switch {
		case err != nil:
			return err
		case step.State != task.Succeeded:
			// The oldest comes last, and it is the cause of those that were skipped.
			failure = Permanent(fmt.Errorf("step %s %s: %s", step.Step, step.State, step.Error))
		case last[step.Step] && step.Result != nil:
			results[step.Step] = step.Result
		}
	}
	if failure != nil || len(results) == 0 {
		return failure
	}
	return run.SetResult(results)
}

// orderSteps puts each step behind those that it comes after, and finds the last ones.
func orderSteps(steps []WorkflowStep) (ordered []WorkflowStep, last map[string]bool, err error) {
	if len(steps) == 0 || len(steps) > maxSteps {
		return nil, nil, fmt.Errorf("a workflow needs 1 to %d steps, and has %d", maxSteps, len(steps))
	}
	byName, last := map[string]WorkflowStep{}, map[string]bool{}
	for _, step := range steps {
		switch {
		case step.Name == "" || step.Job == "":
			return nil, nil, errors.New("each step needs a name and a job")
		case len(step.Name) > task.MaxName:
			return nil, nil, fmt.Errorf("the name of a step has %d bytes; the limit is %d", len(step.Name), task.MaxName)
		case last[step.Name]:
			return nil, nil, fmt.Errorf("two steps are named %q", step.Name)
		}
		byName[step.Name], last[step.Name] = step, true
	}
	placed := map[string]bool{}
	var place func(path []string) error
	place = func(path []string) error {
		name := path[len(path)-1]
		if start := slices.Index(path, name); start < len(path)-1 {
			return fmt.Errorf("the steps form a cycle: %s", strings.Join(path[start:], " after "))
		}
		for _, earlier := range byName[name].After {
			if _, known := byName[earlier]; !known {
				return fmt.Errorf("step %q comes after %q, which is no step", name, earlier)
			}
			if delete(last, earlier); !placed[earlier] {
				if err := place(append(path, earlier)); err != nil {
					return err
				}
			}
		}
		if !placed[name] {
			placed[name], ordered = true, append(ordered, byName[name])
		}
		return nil
	}
	for _, step := range steps {
		if err := place([]string{step.Name}); err != nil {
			return nil, nil, err
		}
	}
	return ordered, last, nil
}
