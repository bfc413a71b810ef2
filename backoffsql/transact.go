// Package backoffsql runs a database/sql transaction again when the database asks for that, and never
// when the transaction may have been committed.
//
// It knows the errors of pgx, lib/pq, go-sql-driver/mysql and modernc.org/sqlite, and imports none of them.
package backoffsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/backoff/backoff"
)

// ErrCommitUnknown means that a commit got no clear answer, so the transaction may or may not have taken
// effect. Match it with [errors.Is].
//
// The error that carries it is [backoff.Permanent]. It quotes the driver's error but does not wrap it,
// since drivers report a lost reply with errors that other loops take as safe to retry.
var ErrCommitUnknown = errors.New("backoffsql: the commit's outcome is unknown")

// A conflict lasts about as long as the transaction that won it, but on busy rows the loser often loses
// again: the usual 6 attempts would be spent in a third of a second.
const (
	defaultBase     = 10 * time.Millisecond
	defaultCap      = time.Second
	defaultAttempts = 30
)

// Transact runs fn in a transaction and commits it if fn returns nil. Otherwise, or if fn panics, it
// rolls back. It runs the whole transaction again after a [Retryable] error, and after a connection was
// lost or the policy's AttemptTimeout passed before the commit. Any other error of fn comes back
// unchanged, and a commit with no clear answer is [ErrCommitUnknown].
//
// Since fn may run many times, it should change nothing outside the transaction. It must return, or
// wrap with %w, the first error that a statement gives, and must not commit or roll back.
//
// If the policy has no Base and no Slot, the first window is 10 ms. If it has no Cap and no Growth
// either, windows stop growing at 1 s, and there are 30 attempts unless it sets Attempts or MaxElapsed.
// Its RetryIf, if set, replaces Retryable. Opts may be nil.
func Transact(ctx context.Context, db *sql.DB, policy backoff.Policy, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	return withDefaults(policy).Do(ctx, func(ctx context.Context) error {
		return attempt(ctx, db, opts, fn)
	})
}

func withDefaults(policy backoff.Policy) backoff.Policy {
	if policy.RetryIf == nil {
		policy.RetryIf = Retryable
	}
	if policy.Base != 0 || policy.Slot != 0 {
		return policy
	}
	if policy.Cap == 0 && policy.Growth == nil {
		policy.Cap = defaultCap
		if policy.Attempts == 0 && policy.MaxElapsed == 0 {
			policy.Attempts = defaultAttempts
		}
	}
	if policy.Cap == 0 || policy.Cap > defaultBase { // a shorter Cap is its own Base
		policy.Base = defaultBase
	}
	return policy
}

func attempt(ctx context.Context, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, opts)
	if err != nil {
		return uncommitted(ctx, err, true)
	}
	defer tx.Rollback() //nolint:errcheck // it matters only in a panic, which has no error to add to

	if err = fn(ctx, tx); err == nil {
		err = ctx.Err() // once Commit is called, the context's error no longer proves that nothing was sent
	}
	if err == nil {
		return commit(ctx, tx)
	}
	// An EOF or a reset may come from anything that fn talks to. It was the database's only if the
	// rollback fails too.
	rollbackErr := tx.Rollback()
	return uncommitted(ctx, err, rollbackErr != nil && !errors.Is(rollbackErr, sql.ErrTxDone))
}

func commit(ctx context.Context, tx *sql.Tx) error {
	switch err := tx.Commit(); {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil:
		return backoff.Permanent(fmt.Errorf("backoffsql: the function must leave Commit and Rollback to Transact: %w", err))
	case errors.Is(err, sql.ErrTxDone), refusedCommit(err):
		return uncommitted(ctx, err, true)
	default:
		return backoff.Permanent(fmt.Errorf("%w: %s", ErrCommitUnknown, err.Error()))
	}
}

// uncommitted takes the error of an attempt that certainly did not commit, and marks it for [Retryable]
// if the attempt was cut short. FromDatabase says whom a broken connection can be blamed on.
func uncommitted(ctx context.Context, err error, fromDatabase bool) error {
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	switch {
	case timedOut && errors.Is(err, context.DeadlineExceeded):
		return &cutShortError{err}
	case timedOut && (interrupted(err) || disconnected(err)):
		return &cutShortError{fmt.Errorf("%w: %w", context.DeadlineExceeded, err)}
	case fromDatabase && disconnected(err):
		return &cutShortError{err}
	}
	return err
}

// A cutShortError ended a transaction before its commit. The error inside does not say as much: the
// same one from a commit leaves the outcome open.
type cutShortError struct{ error }

func (e *cutShortError) Unwrap() error { return e.error }
