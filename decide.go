package backoff

import (
	"context"
	"errors"
	"time"
)

// conclude judges the attempt that has just ended. It ends the call, or returns the wait before the next.
func (c *Call) conclude(ctx context.Context, now clock) time.Duration {
	marks := marksOf(c.err)
	polling := marks.notDone
	final := c.err == nil || marks.permanent || !polling && c.rejectedByRetryIf(ctx)
	stable := !final && c.policy.ResetAfter > 0 && c.ranLongEnoughToReset(now)
	if c.policy.Gate != nil {
		c.settle(ctx, now, c.verdict(ctx, now, final, polling || stable))
	}
	if final {
		c.finish(ctx, now, nil)
		return 0
	}
	c.phase = admitting
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	if stable {
		c.schedule, c.spent, c.shortened, c.limitsBegan = schedule{}, 1, false, now()
	}

	wait := c.plan(ctx, now, marks.hint)
	// The gate comes last, so that a call which must stop anyway takes nothing from it.
	if c.phase != over && c.policy.Gate != nil && !polling && !stable {
		wait = c.reserve(ctx, now, wait)
	}
	if c.phase != over && c.policy.Observe != nil {
		c.observe(ctx, now, Event{Err: c.err, Wait: wait})
	}
	return wait
}

func (c *Call) rejectedByRetryIf(ctx context.Context) bool {
	return c.policy.RetryIf != nil && ctx.Err() == nil && !errors.Is(c.err, errNotRecorded) && !c.policy.RetryIf(c.err)
}

func (c *Call) ranLongEnoughToReset(now clock) bool {
	return now().Sub(c.attemptBegan) >= c.policy.ResetAfter && !c.reachedTimeout(now) && !errors.Is(c.err, context.DeadlineExceeded)
}

func (c *Call) reachedTimeout(now clock) bool {
	return c.policy.AttemptTimeout > 0 && now().Sub(c.attemptBegan) >= c.policy.AttemptTimeout
}

// plan returns the wait after a failure that is worth a retry, or gives up at the limit that forbids one.
func (c *Call) plan(ctx context.Context, now clock, hint time.Duration) time.Duration {
	if limit := c.policy.attempts(); limit != Forever && c.spent >= limit {
		c.giveUp(ctx, now, ErrAttempts, nil)
		return 0
	}
	wait, reason := time.Duration(0), ErrMaxHint
	if hint == 0 || hint <= c.policy.maxHint() {
		wait, reason = c.fit(ctx, now, c.schedule.next(&c.policy), hint)
	}
	if reason != nil {
		c.giveUp(ctx, now, reason, askedToWait("the hint is", hint))
	}
	return wait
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
