//go:build linux

package drivertest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/backoff/backoff/backoffsql"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	on := target{
		socket: startPostgres(t),
		source: func(p *proxy) string {
			return fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", p.addr)
		},
		begin:         "begin",
		shortLockWait: "SET LOCAL lock_timeout = '10ms'",
		sessionID:     "SELECT pg_backend_pid()",
		kill:          "SELECT pg_terminate_backend(%d)",
		deadlock:      "40P01", lockTimeout: "55P03",
	}
	for _, driver := range []struct{ name, registered string }{{"pgx", "pgx"}, {"pq", "postgres"}} {
		on.driver = driver.registered
		t.Run(driver.name, func(t *testing.T) {
			on.test(t)
			t.Run("serialization failure", func(t *testing.T) { testStaleRead(t, on.fresh(t), serializable, "40001") })
			t.Run("serialization failure at the commit", func(t *testing.T) { testWriteSkew(t, on.fresh(t)) })
			t.Run("deferred constraint", func(t *testing.T) { testDeferredConstraint(t, on.fresh(t), "23503") })
			t.Run("ignored error", func(t *testing.T) { testIgnoredError(t, on.fresh(t)) })
		})
	}
	t.Run("pgx directly", on.testPgxDirectly)
}

// testWriteSkew commits a rival after the transaction's last statement, so only its commit can fail.
func testWriteSkew(t *testing.T, b *bank) {
	const readAll = "SELECT SUM(balance) FROM accounts"
	must(t, b.transact(func(ctx context.Context, tx *sql.Tx) error {
		must(t, run(ctx, tx, readAll, entry(1), credit(0)))
		if len(b.retried) == 0 {
			must(t, b.transact(running(readAll, credit(1))))
		}
		return nil
	}))
	b.wantRetryAfter("40001")
	b.wantLedger(1)
}

func testIgnoredError(t *testing.T, b *bank) {
	err := b.transact(func(ctx context.Context, tx *sql.Tx) error {
		_ = run(ctx, tx, entry(1), "SELECT 1/0")
		return nil
	})
	if err == nil || errors.Is(err, backoffsql.ErrCommitUnknown) {
		t.Errorf("got %v, want the driver's word that the commit was a rollback", err)
	}
	b.wantLedger()
}

func (on target) testPgxDirectly(t *testing.T) {
	b, p := on.proxied(t)
	conn, err := pgx.Connect(t.Context(), on.source(p))
	must(t, err)
	defer conn.Close(t.Context())

	runs := 0
	err = transactWithPgx(t.Context(), conn, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), entry(1))
		must(t, err)
		if runs++; runs == 1 {
			b.exec(credit(0))
		} else {
			p.dropReplyTo("commit")
		}
		_, err = tx.Exec(t.Context(), credit(0))
		return err
	})
	if err == nil || backoffsql.Retryable(err) || runs != 2 {
		t.Errorf("got %v after %d runs, want a retry after the conflict and none after the lost commit", err, runs)
	}
	b.wantLedger(1)
}
