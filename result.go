package backoff

import (
	"context"
	"reflect"
)

// This file has the ways in for functions that have a result.

// Value is like [Policy.Do], for a function with a result. It returns the last attempt's result, even
// if that attempt failed.
func Value[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (result T, err error) {
	if p.firstTryNeedsNoCall() && ctx.Err() == nil {
		if result, err = fn(ctx); err == nil {
			return result, nil
		}
	}
	last := result // The closure shares a copy, so that a success stays in registers.
	err = p.loop(ctx, func(ctx context.Context) (err error) {
		last, err = fn(ctx)
		return err
	}, err)
	return last, err
}

// Until is like [Value], but it also tries again until done accepts the result. It returns the last result
// that came without an error. If it gives up on a result that was not accepted, the error matches [ErrNotDone].
func Until[T any](
	ctx context.Context, p Policy, fn func(context.Context) (T, error), done func(T) bool,
) (result T, err error) {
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

// Decorate returns fn with retries built in. Each call of the new function works like [Value]. If you pass
// done functions, it works like [Until], and all of them must accept the result. The new function is safe
// for concurrent use if fn is.
//
// With [Squares] and [NonZero], this is the classic slotted retry decorator.
func Decorate[A, T any](
	p Policy, fn func(context.Context, A) (T, error), done ...func(T) bool,
) func(context.Context, A) (T, error) {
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
