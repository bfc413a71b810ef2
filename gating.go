package backoff

import (
	"context"
	"errors"
	"time"
)

// This file is the call's side of the Gate interface.

// A standing is what a call must remember about its gate.
type standing struct {
	turn *Turn

	// What the gate has granted and is yet to hear about.
	reserved, admitted bool
	admittedAt         time.Time

	inQueue bool
	holding bool // The gate has held the call since askedAt.
	askedAt time.Time

	delays, queueTime time.Duration // since the last attempt
	queued            time.Duration // in all, for Event.Queued
}

// reserve asks the gate for a retry that is planned to follow wait, and returns the wait in force.
// The gate may shorten that wait, but not below hint.
func (c *Call) reserve(ctx context.Context, now clock, wait, hint time.Duration) time.Duration {
	var hold time.Duration
	c.turn.waitLimit = NoLimit
	switch delay, refusal := c.policy.Gate.Reserve(ctx, now(), c.turn); {
	case refusal != nil && c.phase == reserving:
		hold = c.refused(ctx, now, delay, refusal, c.nextStep)
	case refusal != nil:
		c.phase = reserving
		hold = c.refused(ctx, now, delay, refusal, noStep) // The planned wait is this retry's step.
	default:
		c.phase, c.reserved = admitting, true
		wait = min(wait, max(c.turn.waitLimit, hint))
		if delay > 0 {
			hold = c.delayed(ctx, now, delay)
		}
	}
	if hold > wait {
		c.holding, c.askedAt = true, now().Add(wait)
	}
	return max(wait, hold)
}

// admit asks the gate for an attempt now, and returns zero or how long to hold it back.
func (c *Call) admit(ctx context.Context, now clock) time.Duration {
	at, t := now(), c.turn
	if c.inQueue && len(t.woken()) > 0 {
		<-t.woken()
	}
	t.queued, t.tookThrottle, t.tookBusy = false, false, false
	delay, refusal := c.policy.Gate.Admit(ctx, at, t)
	if refusal == nil || ctx.Err() == nil { // If the context ends at the same moment, the call still ends in the queue.
		c.inQueue = t.queued && delay > 0 && refusal == nil
	}
	if refusal == nil && delay <= 0 {
		c.admitted, c.admittedAt, c.delays, c.queueTime = true, at, 0, 0
		return 0
	}
	c.holding, c.askedAt = true, at
	switch {
	case refusal != nil:
		return c.refused(ctx, now, delay, refusal, c.nextStep)
	case c.inQueue:
		return c.waitInQueue(ctx, now, delay)
	}
	return c.delayed(ctx, now, delay)
}

// countHold adds up the time for which the gate has held the call.
func (c *Call) countHold(now time.Time) {
	held := max(now.Sub(c.askedAt), 0)
	c.holding, c.queued = false, plus(c.queued, held)
	if c.inQueue {
		c.queueTime = plus(c.queueTime, held)
	}
}

// waitInQueue returns how long to sleep in a gate's queue, or gives up at a limit that the user has written.
// The queue keeps callers apart, so the sleep needs no jitter.
func (c *Call) waitInQueue(ctx context.Context, now clock, delay time.Duration) time.Duration {
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	left, reason := NoLimit, ErrMaxHint
	if c.policy.MaxHint > 0 {
		left = c.longestWait() - plus(c.delays, c.queueTime)
	}
	if rest := c.policy.MaxElapsed - now().Sub(c.limitsBegan); c.policy.MaxElapsed > 0 && rest < left {
		left, reason = rest, ErrMaxElapsed
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Sub(now()) <= left {
		left, reason = deadline.Sub(now()), ErrDeadline
	}
	if expected := c.turn.expected; left <= 0 || expected > left {
		c.giveUp(ctx, now, heldTooLong(reason, plus(c.queueTime, expected), expected))
		return 0
	}
	return min(delay, left)
}

// waitWithoutSleep returns a queue's wait for the caller of Next, who can be woken only through OnWake.
func (c *Call) waitWithoutSleep(wait time.Duration) time.Duration {
	c.turn.asleep.Store(true)
	switch {
	case len(c.woken()) > 0:
		return time.Nanosecond
	case c.onWake == nil:
		return min(wait, max(c.turn.expected/4, c.queueTime/8, spinFloor))
	}
	return wait
}

// delayed returns a gate's delay with jitter, or gives up if that passes a limit.
func (c *Call) delayed(ctx context.Context, now clock, delay time.Duration) time.Duration {
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	c.delays = plus(c.delays, delay)
	hold := c.delays
	if c.policy.MaxHint > 0 {
		hold = plus(hold, c.queueTime)
	}
	wait, reason := time.Duration(0), ErrMaxHint
	if hold <= c.longestWait() {
		wait, reason = c.fit(ctx, now, 0, delay)
	}
	if reason != nil {
		c.giveUp(ctx, now, heldTooLong(reason, hold, delay))
	}
	return wait
}

func heldTooLong(reason error, hold, askAgain time.Duration) Error {
	return Error{
		Reason: reason,
		cause:  askedToWait("the gate's hold is", hold),
		gate:   mark(reason, marks{askAgain: askAgain}),
	}
}

// refused gives up, or under Forever returns the wait before asking again. That is at least step, so that
// no gate can make a worker spin.
func (c *Call) refused(
	ctx context.Context, now clock, delay time.Duration, refusal error, step func() time.Duration,
) time.Duration {
	if c.giveUpIfEnded(ctx, now) { // A gate that blocks may have refused only because of that.
		return 0
	}
	why := Error{Reason: refusal, gate: mark(refusal, marks{askAgain: max(delay, 0)})}
	if c.policy.Attempts != Forever {
		c.giveUp(ctx, now, why)
		return 0
	}
	wait, reason := c.fit(ctx, now, step(), max(delay, spinFloor))
	if reason != nil {
		why.Reason, why.cause = reason, why.Reason
		c.giveUp(ctx, now, why)
	}
	return wait
}

func (c *Call) nextStep() time.Duration { return c.schedule.next(&c.policy) }
func noStep() time.Duration             { return 0 }

// A retryKind says what a retry needs from the gate.
type retryKind uint8

const (
	freeRetry  retryKind = iota
	paidRetry            // It needs a grant of Reserve.
	pacedRetry           // A gate has taken the throttle.
)

// reportToGate tells the gate how the attempt went. A final attempt is not retried, and one that restarts
// the schedule made progress.
func (c *Call) reportToGate(ctx context.Context, now clock, m marks, final, restart bool) retryKind {
	t := c.turn
	o := Outcome{Verdict: Failed, Hint: m.hintForGate(), Busy: m.busy}
	o.Paced = m.throttled && t.tookThrottle || m.busy && t.tookBusy
	benign := m.polling || restart
	slowed := o.Paced || m.throttled && o.Hint > 0
	switch {
	case m.hasVerdict:
		o.Verdict = m.verdict
	case c.err == nil, benign:
		o.Verdict = Healthy
	case slowed, errors.Is(ctx.Err(), context.Canceled):
		o.Verdict = Abandoned
	case final && !m.innerGaveUp && ctx.Err() == nil && !c.reachedTimeout(now):
		o.Verdict = Healthy
	}
	o.TimedOut = o.Verdict == Failed && (c.reachedTimeout(now) || ctx.Err() != nil || isTimeout(c.err))
	o.Quotas, o.Open = t.attempt.collect(final)
	c.settle(ctx, now, o)
	switch {
	case o.Paced && o.Verdict != Failed:
		return pacedRetry
	case o.Verdict == Failed, !benign && !slowed:
		return paidRetry
	}
	return freeRetry
}

func (c *Call) reportSuccess(ctx context.Context) {
	const final, restart = true, false
	c.reportToGate(ctx, time.Now, marks{}, final, restart)
}

func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout()
}

// leaveGate gives back the grants and the place in a queue that the call still holds.
func (c *Call) leaveGate(ctx context.Context, now clock) {
	c.settle(ctx, now, Outcome{Verdict: Abandoned})
}

// settle tells the gate what became of what the call holds, if it holds anything.
func (c *Call) settle(ctx context.Context, now clock, o Outcome) {
	if !c.reserved && !c.admitted && !c.inQueue {
		return
	}
	o.Reserved, o.Admitted = c.reserved, c.admitted
	if c.admitted {
		o.Start = c.admittedAt
	}
	if c.phase == attempting {
		o.Err = c.err
	}
	c.reserved, c.admitted, c.inQueue = false, false, false
	c.policy.Gate.Record(ctx, now(), c.turn, o)
}
