package tracing

import (
	"context"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir/weir/dispatcher"
	"github.com/weir/weir/dispatcher/task"
)

// The W3C headers that are saved, with a space between.
const (
	parentKey = "traceparent"
	stateKey  = "tracestate"
)

// Spans makes the spans of one dispatcher. They hold no payload and no error's text.
type Spans struct {
	tracer trace.Tracer
}

// New returns Spans that go to a provider.
func New(provider trace.TracerProvider) *Spans {
	return &Spans{tracer: provider.Tracer("github.com/weir/weir")}
}

// Trace is for dispatcher.Options.Trace. It marks the submission with a span under the one in ctx.
func (s *Spans) Trace(ctx context.Context) string {
	ctx, span := s.tracer.Start(ctx, "submit", trace.WithSpanKind(trace.SpanKindProducer))
	defer span.End()
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, headers)
	return strings.TrimSpace(headers[parentKey] + " " + headers[stateKey])
}

// Middleware is for dispatcher.Options.Middleware. It runs each attempt in a span
// under the submission's. A schedule's task has none, so its attempt starts a trace.
func (s *Spans) Middleware(next dispatcher.Handler) dispatcher.Handler {
	return func(ctx context.Context, run *dispatcher.Run[json.RawMessage]) error {
		parent, state, _ := strings.Cut(run.Trace, " ")
		ctx = trace.ContextWithSpanContext(ctx, trace.SpanContext{})
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentKey: parent, stateKey: state})
		ctx, span := s.tracer.Start(ctx, "run "+run.Job, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("weir.task", run.ID.String()),
			attribute.String("weir.job", run.Job),
			attribute.String("weir.tenant", run.Tenant),
			attribute.String("weir.lane", run.Lane),
			attribute.Int("weir.attempt", run.Attempt),
		))
		// This stands unless the handler returns.
		class := task.ClassPanic
		defer func() {
			if class != 0 {
				span.SetStatus(codes.Error, class.String())
			}
			span.End()
		}()
		err := next(ctx, run)
		class = task.ClassOf(err)
		return err
	}
}
