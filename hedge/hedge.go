// Package hedge makes the slowest calls faster. If an attempt takes unusually long, it starts a second
// one, called a hedge, and uses whichever succeeds first.
//
//	var hedger hedge.Hedger
//
//	user, err := hedge.Value(ctx, &hedger, loadUser, nil)
//
// A budget keeps hedges to a small share of the calls, so they cannot overload a server that is slow
// for everyone. Hedge only work that is safe to do twice at the same time.
//
// A hedge is not a retry: a call that fails quickly is returned as it is. To retry too, call [Value]
// inside [backoff.Value].
package hedge

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/backoff/backoff"
)

// Value calls fn on the calling goroutine. If that takes longer than h's delay, and h's budget allows,
// it calls fn a second time on another goroutine.
//
// The first success or [backoff.Permanent] error wins, and cancels the other attempt's context. If both
// attempts fail in other ways, the first attempt's result is returned. Value waits for both attempts, so
// fn must return soon after its context ends. A panic in either attempt passes to the caller.
//
// Pass release if a result holds something open, as a response does. It gets the result that lost, unless
// that is a zero value that came with an error.
//
// Without release, both attempts' contexts end when Value returns. With release, the returned result may
// keep using its context, which then lasts until ctx ends. So cancel ctx when you are done with the result.
func Value[T any](ctx context.Context, h *Hedger, fn func(context.Context) (T, error), release func(T)) (T, error) {
	r := &race[T]{fn: fn, release: release, hedgeEnded: make(chan struct{})}
	r.first.ctx, r.first.cancel = context.WithCancel(ctx)
	r.hedge.ctx, r.hedge.cancel = context.WithCancel(ctx)
	var returned *attempt[T]
	defer func() { r.cleanUp(returned) }()

	delay, known := h.begin()
	began := time.Now()
	if known {
		r.timer = time.AfterFunc(delay, func() { r.runHedge(h) })
	}
	r.run(&r.first, &r.hedge)
	late := r.waitForHedge()
	won := r.winner.Load() == &r.hedge
	if late || r.first.decisive() {
		h.learn(time.Since(began), late, won)
	}

	if r.panicked != nil {
		panic(r.panicked)
	}
	returned = &r.first
	if won {
		returned = &r.hedge
		h.won()
	}
	return returned.result, returned.err
}

// A race is one call's two attempts.
type race[T any] struct {
	fn      func(context.Context) (T, error)
	release func(T)

	first, hedge attempt[T]
	winner       atomic.Pointer[attempt[T]]

	timer      *time.Timer   // It starts the hedge. It is nil once nothing is left to wait for.
	hedgeEnded chan struct{} // It is closed when the timer's function returns.
	panicked   any           // what the hedge panicked with
}

type attempt[T any] struct {
	ctx    context.Context
	cancel context.CancelFunc

	returned bool
	result   T
	err      error
}

// decisive reports whether the attempt's outcome makes the other attempt pointless.
func (a *attempt[T]) decisive() bool { return a.err == nil || backoff.IsPermanent(a.err) }

func (a *attempt[T]) hasResult() bool {
	return a.returned && (a.err == nil || backoff.NonZero(a.result))
}

func (r *race[T]) run(a, other *attempt[T]) {
	a.result, a.err = r.fn(a.ctx)
	a.returned = true
	if a.decisive() && r.winner.CompareAndSwap(nil, a) {
		other.cancel()
	}
}

func (r *race[T]) runHedge(h *Hedger) {
	defer close(r.hedgeEnded)
	defer func() {
		if r.panicked = recover(); r.panicked != nil {
			r.first.cancel()
		}
	}()
	if r.hedge.ctx.Err() == nil && h.spend() {
		r.run(&r.hedge, &r.first)
	}
}

// waitForHedge stops the timer, or waits for what it started. It reports whether the timer had fired.
func (r *race[T]) waitForHedge() (fired bool) {
	if fired = r.timer != nil && !r.timer.Stop(); fired {
		<-r.hedgeEnded
	}
	r.timer = nil
	return fired
}

// cleanUp ends the attempts and releases their results, except what the caller gets. After a panic,
// returned is nil.
func (r *race[T]) cleanUp(returned *attempt[T]) {
	if returned == nil {
		r.hedge.cancel()
		r.waitForHedge()
	}
	for _, a := range []*attempt[T]{&r.first, &r.hedge} {
		open := r.release != nil && a.hasResult()
		if open && a == returned {
			continue
		}
		a.cancel()
		if open {
			r.release(a.result)
		}
	}
}
