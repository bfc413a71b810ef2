package backoff

import (
	"context"
	"reflect"
	"time"
)

// Do calls fn until it returns nil, and waits between attempts as p says.
//
// An error that is not retried, being [Permanent] or rejected by [Policy.RetryIf], comes back as fn
// returned it. If a limit, the gate or the end of ctx stops the call, the result is an [*Error] that
// wraps the last error. A success is a success even if ctx ended meanwhile.
//
// Do runs fn on the calling goroutine and starts no other. A panic in fn passes through.
func (p Policy) Do(ctx context.Context, fn func(context.Context) error) (err error) {
	if (p.plain() || p.unwatched()) && ctx.Err() == nil {
		if err = fn(ctx); err == nil {
			return nil
		}
	}
	return p.loop(ctx, fn, err)
}

// Value is [Policy.Do] for a function with a result. It returns the last attempt's result, with an
// error too.
func Value[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (result T, err error) {
	if (p.plain() || p.unwatched()) && ctx.Err() == nil {
		if result, err = fn(ctx); err == nil {
			return result, nil
		}
	}
	last := result // the closure shares a copy, so that a success stays in registers
	err = p.loop(ctx, func(ctx context.Context) (err error) {
		last, err = fn(ctx)
		return err
	}, err)
	return last, err
}

// Until is [Value] that also tries again until done accepts the result. It returns the last result
// that came without an error. If it gives up on one that was not accepted, the error matches [ErrNotDone].
func Until[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error), done func(T) bool) (result T, err error) {
	err = p.Do(ctx, func(ctx context.Context) error {
		latest, err := fn(ctx)
		if err != nil {
			return err
		}
		if result = latest; !done(result) {
			return ErrNotDone
		}
		return nil
	})
	return result, err
}

// Decorate returns fn with retries built in: each call is a [Value], or with done an [Until] that
// wants a result which all of done accept. The new function is safe for concurrent use if fn is.
//
// With [Squares] and [NonZero], this is the classic slotted retry decorator.
func Decorate[A, T any](p Policy, fn func(context.Context, A) (T, error), done ...func(T) bool) func(context.Context, A) (T, error) {
	allDone := func(result T) bool {
		for _, accepts := range done {
			if !accepts(result) {
				return false
			}
		}
		return true
	}
	return func(ctx context.Context, arg A) (T, error) {
		attempt := func(ctx context.Context) (T, error) { return fn(ctx, arg) }
		if len(done) == 0 {
			return Value(ctx, p, attempt)
		}
		return Until(ctx, p, attempt, allDone)
	}
}

// NonZero reports whether v holds something: it is not its type's zero value, nor an empty slice or
// map. An interface is judged by the value in it. Pass NonZero to [Until] or [Decorate].
func NonZero[T any](v T) bool {
	switch value := reflect.ValueOf(v); value.Kind() {
	case reflect.Invalid:
		return false
	case reflect.Slice, reflect.Map:
		return value.Len() > 0
	default:
		return !value.IsZero()
	}
}

// unwatched reports whether p is valid and nothing in it needs to know of an attempt beforehand.
// The first attempt, where most calls end, can then be made without a Call.
func (p *Policy) unwatched() bool {
	return p.Gate == nil && p.Observe == nil && p.MaxElapsed|p.AttemptTimeout|p.ResetAfter == 0 && p.validate() == nil
}

// plain picks out the commonest of the unwatched policies, with a test small enough to be inlined.
func (p *Policy) plain() bool {
	return p.Slot|p.MaxElapsed|p.AttemptTimeout|p.ResetAfter|p.MaxHint == 0 &&
		p.Growth == nil && p.Jitter == 0 && p.Gate == nil && p.Observe == nil &&
		uint(p.Attempts) < Forever && p.Base >= 0 && (p.Cap >= p.Base || p.Cap == 0)
}

// loop runs a call to its end. If first is set, the first attempt has already failed with it.
func (p *Policy) loop(ctx context.Context, fn func(context.Context) error, first error) error {
	var call Call
	call.policy = *p // a literal would be built aside and then copied
	if first != nil {
		call.countAttempt()
		call.Record(first)
	}
	if p.Gate != nil {
		defer call.settle(ctx, time.Now, Abandoned) // grants are left only after a panic
	}
	for call.Wait(ctx) {
		call.Record(p.attempt(ctx, fn))
	}
	return call.Err()
}

func (p *Policy) attempt(ctx context.Context, fn func(context.Context) error) error {
	if p.AttemptTimeout == 0 {
		return fn(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, p.AttemptTimeout)
	defer cancel()
	return fn(ctx)
}
