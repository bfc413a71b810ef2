package backoffsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/errtree"
)

// A transaction is the work that TransactWith repeats.
type transaction[Tx any] struct {
	funcs    TxFuncs[Tx]
	fn       func(context.Context, Tx) error
	hasGate  bool
	readOnly bool // by the program's own options
	rejected bool // an attempt has met mysqlRejected while readOnly
}

// attempt runs the transaction once. The same error from a driver means different things before and during the
// commit, so each step marks its own errors.
func (t *transaction[Tx]) attempt(ctx context.Context) error {
	tx, err := t.begin(ctx)
	if err != nil {
		return err
	}
	if err := t.run(ctx, tx); err != nil {
		return t.abort(ctx, tx, err)
	}
	return t.commit(ctx, tx)
}

func (t *transaction[Tx]) begin(ctx context.Context) (Tx, error) {
	tx, err := await(ctx, t.funcs.Begin, func(tx Tx, err error) {
		if err == nil {
			_ = t.funcs.Rollback(ctx, tx) // Nobody is left to hear of an error.
		}
	})
	switch {
	case err == nil:
		noteReached(t.funcs.DB)
		return tx, nil
	case t.failedOver(err):
		return tx, t.reconnect(ctx, err)
	case unavailable(err), nameIsAway(t.funcs.DB, err):
		return tx, lostBeforeCommit(ctx, err)
	case t.hasGate && has(err, unknownHost):
		// This is not retried, but a gate must not take it for the answer of a healthy server.
		return tx, databaseFailed(ctx, err)
	}
	return tx, t.uncommitted(ctx, err)
}

// run calls the user's function, and rolls back if it panics.
func (t *transaction[Tx]) run(ctx context.Context, tx Tx) error {
	returned := false
	defer func() {
		if !returned {
			_ = t.rollback(ctx, tx) // The panic matters more.
		}
	}()
	err := t.fn(ctx, tx)
	returned = true
	return err
}

// abort rolls back after the user's function gave err.
func (t *transaction[Tx]) abort(ctx context.Context, tx Tx, err error) error {
	failedOver := t.failedOver(err) && !sessionWritable(ctx, tx, err)
	rollbackErr := t.rollback(ctx, tx)
	// An EOF or a reset can come from anything that the function talks to. It came from the database only if the
	// rollback fails too.
	rollbackFailed := rollbackErr != nil && !errors.Is(rollbackErr, sql.ErrTxDone)
	rejected := rollbackFailed && mysqlRejected(t.funcs.DB, err)
	switch {
	case endedByUser(ctx, rollbackErr):
		return err // The function may have committed, so a timeout or a lost connection proves nothing.
	case rejected && t.readOnly && t.rejected:
		// Once, this can be a lost connection. Twice, it is the program that writes in a read-only transaction.
	case rejected && t.readOnly:
		t.rejected = true
		return lostBeforeCommit(ctx, err)
	case rejected, failedOver:
		return t.reconnect(ctx, err)
	case rollbackFailed && disconnected(err):
		return lostBeforeCommit(ctx, err)
	}
	return t.uncommitted(ctx, err)
}

func (t *transaction[Tx]) commit(ctx context.Context, tx Tx) error {
	cleanUp := func(_ bool, err error) {
		if err != nil {
			_ = t.rollback(ctx, tx) // A refused commit can leave the transaction open.
		}
	}
	skipped, err := await(ctx, func(ctx context.Context) (bool, error) {
		// Once Commit is called, the context's error no longer proves that nothing was sent. So this check comes
		// at the last moment, on the same goroutine.
		if err := ctx.Err(); err != nil {
			return true, err
		}
		return false, t.funcs.Commit(ctx, tx)
	}, cleanUp)
	if skipped {
		return t.abort(ctx, tx, err)
	}
	if !errors.Is(err, errNoAnswer) {
		cleanUp(false, err)
	}
	switch {
	case err == nil:
		return nil
	case endedByUser(ctx, err):
		return backoff.Permanent(fmt.Errorf("backoffsql: leave Commit and Rollback to Transact: %w", err))
	case t.failedOver(err), mysqlRejected(t.funcs.DB, err):
		return t.reconnect(ctx, err)
	case errors.Is(err, sql.ErrTxDone), has(err, rolledBack|conflict):
		if disconnected(err) {
			return lostBeforeCommit(ctx, err)
		}
		return t.uncommitted(ctx, err)
	}
	return backoff.Permanent(databaseFailed(ctx, fmt.Errorf("%w: %s", ErrCommitUnknown, err.Error())))
}

func (t *transaction[Tx]) rollback(ctx context.Context, tx Tx) error {
	return awaitErr(ctx, func(ctx context.Context) error { return t.funcs.Rollback(ctx, tx) })
}

// failedOver reports whether new connections may cure err, and the pool can be made to open them.
func (t *transaction[Tx]) failedOver(err error) bool {
	return !t.readOnly && (t.funcs.DB != nil || t.funcs.ResetPool != nil) && has(err, readOnly)
}

// reconnect empties the pool, and makes err [Retryable].
func (t *transaction[Tx]) reconnect(ctx context.Context, err error) error {
	_ = awaitErr(ctx, func(ctx context.Context) error {
		if t.funcs.ResetPool != nil {
			t.funcs.ResetPool()
		} else {
			closeIdle(ctx, t.funcs.DB)
		}
		return nil
	})
	return lostBeforeCommit(ctx, err)
}

// endedByUser reports whether err, from a commit or a rollback, shows that the user's function had already ended
// the transaction. When the context ends, database/sql rolls back by itself. Pgx never does.
func endedByUser(ctx context.Context, err error) bool {
	return errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil ||
		errtree.Any(err, func(err error) bool { return err.Error() == "tx is closed" })
}

// uncommitted takes the error of an attempt that kept its connection, and certainly did not commit. It makes that
// error [Retryable] if the attempt timed out.
func (t *transaction[Tx]) uncommitted(ctx context.Context, err error) error {
	switch {
	case endedByDeadline(ctx, err):
		return lostBeforeCommit(ctx, err)
	case t.hasGate && has(err, conflict|stale):
		return backoff.WithVerdict(err, backoff.Healthy) // The retry is part of a database's normal work.
	}
	return err
}

// lostBeforeCommit makes the error of an attempt that timed out or had no working connection [Retryable].
func lostBeforeCommit(ctx context.Context, err error) error {
	if endedByDeadline(ctx, err) && !errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return &beforeCommitError{databaseFailed(ctx, err)}
}

func endedByDeadline(ctx context.Context, err error) bool {
	return errors.Is(ctx.Err(), context.DeadlineExceeded) &&
		(errors.Is(err, context.DeadlineExceeded) || has(err, interrupted) || disconnected(err))
}

// databaseFailed makes a gate count err as a failure, even if err is not retried. If the caller cancelled, err
// says nothing about the database.
func databaseFailed(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return backoff.WithVerdict(err, backoff.Failed)
}

// A beforeCommitError is a timeout or a connection error that is known to have come before the commit.
type beforeCommitError struct{ error }

func (e *beforeCommitError) Unwrap() error { return e.error }
