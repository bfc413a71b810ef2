package backoff

import (
	"context"
	"errors"
	"time"
)

// conclude judges the attempt that has just ended. It ends the call, or returns the wait before the next.
func (c *Call) conclude(ctx context.Context, now clock) time.Duration {
	m := marksOf(c.err)
	final := c.err == nil || m.permanent || !m.polling && !m.transient && c.rejectedByRetryIf(ctx)
	restart := !final && (m.progress || c.policy.ResetAfter > 0 && c.ranLongEnoughToReset(now))
	retry := freeRetry
	if c.admitted {
		retry = c.reportToGate(ctx, now, m, final, restart)
	}
	if final {
		if m.forNearestLoop() {
			c.err = leavingLoop(c.err)
		}
		c.finish(ctx, now, nil)
		return 0
	}
	c.phase = admitting
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	if restart {
		c.schedule, c.spent, c.paced, c.shortened, c.limitsBegan = schedule{}, 1, 0, false, now()
	}
	if !c.countAgainstAttempts(m, retry) {
		c.giveUp(ctx, now, Error{Reason: ErrAttempts})
		return 0
	}

	wait := c.plan(ctx, now, m.hint)
	if c.phase != over && m.askAgain > wait {
		wait = c.waitForInnerGate(ctx, now, wait, m.askAgain)
	}
	// The gate comes last, so that a call which must stop anyway takes nothing from it.
	if c.phase != over && retry == paidRetry {
		wait = c.reserve(ctx, now, wait, max(m.hint, m.askAgain))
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
	timedOut := c.reachedTimeout(now) || errors.Is(c.err, context.DeadlineExceeded)
	return !timedOut && now().Sub(c.attemptBegan) >= c.policy.ResetAfter
}

func (c *Call) reachedTimeout(now clock) bool {
	return c.policy.AttemptTimeout > 0 && now().Sub(c.attemptBegan) >= c.policy.AttemptTimeout
}

// countAgainstAttempts reports whether an attempt is left after this failure. A throttle that a gate has
// taken is the gate's mistake, so it counts only against a limit that the user has written.
func (c *Call) countAgainstAttempts(m marks, retry retryKind) bool {
	limit := c.policy.attempts()
	switch {
	case limit == Forever:
		return true
	case c.policy.Attempts > 0, m.throttled && retry != pacedRetry:
		return c.spent < limit
	case retry == pacedRetry:
		c.paced++
	}
	c.schedule.failures = min(c.schedule.failures, limit-2) // The waits grow no further than with no gate.
	return c.spent-c.paced < limit
}

// plan returns the wait after a failure that is worth a retry, or gives up at the limit that forbids one.
func (c *Call) plan(ctx context.Context, now clock, hint time.Duration) time.Duration {
	own := c.nextStep()
	wait, reason := time.Duration(0), ErrMaxHint
	if hint == 0 || hint <= c.longestWait() {
		wait, reason = c.fit(ctx, now, own, hint)
	}
	if reason != nil {
		c.giveUp(ctx, now, Error{Reason: reason, cause: askedToWait("the hint is", hint)})
	}
	return wait
}

// waitForInnerGate lengthens wait to askAgain, if the limits allow that. The hint of an inner loop's gate
// is only advice, so it never ends this call.
func (c *Call) waitForInnerGate(ctx context.Context, now clock, wait, askAgain time.Duration) time.Duration {
	if askAgain > c.longestWait() {
		return wait
	}
	if longer, reason := c.fit(ctx, now, wait, askAgain); reason == nil {
		return longer
	}
	return wait
}

// longestWait returns the most that a server or a gate may ask for. A wait that the schedule could
// have chosen by itself is never too long.
func (c *Call) longestWait() time.Duration {
	if c.schedule.failures == 0 {
		return c.policy.maxHint()
	}
	return max(c.policy.maxHint(), c.policy.window(c.schedule.failures))
}

// A wait that would pass MaxElapsed ends in the last 1/lastPart of the time left.
const lastPart = 10

// fit combines the schedule's own wait with a hint, within the time that is left.
func (c *Call) fit(ctx context.Context, now clock, own, hint time.Duration) (wait time.Duration, reason error) {
	left := NoLimit
	if c.policy.MaxElapsed > 0 {
		left = c.policy.MaxElapsed - max(now().Sub(c.limitsBegan), 0)
		if left <= 0 || hint > left || own > left && c.shortened {
			return 0, ErrMaxElapsed
		}
		if own > left {
			own, c.shortened = c.policy.uniform(left-left/lastPart, left), true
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
	c.giveUp(ctx, now, Error{Reason: reason, cause: cause})
	return true
}

// giveUp ends the call with why, after adding the number of attempts and the last error to it.
func (c *Call) giveUp(ctx context.Context, now clock, why Error) {
	if c.inQueue {
		why.queue = c.turn.why
	}
	c.leaveGate(ctx, now)
	why.Attempts, why.Err = c.attempts, c.err
	c.finish(ctx, now, &why)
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
