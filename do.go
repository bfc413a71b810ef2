package backoff

import (
	"context"
	"time"
)

// Do calls fn until it returns nil, and waits between attempts as p says.
//
// If an error is [Permanent], or [Policy.RetryIf] rejects it, Do returns that error. If a limit, the
// gate or the end of ctx stops the call, Do returns an [*Error] that wraps the last error. A success
// counts even if ctx ended meanwhile.
//
// Do runs fn on the calling goroutine and starts no other. A panic in fn passes through.
func (p Policy) Do(ctx context.Context, fn func(context.Context) error) (err error) {
	if p.firstTryNeedsNoCall() && ctx.Err() == nil {
		if err = fn(ctx); err == nil {
			return nil
		}
	}
	return p.loop(ctx, fn, err)
}

// firstTryNeedsNoCall reports whether p is valid, and nothing in it must know of an attempt before it begins.
// Most calls succeed at once, and this saves them from building a Call.
func (p *Policy) firstTryNeedsNoCall() bool {
	if p.Gate != nil || p.Observe != nil || p.MaxElapsed|p.AttemptTimeout|p.ResetAfter != 0 {
		return false
	}
	plainlyValid := p.Growth == nil && p.Jitter == 0 && p.Slot|p.MaxHint == 0 &&
		uint(p.Attempts) < Forever && p.Base >= 0 && (p.Cap >= p.Base || p.Cap == 0)
	return plainlyValid || p.validate() == nil
}

// loop runs a call to its end. If first is not nil, the first attempt has already failed with it.
func (p *Policy) loop(ctx context.Context, fn func(context.Context) error, first error) error {
	call := Call{policy: *p}
	if first != nil {
		call.countAttempt()
		call.Record(first)
	}
	if p.Gate != nil {
		defer call.leaveGate(ctx, time.Now) // It has work to do only after a panic.
	}
	for call.Wait(ctx) {
		call.Record(call.attempt(ctx, fn))
	}
	return call.Err()
}

func (c *Call) attempt(ctx context.Context, fn func(context.Context) error) error {
	if c.turn != nil {
		ctx = &c.turn.attempt
	}
	if c.policy.AttemptTimeout == 0 {
		return fn(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, c.policy.AttemptTimeout)
	defer cancel()
	return fn(ctx)
}
