package backoff

import (
	"context"
	"sync"
	"time"
)

// This file has what an attempt can tell its gate besides its error.

// A Quota is what a server has said about one of its limits.
type Quota struct {
	// Name tells the quotas of one server apart.
	Name string

	// Limit is the quota's size, or zero if the server did not state it. Remaining is what is left of it.
	Limit, Remaining float64

	// Reset is the time until the window ends, or until the bucket is full again.
	Reset time.Duration

	// Refills reports that the quota is a bucket, which fills steadily. Otherwise it is a window.
	Refills bool

	// CountsCost reports that an attempt counts with its cost (see [WithCost]), and not as 1.
	CountsCost bool
}

// ReportQuotas tells the gate what the server has said about its quotas, whether or not the attempt
// succeeds. Pass the context that [Policy.Do] gave to the attempt. With no gate, it does nothing.
func ReportQuotas(ctx context.Context, quotas ...Quota) {
	if a := attemptIn(ctx); a != nil && len(quotas) > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.quotas = append(a.quotas, quotas...)
	}
}

// KeepOpen says that the attempt's answer, such as a body or a stream, is still being read after the
// attempt returns. A gate that limits concurrency then keeps the attempt's place until done is called,
// with the error that cut the answer short or with nil. Only the first call of done counts.
//
// Pass the context that [Policy.Do] gave to the attempt. An attempt that is worth a retry is never kept open.
func KeepOpen(ctx context.Context) (done func(error)) {
	a := attemptIn(ctx)
	if a == nil {
		return func(error) {}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := new(openAnswer)
	a.answer = answer
	return answer.close
}

// An attemptContext is the context of a gated call's attempts. It collects what they report.
type attemptContext struct {
	context.Context

	mu     sync.Mutex
	quotas []Quota
	answer *openAnswer
}

type attemptKey struct{}

func attemptIn(ctx context.Context) *attemptContext {
	a, _ := ctx.Value(attemptKey{}).(*attemptContext)
	return a
}

func (a *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// collect takes the report of the attempt that has ended. Only a final attempt may stay open, because the
// next one could wait for its place for ever.
func (a *attemptContext) collect(final bool) (quotas []Quota, open bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	quotas, a.quotas = a.quotas, nil
	if !final {
		a.answer = nil
	}
	return quotas, a.answer != nil
}

func (a *attemptContext) onClose(f func(error)) {
	a.mu.Lock()
	answer := a.answer
	a.mu.Unlock()
	if answer == nil {
		f(nil)
		return
	}
	answer.notify(f)
}

// An openAnswer is an answer that outlives its attempt.
type openAnswer struct {
	mu        sync.Mutex
	closed    bool
	err       error
	listeners []func(error)
}

func (a *openAnswer) notify(f func(error)) {
	a.mu.Lock()
	if !a.closed {
		a.listeners = append(a.listeners, f)
		a.mu.Unlock()
		return
	}
	a.mu.Unlock()
	f(a.err)
}

func (a *openAnswer) close(err error) {
	a.mu.Lock()
	listeners := a.listeners
	if !a.closed {
		a.closed, a.err, a.listeners = true, err, nil
	}
	a.mu.Unlock()
	for _, f := range listeners {
		f(err)
	}
}
