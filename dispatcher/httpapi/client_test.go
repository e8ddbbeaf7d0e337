package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/dispatcher/client"
	"github.com/weir/weir/dispatcher/httpapi/access"
	"github.com/weir/weir/dispatcher/httpapi/wire"
	"github.com/weir/weir/dispatcher/task"
)

// tasks is what the Dispatcher and the Client have in common.
type tasks interface {
	Submit(context.Context, task.Request) (task.Task, error)
	SubmitBatch(context.Context, []task.Request) ([]task.Outcome, error)
	Get(context.Context, task.ID) (task.Task, error)
	Wait(context.Context, task.ID) (task.Task, error)
	List(context.Context, task.Query) (task.Page, error)
	All(context.Context, task.Query) iter.Seq2[task.Task, error]
	Summarize(context.Context, task.Filter, ...task.Dimension) ([]task.Group, error)
	Why(context.Context, task.ID) (task.Why, error)
	Logs(context.Context, task.ID, int) (task.Logs, error)
	Watch(context.Context, task.Filter) (iter.Seq2[task.Task, error], error)
	Cancel(context.Context, task.ID) (task.Task, error)
	Retry(context.Context, task.ID, task.RetryOptions) (task.Task, error)
	Requeue(context.Context, task.ID) (task.Task, error)
	Apply(context.Context, task.Bulk) (task.BulkResult, error)
	Stats(context.Context) (task.Stats, error)
	Schedules(context.Context) ([]task.ScheduleStats, error)
	Pause(context.Context, task.Scope, string, task.Terms) error
	Resume(context.Context, task.Scope, string) error
	Resize(context.Context, string, int, task.Terms) error
	RunSchedule(context.Context, string, task.Trigger) (task.Triggered, error)
	Backfill(context.Context, string, task.Backfill) (task.Triggered, error)
}

type answer struct {
	Value   any
	Refusal *task.Error
}

func both[T any](value T, err error) answer {
	if refusal, ok := errors.AsType[*task.Error](err); ok {
		return answer{Refusal: refusal}
	}
	return answer{Value: []any{value, fmt.Sprint(err)}}
}

func TestClientAnswersAsTheDispatcherDoes(t *testing.T) {
	bubble(t, func(r *rig) {
		ctx, missing := r.Context(), task.NewID()
		done, _ := task.ParseID(idOf(r.submit("limited", "acme")))
		running, _ := task.ParseID(idOf(r.submit("slow", "")))
		r.submit("fail", "a/b &c")
		time.Sleep(time.Minute / 2)
		synctest.Wait()
		filter := task.Filter{Tenants: []string{"", "a/b &c"}, States: []task.State{task.Failed, task.Running}, Lane: "default",
			Priority: task.Medium, Since: time.Now().Add(-time.Hour), Until: time.Now()}
		ask := func(d tasks) []answer {
			var all []task.Task
			for found, err := range d.All(ctx, task.Query{Limit: 1}) {
				r.must(err)
				all = append(all, found)
			}
			return []answer{
				both(all, nil), both(d.Get(ctx, done)), both(d.Wait(ctx, done)), both(d.Why(ctx, running)), both(d.Logs(ctx, running, 0)),
				both(d.List(ctx, task.Query{Filter: filter})), both(d.Summarize(ctx, filter, task.ByTenant, task.ByState)),
				both(d.Stats(ctx)), both(d.Schedules(ctx)), both(d.Apply(ctx, task.Bulk{Action: task.Retry, Filter: filter, DryRun: true})),
				both(d.Submit(ctx, task.Request{Job: "slow", ID: running})),
				both(d.Backfill(ctx, "evening", task.Backfill{All: true, From: "1999-12-01", To: "1999-12-03", DryRun: true})),

				both(d.Get(ctx, missing)), both(d.Wait(ctx, missing)), both(d.Cancel(ctx, done)), both(d.Requeue(ctx, done)),
				both(d.Retry(ctx, done, task.RetryOptions{})), both(d.List(ctx, task.Query{Limit: 1001})),
				both(d.Submit(ctx, task.Request{Job: "none"})), both(d.Submit(ctx, task.Request{Job: "limited", Tenant: "acme"})),
				both(d.Apply(ctx, task.Bulk{Action: task.Cancel})), both(d.RunSchedule(ctx, "none", task.Trigger{})),
				both(0, d.Pause(ctx, task.ScopeJob, "none", task.Terms{})), both(0, d.Resize(ctx, "none", 1, task.Terms{})),
			}
		}
		if diff := cmp.Diff(ask(r.d), ask(r.client(admin))); diff != "" {
			r.Errorf("-dispatcher +client:\n%s", diff)
		}
		_, err := r.client("wrong").Stats(ctx)
		equal(r, "a wrong token", errors.Is(err, client.ErrUnauthorized), true)
		_, err = r.client(viewer).Cancel(ctx, running)
		equal(r, "a wrong role", errors.Is(err, client.ErrForbidden), true)
	})
}

func TestClientSubmitsAndWaits(t *testing.T) {
	bubble(t, func(r *rig) {
		ctx, c := r.Context(), r.client(admin)
		markup := json.RawMessage(`"` + strings.Repeat("<", task.MaxPayload-2) + `"`)
		requests := append([]task.Request{{Job: "slow", Payload: markup}, {Job: "slow", Payload: json.RawMessage("{")}},
			slices.Repeat([]task.Request{{Job: "slow"}}, 24)...)
		outcomes, err := c.SubmitBatch(ctx, requests)
		r.must(errors.Join(err, outcomes[0].Err))
		equal(r, "bad JSON", errors.Is(outcomes[1].Err, task.ErrInvalid), true)
		equal(r, "past the depth", fmt.Sprint(errors.Is(outcomes[25].Err, task.ErrFull), outcomes[25].Task.State), "true rejected")

		brief, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err = c.Wait(brief, outcomes[0].Task.ID)
		equal(r, fmt.Sprint("a wait that is too short: ", err), errors.Is(err, context.DeadlineExceeded), true)
		r.must(c.Resize(ctx, "default", 30, task.Terms{}))
		ended, err := c.Wait(ctx, outcomes[24].Task.ID)
		r.must(errors.Join(err, c.Resize(ctx, "default", 0, task.Terms{})))
		equal(r, "after an hour", ended.State, task.Succeeded)
	})
}

func TestClientOperates(t *testing.T) {
	bubble(t, func(r *rig) {
		ctx, c := r.Context(), r.client(admin)
		for _, pause := range []task.Pause{{Scope: task.ScopeLane, Name: "core"}, {Scope: task.ScopeJob, Name: "echo"},
			{Scope: task.ScopeDownstream, Name: "db"}, {Scope: task.ScopeSchedule, Name: "evening"},
			{Scope: task.ScopeTenant, Name: "a/b?c 100%"}, {Scope: task.ScopeTenant, Name: ".."}} {
			r.must(c.Pause(ctx, pause.Scope, pause.Name, task.Terms{Note: "migration"}))
			stats, err := c.Stats(ctx)
			r.must(errors.Join(err, c.Resume(ctx, pause.Scope, pause.Name)))
			pause.Note, pause.By, pause.Since = "migration", "on-call", time.Now()
			equal(r, "pauses", cmp.Diff([]task.Pause{pause}, stats.Pauses), "")
		}

		fired, err := c.RunSchedule(ctx, "evening", task.Trigger{All: true})
		r.must(err)
		synctest.Wait()
		tenants, err := c.Tenants(ctx)
		r.must(err)
		one, err := c.Tenant(ctx, "globex")
		r.must(err)
		equal(r, "tasks, tenants and successes", fmt.Sprint(fired.Count, len(tenants), one.States.Succeeded), "2 2 1")
		file, err := c.Output(ctx, fired.Tasks[0].ID)
		r.must(err)
		content, err := io.ReadAll(file)
		r.must(errors.Join(err, file.Close()))
		equal(r, "the file", file.Name+string(content), "订单 1.html<script>1</script>")

		_, err = c.Silence(ctx, "depth/default", task.Terms{For: task.Duration(time.Hour)})
		r.must(err)
		alerts, err := c.Alerts(ctx)
		r.must(errors.Join(err, c.Unsilence(ctx, "depth/default"), c.TestChannel(ctx, "good")))
		equal(r, "silences", len(alerts.Silences), 1)
		equal(r, "lifting it twice", errors.Is(c.Unsilence(ctx, "depth/default"), task.ErrNotFound), true)
		equal(r, "a dead channel", fmt.Sprint(c.TestChannel(ctx, "dead")), "channel dead did not take the message: no such room")

		r.config.err = errors.New("weir.yaml:3:1: unknown key")
		_, err = c.Reload(ctx)
		equal(r, "a bad reload", errors.Is(err, task.ErrInvalid) && strings.Contains(err.Error(), "weir.yaml:3:1"), true)
		system, err := c.System(ctx)
		r.must(err)
		equal(r, "role and config", fmt.Sprint(system.Health.Role, " ", system.Config.OK), "leader false")
	})
}

// watch returns a function that gives the next event.
func (r *rig) watch(token task.Secret, filter task.Filter) func() (task.Task, error, bool) {
	events, err := r.client(token).Watch(r.Context(), filter)
	r.must(err)
	next, stop := iter.Pull2(events)
	r.Cleanup(stop)
	return next
}

func TestStreamOutlastsSilenceAndShowsOnlyATenantsOwn(t *testing.T) {
	bubble(t, func(r *rig) {
		next := r.watch(acme, task.Filter{States: []task.State{task.Succeeded}})
		r.submit("echo", "globex")
		own := r.submit("slow", "acme")
		event, err, _ := next()
		r.must(err)
		equal(r, "the first event, an hour later", event.ID.String(), idOf(own))
	})
}

func TestStreamEndsWhenItsTokenIsWithdrawn(t *testing.T) {
	bubble(t, func(r *rig) {
		next := r.watch(viewer, task.Filter{})
		r.tokens.Store(&[]access.Token{{Secret: admin, Role: access.Admin}})
		_, err, _ := next()
		equal(r, fmt.Sprint(err), errors.Is(err, client.ErrUnauthorized), true)
	})
}

func TestSlowReaderIsCutOffAndTold(t *testing.T) {
	bubble(t, func(r *rig) {
		next := r.watch(viewer, task.Filter{})
		outcomes, err := r.d.SubmitBatch(r.Context(), slices.Repeat([]task.Request{{Job: "bulk"}}, 200))
		r.must(err)
		time.Sleep(90 * time.Second)
		last, err := r.d.Get(r.Context(), outcomes[199].Task.ID)
		equal(r, "the work meanwhile", last.State, task.Succeeded)
		for err == nil {
			_, err, _ = next()
		}
		equal(r, fmt.Sprint(err), errors.Is(err, task.ErrCutOff) && !strings.Contains(err.Error(), "broke"), true)
	})
}

func TestOneTenantCannotTakeEveryStream(t *testing.T) {
	bubble(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		var err error
		open := -1
		for ; err == nil; open++ {
			_, err = r.client(acme).Watch(ctx, task.Filter{})
		}
		equal(r, "streams, then the refusal", fmt.Sprint(open, errors.Is(err, task.ErrRateLimited)), "50 true")
		r.do(viewer, "GET /v1/events", "").is(http.StatusOK)
		cancel()
		synctest.Wait()
		equal(r, "once they are closed", r.do(acme, "GET /v1/events", "").is(http.StatusOK).Header().Get("Content-Type"), "text/event-stream")
	})
}

func TestEveryFieldOfAFilterCrossesTheWire(t *testing.T) {
	now := time.Date(2027, 1, 25, 17, 0, 0, 5, time.FixedZone("", 8*3600))
	filter := task.Filter{IDs: []task.ID{task.NewID()}, States: []task.State{task.Ready}, Tenants: []string{"a,b", ""}, Job: "j", Lane: "l",
		Schedule: "s", Priority: task.Low, Reason: task.ReasonPaused, Parent: task.NewID(), Since: now, Until: now, EndedSince: now,
		SlotDate: "2027-01-25", Text: "a b"}
	for field, value := range reflect.ValueOf(filter).Fields() {
		if value.IsZero() {
			t.Errorf("%s is not tried", field.Name)
		}
	}
	got, err := wire.ParseFilter(wire.FilterValues(filter))
	if diff := cmp.Diff(filter, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
