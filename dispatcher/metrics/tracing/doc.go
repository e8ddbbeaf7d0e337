// Package tracing joins a task's submission to its attempts in OpenTelemetry.
//
// The submission's span is saved with the task, so every attempt, and those of the
// task's children, is in the submitter's trace: after a restart too, and on any replica.
//
//	spans := tracing.New(otel.GetTracerProvider())
//	dispatcher.Options{Trace: spans.Trace, Middleware: []dispatcher.Middleware{spans.Middleware}}
package tracing
