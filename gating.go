package backoff

import (
	"context"
	"errors"
	"time"
)

// This file is the call's side of the Gate interface.

// reserve asks the gate for a retry that is planned to follow wait, and returns the wait in force.
func (c *Call) reserve(ctx context.Context, now clock, wait time.Duration) time.Duration {
	delay, refusal := c.policy.Gate.Reserve(ctx, now())
	if refusal != nil {
		askedBefore := c.phase == reserving
		c.phase = reserving
		return max(wait, c.refused(ctx, now, delay, refusal, askedBefore))
	}
	c.phase, c.grants.Reserved = admitting, true
	if delay > 0 {
		return max(wait, c.delayed(ctx, now, delay))
	}
	return wait
}

// admit asks the gate for an attempt now, and returns zero or how long to hold it back.
func (c *Call) admit(ctx context.Context, now clock) time.Duration {
	at := now()
	switch delay, refusal := c.policy.Gate.Admit(ctx, at); {
	case refusal != nil:
		return c.refused(ctx, now, delay, refusal, true)
	case delay > 0:
		return c.delayed(ctx, now, delay)
	}
	c.grants.Admitted, c.grants.Start, c.held = true, at, 0
	return 0
}

// delayed returns the wait for a gate's delay, or gives up if that passes a limit.
func (c *Call) delayed(ctx context.Context, now clock, delay time.Duration) time.Duration {
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	wait, reason := time.Duration(0), ErrMaxHint
	if c.held = plus(c.held, delay); c.held <= c.policy.maxHint() {
		wait, reason = c.fit(ctx, now, 0, delay)
	}
	if reason != nil {
		c.giveUp(ctx, now, reason, askedToWait("the gate's hold is", c.held))
	}
	return wait
}

// refused gives up, or under Forever returns the wait before asking again. With backOff, that takes
// a step of the schedule, so that no gate can make a worker spin.
func (c *Call) refused(ctx context.Context, now clock, delay time.Duration, refusal error, backOff bool) time.Duration {
	if c.giveUpIfEnded(ctx, now) { // a gate that blocks may have refused only because of that
		return 0
	}
	if c.policy.Attempts != Forever {
		c.giveUp(ctx, now, refusal, nil)
		return 0
	}
	var own time.Duration
	if backOff {
		own = c.schedule.next(&c.policy)
	}
	wait, reason := c.fit(ctx, now, own, max(delay, spinFloor))
	if reason != nil {
		c.giveUp(ctx, now, reason, refusal)
	}
	return wait
}

// verdict says what the attempt that has just ended means to the gate. Final is an outcome that is
// not retried, and benign one that is retried though nothing is wrong.
func (c *Call) verdict(ctx context.Context, now clock, final, benign bool) Verdict {
	switch {
	case c.err == nil, benign:
		return Healthy
	case errors.Is(ctx.Err(), context.Canceled):
		return Abandoned
	case final && ctx.Err() == nil && !c.reachedTimeout(now):
		return Healthy
	}
	return Failed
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
		outcome.Err = c.err
		outcome.Hint, _ = Hint(c.err)
	}
	c.policy.Gate.Record(ctx, now(), outcome)
}
