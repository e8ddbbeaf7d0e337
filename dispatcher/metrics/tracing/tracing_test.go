package tracing_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/dispatchertest"
	"github.com/weir/weir/dispatcher/metrics/tracing"
	"github.com/weir/weir/dispatcher/store/memstore"
)

func TestAttemptsJoinTheirSubmissionAcrossARestart(t *testing.T) {
	recorder, store := tracetest.NewSpanRecorder(), memstore.New()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	var seenByHandler trace.SpanContext
	start := func(t *testing.T) (*dispatcher.Dispatcher, *dispatcher.Job[string]) {
		spans := tracing.New(provider)
		d := dispatchertest.Start(t, dispatcher.Options{Store: store.Connect(), Trace: spans.Trace, Middleware: []dispatcher.Middleware{spans.Middleware}})
		return d, dispatcher.Register(d, "invoice", func(ctx context.Context, run *dispatcher.Run[string]) error {
			switch seenByHandler = trace.SpanContextFromContext(ctx); run.Attempt {
			case 1:
				return errors.New("no such card " + run.Payload)
			case 2:
				panic("oops")
			}
			return nil
		}, dispatcher.JobOptions{})
	}

	var submitted dispatcher.Task
	var err error
	synctest.Test(t, func(t *testing.T) {
		_, job := start(t)
		ctx, request := provider.Tracer("app").Start(t.Context(), "request")
		request.End()
		if submitted, err = job.Submit(ctx, "4242", dispatcher.Delay(time.Hour)); err != nil {
			t.Fatal(err)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		d, _ := start(t)
		if _, err := d.Wait(t.Context(), submitted.ID); err != nil {
			t.Fatal(err)
		}
	})

	ended, names, got := recorder.Ended(), map[trace.SpanID]string{}, ""
	for _, span := range ended {
		names[span.SpanContext().SpanID()] = span.Name()
		got += fmt.Sprintf("%s>%s:%s; ", names[span.Parent().SpanID()], span.Name(), span.Status().Description)
	}
	const want = ">request:; request>submit:; submit>run invoice:error; submit>run invoice:panic; submit>run invoice:; "
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !seenByHandler.Equal(ended[len(ended)-1].SpanContext()) || seenByHandler.TraceID() != ended[0].SpanContext().TraceID() {
		t.Errorf("the handler ran in %v", seenByHandler)
	}
}
