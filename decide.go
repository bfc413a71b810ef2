package backoff

import (
	"context"
	"errors"
	"time"
)

// conclude judges the attempt that has just ended. It ends the call, or returns the wait before the next.
func (c *Call) conclude(ctx context.Context, now clock) time.Duration {
	notDone := c.err == ErrNotDone //nolint:errorlint // an inner loop that gave up on ErrNotDone has failed like any other
	switch {
	case c.err == nil, IsPermanent(c.err):
		c.accept(ctx, now)
		return 0
	case notDone:
		c.settle(ctx, now, Healthy)
	case errors.Is(ctx.Err(), context.Canceled):
		c.settle(ctx, now, Abandoned)
	case c.policy.RetryIf != nil && ctx.Err() == nil && !c.policy.RetryIf(c.err):
		c.accept(ctx, now)
		return 0
	default:
		c.settle(ctx, now, Failed)
	}
	c.phase = admitting
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}

	wait, reason := c.plan(ctx, now)
	if reason != nil {
		c.giveUp(ctx, now, reason, nil)
		return 0
	}
	// The gate comes last, so that a call which must stop anyway takes nothing from it.
	if c.policy.Gate != nil && !notDone {
		wait = c.reserve(ctx, now, wait)
	}
	if c.phase != over && c.policy.Observe != nil {
		c.observe(ctx, now, Event{Err: c.err, Wait: wait})
	}
	return wait
}

// plan returns the wait after a failure that is worth a retry, or the limit that forbids one.
func (c *Call) plan(ctx context.Context, now clock) (wait time.Duration, reason error) {
	if c.policy.ResetAfter > 0 {
		c.resetIfStable(now())
	}
	if limit := c.policy.attempts(); limit != Forever && c.spent >= limit {
		return 0, ErrAttempts
	}
	hint, _ := Hint(c.err)
	return c.hintedWait(ctx, now, c.schedule.next(&c.policy), hint)
}

func (c *Call) resetIfStable(now time.Time) {
	ran, timeout := now.Sub(c.attemptBegan), c.policy.AttemptTimeout
	timedOut := timeout > 0 && ran >= timeout || errors.Is(c.err, context.DeadlineExceeded)
	if ran >= c.policy.ResetAfter && !timedOut {
		c.schedule, c.spent, c.shortened, c.limitsBegan = schedule{}, 1, false, now
	}
}

func (c *Call) hintedWait(ctx context.Context, now clock, own, hint time.Duration) (wait time.Duration, reason error) {
	if hint > c.policy.maxHint() {
		return 0, ErrMaxHint
	}
	return c.fit(ctx, now, own, hint)
}

// fit combines the schedule's own wait with a hint, within the time that is left.
func (c *Call) fit(ctx context.Context, now clock, own, hint time.Duration) (wait time.Duration, reason error) {
	left := NoLimit
	if c.policy.MaxElapsed > 0 {
		left = c.policy.MaxElapsed - max(now().Sub(c.limitsBegan), 0)
		if left <= 0 || hint > left || own > left && c.shortened {
			return 0, ErrMaxElapsed
		}
		if own > left {
			own, c.shortened = c.policy.uniform(left-left/10, left), true
		}
	}
	if deadline, ok := ctx.Deadline(); ok {
		untilDeadline := deadline.Sub(now())
		if max(own, hint) >= untilDeadline {
			return 0, ErrDeadline
		}
		left = min(left, untilDeadline)
	}
	if hint == 0 {
		return own, nil
	}
	// The jitter takes at most half of the time to spare, which leaves the attempt the other half.
	return max(own, c.policy.uniform(hint, hint+min(hint/10, (left-hint)/2))), nil
}

// accept ends the call with the last attempt's own answer: a success, or an error that is not retried.
func (c *Call) accept(ctx context.Context, now clock) {
	c.settle(ctx, now, Healthy)
	c.finish(ctx, now, nil)
}

// giveUpIfEnded gives up if the context has ended, and reports whether it has.
func (c *Call) giveUpIfEnded(ctx context.Context, now clock) bool {
	reason := ctx.Err()
	if reason == nil {
		return false
	}
	cause := context.Cause(ctx)
	if cause == reason { //nolint:errorlint // a cause that only wraps the reason still has something to say
		cause = nil
	}
	c.giveUp(ctx, now, reason, cause)
	return true
}

func (c *Call) giveUp(ctx context.Context, now clock, reason, cause error) {
	c.settle(ctx, now, Abandoned)
	c.finish(ctx, now, &Error{Attempts: c.attempts, Reason: reason, Err: c.err, cause: cause})
}

// finish ends the call, with the last attempt's error unless it gave up.
func (c *Call) finish(ctx context.Context, now clock, gaveUp *Error) {
	c.phase = over
	last := c.err
	var reason error
	if gaveUp != nil {
		c.err, reason = gaveUp, gaveUp.Reason
	}
	if c.policy.Observe != nil {
		c.observe(ctx, now, Event{Err: last, Done: true, Reason: reason})
	}
}
