package backoff

import (
	"context"
	"time"
)

// A Gate is state that callers share, so that together they do not overwhelm what they call.
// Package gate has a retry budget, a jam signal and a circuit breaker.
//
// Reserve and Admit answer in one of three ways:
//
//   - (0, nil) grants.
//   - (d, nil) delays, and the call treats d as a hint (see [RetryAfter]). [Policy.MaxHint] bounds
//     the sum of the delays before one attempt.
//   - (d, err) refuses, and d says when to ask again. The call gives up at once with err as its
//     reason, unless Attempts is [Forever]: then it waits at least d and asks again.
//
// A Gate must be safe for concurrent use. Time is an argument so that a simulator can supply it,
// and it may step backwards.
type Gate interface {
	// Reserve is asked before the wait that follows a failure. A delay here is still a grant.
	Reserve(ctx context.Context, now time.Time) (time.Duration, error)

	// Admit is asked just before every attempt. A delay here is no grant: it is asked again after it.
	Admit(ctx context.Context, now time.Time) (time.Duration, error)

	// Record settles every grant, once. The context may have ended.
	Record(ctx context.Context, now time.Time, o Outcome)
}

// An Outcome tells a [Gate] what became of its grants for one attempt.
type Outcome struct {
	Verdict Verdict

	// Reserved reports that this settles a grant of Reserve: the attempt was a retry.
	Reserved bool

	// Admitted reports that this settles a grant of Admit, and Start is the time that Admit was given.
	Admitted bool
	Start    time.Time

	// Err is the attempt's error, if there was one, and Hint the hint that it carried, or zero.
	Err  error
	Hint time.Duration
}

// A Verdict is what an attempt says about the health of what was called.
type Verdict uint8

const (
	// Abandoned says nothing: the attempt was never made, its caller cancelled it, or it panicked.
	Abandoned Verdict = iota

	// Healthy is an answer: a success, a result that was not accepted, an error that is not retried,
	// or the end of an attempt that lasted [Policy.ResetAfter].
	Healthy

	// Failed is an error worth a retry, or no answer by [Policy.AttemptTimeout] or the caller's deadline.
	Failed
)
