package dispatcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/store/memstore"
	"github.com/weir/weir/dispatcher/task"
)

// fanOut spawns so many children of the job "child", and then adds up their results.
func fanOut(n int) dispatcher.Handler {
	return func(ctx context.Context, run *rawRun) error {
		if run.Children.Total == 0 {
			for i := range n {
				if _, err := run.Spawn("child", i%10); err != nil {
					return err
				}
			}
			if run.Attempt == 1 {
				return errors.New("failing after spawning")
			}
			return nil
		}
		sum := 0
		for child, err := range run.EachChild(ctx) {
			var part int
			if err = errors.Join(err, json.Unmarshal(child.Result, &part)); err != nil {
				return err
			}
			sum += part
		}
		return run.SetResult(sum)
	}
}

func TestAParentReducesItsChildrenWithoutHoldingAPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const children = 2500
		settings := oneJob(fanOut(children), dispatcher.JobOptions{})
		settings.Lanes, settings.History.Max = capacity(1), 10
		settings.Handlers["child"] = func(_ context.Context, run *rawRun) error {
			time.Sleep(time.Millisecond)
			if run.Tenant != "acme" || run.Priority != task.Low {
				return dispatcher.Permanent(fmt.Errorf("tenant %q, priority %s", run.Tenant, run.Priority))
			}
			return run.SetResult(run.Payload)
		}
		options := dispatcher.Options{Store: memstore.New(), Settings: settings}
		first := launch(t, options)
		id := first.submit(task.Request{Tenant: "acme", Priority: task.Low})
		for first.get(id).Children.Succeeded == 0 {
			pass(time.Second / 2)
		}
		first.stop()

		second := launch(t, options)
		parent := second.wait(id, task.Succeeded)
		equal(t, "children", parent.Children, task.Children{Total: children, Succeeded: children})
		equal(t, "sum", string(parent.Result), fmt.Sprint(children/10*45))
		equal(t, "tasks made", second.stats().Totals.Received, children+1)
	})
}

func TestCancellingAParentCancelsItsChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := oneJob(fanOut(30), dispatcher.JobOptions{})
		settings.Handlers["child"] = sleeper(time.Hour / 4)
		p := launch(t, dispatcher.Options{Settings: settings})
		id := p.submit(task.Request{})
		pass(time.Minute)
		equal(t, "why", must(p.Why(t.Context(), id))(t).Message, "Waiting for 30 of 30 children.")
		must(p.Cancel(t.Context(), id))(t)
		pass(time.Second)
		equal(t, "totals", p.stats().Totals.Counts, task.Counts{Cancelled: 31})
	})
}

func TestAWorkflowGoesOnFromItsFailedStep(t *testing.T) {
	for _, retried := range []string{"the workflow", "the step"} {
		synctest.Test(t, func(t *testing.T) {
			flow := must(dispatcher.Workflow([]dispatcher.WorkflowStep{
				{Name: "mail", Job: "step", After: []string{"render"}},
				{Name: "render", Job: "step", After: []string{"load"}},
				{Name: "load", Job: "step"},
			}))(t)
			var order []string
			settings := oneJob(flow, dispatcher.JobOptions{})
			settings.Handlers["step"] = func(ctx context.Context, run *rawRun) error {
				if order = append(order, run.Step); len(order) == 2 {
					return dispatcher.Permanent(errors.New("no fonts"))
				}
				before, err := run.Predecessors(ctx)
				trail := string(run.Payload)
				if len(before) > 0 {
					trail = strings.Trim(string(before[0].Result), `"`)
				}
				return errors.Join(err, run.SetResult(trail+" "+run.Step))
			}
			p := launch(t, dispatcher.Options{Settings: settings})
			id := p.submit(task.Request{Payload: []byte("1")})
			equal(t, "error", p.wait(id, task.Failed).Error, "step render failed: no fonts")

			target := id
			if retried == "the step" {
				target = must(p.List(t.Context(), task.Query{Parent: id, States: []task.State{task.Failed}}))(t).Tasks[0].ID
			}
			must(p.Retry(t.Context(), target, task.RetryOptions{}))(t)
			equal(t, "result after retrying "+retried, string(p.wait(id, task.Succeeded).Result), `{"mail":"1 load render mail"}`)
			equal(t, "order", order, []string{"load", "render", "render", "mail"})
		})
	}
}

func TestAPredecessorThatIsRetriedMeanwhileIsWaitedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := launch(t, dispatcher.Options{Settings: oneJob(func(ctx context.Context, run *rawRun) error {
			time.Sleep(time.Minute)
			before, err := run.Predecessors(ctx)
			if len(before) == 0 {
				return errors.Join(err, run.SetResult(42))
			}
			return run.SetResult(before[0].Result)
		}, dispatcher.JobOptions{})})
		first := p.submit(task.Request{})
		second := p.submit(task.Request{After: []task.ID{first}})
		pass(90 * time.Second)
		must(p.Retry(t.Context(), first, task.RetryOptions{Force: true}))(t)
		equal(t, "the result", string(p.wait(second, task.Succeeded).Result), "42")
	})
}

func TestAWorkflowThatCannotRunIsRefused(t *testing.T) {
	for want, steps := range map[string][]dispatcher.WorkflowStep{
		"the steps form a cycle: a after b after a":  {{Name: "a", Job: "j", After: []string{"b"}}, {Name: "b", Job: "j", After: []string{"a"}}},
		`step "a" comes after "c", which is no step`: {{Name: "a", Job: "j", After: []string{"c"}}},
		`two steps are named "a"`:                    {{Name: "a", Job: "j"}, {Name: "a", Job: "j"}},
	} {
		_, err := dispatcher.Workflow(steps)
		equal(t, "error", fmt.Sprint(err), want)
	}
}
