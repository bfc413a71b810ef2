// Package backoffotel records what a [backoff.Policy] does as OpenTelemetry metrics and span events.
package backoffotel

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/backoff/backoff"
)

const scope = "github.com/backoff/backoff/backoffotel"

const (
	operationKey attribute.Key = "backoff.operation"
	reasonKey    attribute.Key = "backoff.reason"
	attemptKey   attribute.Key = "backoff.attempt"
	waitKey      attribute.Key = "backoff.wait"
	errorKey     attribute.Key = "backoff.error"
)

// waitBuckets are in seconds. The SDK's own suit milliseconds, and would put most waits in one bucket.
var waitBuckets = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300}

// Observer returns a [backoff.Policy.Observe] that adds a backoff.retry event to the current span for
// each retry, and records these metrics:
//
//   - backoff.calls counts the calls that have ended, in whatever way.
//   - backoff.retries counts retries, and the histogram backoff.wait has the seconds before each.
//   - backoff.give_ups counts the calls that gave up.
//
// All have the attribute backoff.operation, which is operation: a fixed name, such as "charge". All but
// the first have backoff.reason, one of a few fixed words. An error's text goes only to the span.
//
// A nil provider means the global one. Each event is then passed on to the observers in also, such as
// [backoff.Log]. The result is safe for concurrent use if they are; make it once, and share it.
func Observer(provider metric.MeterProvider, operation string, also ...func(context.Context, backoff.Event)) func(context.Context, backoff.Event) {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	r := newRecorder(provider.Meter(scope), operationKey.String(operation))
	also = slices.Clone(also)
	return func(ctx context.Context, e backoff.Event) {
		if e.Done {
			r.end(ctx, e)
		} else {
			r.retry(ctx, e)
		}
		for _, observe := range also {
			if observe != nil { // as a policy's own may be
				observe(ctx, e)
			}
		}
	}
}

type recorder struct {
	calls, retries, giveUps metric.Int64Counter
	waits                   metric.Float64Histogram

	operation     attribute.KeyValue
	operationOnly []metric.AddOption // made once, since every call needs it
}

func newRecorder(meter metric.Meter, operation attribute.KeyValue) *recorder {
	calls, callsErr := meter.Int64Counter("backoff.calls",
		metric.WithUnit("{call}"), metric.WithDescription("Calls that have ended, after any number of attempts."))
	retries, retriesErr := meter.Int64Counter("backoff.retries",
		metric.WithUnit("{retry}"), metric.WithDescription("Retries, counted as their wait begins."))
	giveUps, giveUpsErr := meter.Int64Counter("backoff.give_ups",
		metric.WithUnit("{call}"), metric.WithDescription("Calls that a limit, a gate or their context stopped."))
	waits, waitsErr := meter.Float64Histogram("backoff.wait",
		metric.WithUnit("s"), metric.WithDescription("The wait planned before a retry."),
		metric.WithExplicitBucketBoundaries(waitBuckets...))
	if err := errors.Join(callsErr, retriesErr, giveUpsErr, waitsErr); err != nil {
		otel.Handle(err) // the SDK returns usable instruments even so
	}
	return &recorder{
		calls: calls, retries: retries, giveUps: giveUps, waits: waits,
		operation: operation, operationOnly: []metric.AddOption{metric.WithAttributes(operation)},
	}
}

func (r *recorder) retry(ctx context.Context, e backoff.Event) {
	reason := reasonKey.String(retryReason(e.Err))
	attrs := metric.WithAttributes(r.operation, reason)
	r.retries.Add(ctx, 1, attrs)
	r.waits.Record(ctx, e.Wait.Seconds(), attrs)

	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent("backoff.retry", trace.WithAttributes(
			r.operation, reason, attemptKey.Int(e.Attempt), waitKey.Float64(e.Wait.Seconds()),
			errorKey.String(strings.ToValidUTF8(e.Err.Error(), "\uFFFD")), // OTLP refuses a whole batch otherwise
		))
	}
}

func (r *recorder) end(ctx context.Context, e backoff.Event) {
	r.calls.Add(ctx, 1, r.operationOnly...)
	if e.Reason != nil {
		r.giveUps.Add(ctx, 1, metric.WithAttributes(r.operation, reasonKey.String(giveUpReason(e.Reason))))
	}
}
