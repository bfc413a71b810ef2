//go:build linux

package drivertest

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffsql"
)

func transactWithPgx(ctx context.Context, conn *pgx.Conn, fn func(pgx.Tx) error) error {
	policy := backoff.Policy{Attempts: 30, Base: 10 * time.Millisecond, Cap: time.Second, RetryIf: backoffsql.Retryable}
	return policy.Do(ctx, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.Serializable}, fn)
	})
}
