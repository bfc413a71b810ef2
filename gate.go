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
//   - (d, nil) delays, and the call treats d as a hint (see [RetryAfter]).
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

	// Hint is the hint that the attempt's error carried, or zero.
	Hint time.Duration
}

// A Verdict is what an attempt says about the health of what was called.
type Verdict uint8

const (
	// Abandoned says nothing: the attempt was never made, its caller cancelled it, or it panicked.
	Abandoned Verdict = iota

	// Healthy is an answer: a success, a result that was not accepted, or an error that is not retried.
	Healthy

	// Failed is an error worth a retry, or no answer by the caller's deadline.
	Failed
)

// reserve asks the gate for a retry that is planned to follow wait, and returns the wait in force.
func (c *Call) reserve(ctx context.Context, now clock, wait time.Duration) time.Duration {
	c.phase = reserving
	delay, refusal := c.policy.Gate.Reserve(ctx, now())
	if refusal == nil {
		c.phase, c.grants.Reserved = admitting, true
	}
	return max(wait, c.obey(ctx, now, delay, refusal, wait))
}

// admit asks the gate for an attempt now, and returns zero or how long to hold it back.
func (c *Call) admit(ctx context.Context, now clock) time.Duration {
	at := now()
	delay, refusal := c.policy.Gate.Admit(ctx, at)
	if delay <= 0 && refusal == nil {
		c.grants.Admitted, c.grants.Start = true, at
	}
	return c.obey(ctx, now, delay, refusal, 0)
}

// obey turns a gate's answer into a wait, or ends the call. Planned is the wait that follows anyway.
func (c *Call) obey(ctx context.Context, now clock, delay time.Duration, refusal error, planned time.Duration) time.Duration {
	var wait time.Duration
	var reason error
	switch {
	case refusal == nil && delay <= 0:
		return 0
	case c.giveUpIfEnded(ctx, now): // a gate that blocks may refuse only because the context ended
		return 0
	case refusal == nil:
		wait, reason = c.hintedWait(ctx, now, 0, delay)
	case c.policy.Attempts != Forever:
		reason, refusal = refusal, nil
	default:
		// A refused worker also backs off by its schedule, so that no gate can make it spin.
		if planned == 0 {
			wait = c.schedule.next(&c.policy)
		}
		wait, reason = c.fit(ctx, now, wait, max(delay, spinFloor))
	}
	if reason != nil {
		c.giveUp(ctx, now, reason, refusal)
	}
	return wait
}

// settle tells the gate what became of the grants that the call holds, if it holds any.
func (c *Call) settle(ctx context.Context, now clock, verdict Verdict) {
	if !c.grants.Reserved && !c.grants.Admitted {
		return
	}
	outcome := c.grants
	c.grants = Outcome{}
	outcome.Verdict = verdict
	if c.phase == attempting {
		outcome.Hint, _ = Hint(c.err)
	}
	c.policy.Gate.Record(ctx, now(), outcome)
}
