package backoff

import (
	"context"
	"time"
)

// A Call is one run of a policy, from its first attempt to its result. It is the state machine behind
// [Policy.Do], for loops of your own:
//
//	call := policy.Start()
//	for call.Wait(ctx) {
//		call.Record(connect(ctx))
//	}
//	return call.Err()
//
// Let the loop run until Wait reports false. To end it early, record a [Permanent] error or use
// [Call.Cancel], so that [Policy.Observe] and the gate hear of the end. Your loop makes the attempts, so
// it must apply [Policy.AttemptTimeout] itself.
//
// A Call comes from [Policy.Start], and is not safe for concurrent use.
type Call struct {
	policy   Policy
	schedule schedule
	err      error // the last attempt's error, and at the end the call's

	standing
	onWake func()

	attempts  int  // in all
	spent     int  // the attempts since the limits last started
	paced     int  // those of them whose throttle a gate took
	shortened bool // MaxElapsed has shortened a wait since the limits last started
	phase     phase
	pending   bool // Next has returned a wait that ends at due

	// A time is set only if the policy has a use for it, which saves reading the clock.
	began, limitsBegan, attemptBegan, due time.Time

	timer   *time.Timer
	waitCtx context.Context // Record gives this context to the gate. It is nil under Next.
}

type phase uint8

const (
	unstarted  phase = iota
	reserving        // the gate has refused the next retry, so far
	admitting        // the next attempt is due when the wait ends
	attempting       // an attempt is out, or is yet to be judged
	over
)

// A clock is read only when the time matters.
type clock func() time.Time

// Start begins a call under p. Its time counts from the first [Call.Wait] or [Call.Next].
func (p Policy) Start() *Call { return &Call{policy: p} }

// Wait judges the last attempt and sleeps until the next is due. It reports whether to make that attempt.
// When it reports false, [Call.Err] has the result.
func (c *Call) Wait(ctx context.Context) bool {
	if c.pending {
		c.pending = false
		c.sleep(ctx, time.Until(c.due))
	}
	for {
		wait := c.advance(ctx, time.Now)
		if wait == 0 {
			c.waitCtx = ctx
			return c.phase != over
		}
		c.sleep(ctx, wait)
	}
}

// Next is like [Call.Wait], but it never sleeps and never reads the clock. It is for event loops and
// simulators. It returns (0, true) if you should make the attempt now, and (d, true) if you should ask
// again after d. It returns false when the call is over. If you ask too early, it returns what is left of
// the wait.
func (c *Call) Next(ctx context.Context, now time.Time) (wait time.Duration, ok bool) {
	if c.pending && now.Before(c.due) && ctx.Err() == nil && len(c.woken()) == 0 {
		return c.due.Sub(now), true
	}
	c.waitCtx = nil
	if c.inQueue {
		c.turn.asleep.Store(false)
	}
	wait = c.advance(ctx, func() time.Time { return now })
	if c.inQueue {
		wait = c.waitWithoutSleep(wait)
	}
	if c.pending = wait > 0; c.pending {
		c.due = now.Add(wait)
	}
	return wait, c.phase != over
}

// OnWake sets a function that is called when a gate wants [Call.Next] to be asked again before its wait is
// over. Without one, Next returns short waits while the call is in a gate's queue. Set it before the first
// Next. The function may run on any goroutine, and must neither block nor use a call or a gate.
func (c *Call) OnWake(f func()) { c.onWake = f }

// Cancel ends the call as a cancelled context would, even during an attempt. The gate gets back what it
// has granted, and the call's place in its queue. Cancel does nothing to a call that is over.
func (c *Call) Cancel(ctx context.Context, now time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	c.Next(ctx, now)
}

// Record notes the outcome of the current attempt, which is nil for a success. An attempt with no Record
// counts as a failure. Outside an attempt, Record does nothing.
//
// Call it once for each attempt. If you call it again, the last outcome decides what the call does next.
// But after [Call.Wait], the gate hears of a success at once, and no later Record can take that back.
func (c *Call) Record(err error) {
	if c.phase != attempting {
		return
	}
	c.err = err
	// Loops often return straight after a success. A gate that heard only of failures would shut them out.
	if err == nil && c.admitted && c.waitCtx != nil {
		c.reportSuccess(c.waitCtx)
	}
}

// Attempts returns the number of attempts begun, so it is 1 during the first.
// [Progress] and [Policy.ResetAfter] do not reset it.
func (c *Call) Attempts() int { return c.attempts }

// Err returns what [Policy.Do] would, once the call is over. Until then it is the last attempt's error.
func (c *Call) Err() error { return c.err }

// advance moves the call on until it must wait, and returns that wait.
// Zero means that an attempt has begun or the call is over.
func (c *Call) advance(ctx context.Context, now clock) (wait time.Duration) {
	if c.holding {
		c.countHold(now())
	}
	switch c.phase {
	case unstarted:
		c.begin(ctx, now)
	case attempting:
		wait = c.conclude(ctx, now)
	case reserving:
		if !c.giveUpIfEnded(ctx, now) {
			wait = c.reserve(ctx, now, 0, 0)
		}
	}
	if wait == 0 && c.phase == admitting {
		wait = c.beginAttempt(ctx, now)
	}
	if c.phase == over {
		return 0
	}
	return wait
}

func (c *Call) begin(ctx context.Context, now clock) {
	c.phase = admitting
	if c.policy.MaxElapsed > 0 || c.policy.Observe != nil {
		c.began = now()
		c.limitsBegan = c.began
	}
	if err := c.policy.validate(); err != nil {
		c.err = err
		c.finish(ctx, now, nil)
	} else if c.policy.Gate != nil {
		c.turn = newTurn(ctx, &c.policy, c.onWake)
	}
}

// beginAttempt starts an attempt, unless the context has ended or the gate holds it back.
func (c *Call) beginAttempt(ctx context.Context, now clock) (wait time.Duration) {
	if c.giveUpIfEnded(ctx, now) {
		return 0
	}
	if c.policy.Gate != nil {
		wait := c.admit(ctx, now)
		if !c.admitted || c.giveUpIfEnded(ctx, now) {
			return wait
		}
	}
	if c.policy.ResetAfter > 0 || c.policy.AttemptTimeout > 0 && c.policy.Gate != nil {
		c.attemptBegan = now()
	}
	c.countAttempt()
	return 0
}

func (c *Call) countAttempt() {
	c.phase, c.err = attempting, errNotRecorded
	if c.attempts < Forever { // a 32-bit worker can get there
		c.attempts++
		c.spent++
	}
}

// woken receives when the gate wakes the call. It is nil outside a queue.
func (c *Call) woken() <-chan struct{} {
	if !c.inQueue {
		return nil
	}
	return c.turn.woken()
}

func (c *Call) sleep(ctx context.Context, d time.Duration) {
	if c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	select {
	case <-c.timer.C:
	case <-c.woken():
		// A stopped timer stays in the runtime's heap. Resetting it to an earlier time would make the runtime go
		// through the timers of all the waiting calls.
		c.timer.Stop()
		c.timer = nil
	case <-ctx.Done():
		c.timer.Stop()
	}
}
