package backoffsql

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// afterDeadline is how long a driver may still answer after the context's deadline. A driver that watches
	// the context returns within it.
	afterDeadline = 50 * time.Millisecond

	// afterCancel is how long a driver may still answer after a cancellation. Callers cancel as a matter of
	// routine, so there must be time for a slow but healthy commit, whose outcome would otherwise be lost.
	afterCancel = 5 * time.Second
)

var (
	errNoAnswer = errors.New("the database did not answer")
	errGoexit   = errors.New("backoffsql: a function of TxFuncs ended its goroutine")
)

// await calls step, and limits the wait for it once ctx has ended. This is needed because lib/pq and the MySQL
// driver ignore the context in some steps. If step returns after that, late gets its result.
func await[T any](ctx context.Context, step func(context.Context) (T, error), late func(T, error)) (T, error) {
	if ctx.Done() == nil {
		return step(ctx)
	}

	var (
		result   T
		err      = errGoexit
		panicked any
		done     = make(chan struct{})
	)
	go func() {
		defer close(done)
		defer func() { panicked = recover() }()
		result, err = step(ctx)
	}()
	outcome := func() (T, error) {
		<-done
		if panicked != nil {
			panic(panicked)
		}
		return result, err
	}

	if closesInTime(ctx, done) {
		return outcome()
	}
	go func() { late(outcome()) }()
	var none T
	return none, fmt.Errorf("%w: %w", errNoAnswer, ctx.Err())
}

// awaitErr is await for a step that leaves nothing to clean up.
func awaitErr(ctx context.Context, step func(context.Context) error) error {
	_, err := await(ctx, func(ctx context.Context) (bool, error) { return false, step(ctx) }, func(bool, error) {})
	return err
}

func closesInTime(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	grace := afterCancel
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < afterCancel {
		grace = max(time.Until(deadline), 0) + afterDeadline
	}
	select {
	case <-done:
		return true
	case <-time.After(grace):
		return false
	}
}
