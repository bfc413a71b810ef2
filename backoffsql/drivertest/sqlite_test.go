package drivertest

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
)

func TestSQLite(t *testing.T) {
	t.Parallel()
	fresh := func(t *testing.T, journal string) *bank {
		pragmas := "?_pragma=synchronous(off)&_pragma=foreign_keys(on)&_pragma=journal_mode(" + journal + ")"
		return newBank(t, open(t, "sqlite", filepath.Join(t.TempDir(), "bank.db")+pragmas))
	}
	t.Run("transfers", func(t *testing.T) { testTransfers(t, fresh(t, "wal")) })
	t.Run("failures", func(t *testing.T) { testFailures(t, fresh(t, "wal")) })
	t.Run("timeouts at any moment", func(t *testing.T) { testTimeoutsAtAnyMoment(t, fresh(t, "wal")) })

	t.Run("busy with a writer", func(t *testing.T) {
		b := fresh(t, "wal")
		b.hold(credit(0))
		must(t, b.transact(running(entry(1))))
		b.wantRetryAfter("5")
		b.wantLedger(1)
	})
	t.Run("busy with a reader at the commit", func(t *testing.T) {
		b := fresh(t, "delete")
		b.hold("SELECT * FROM accounts")
		must(t, b.transact(func(ctx context.Context, tx *sql.Tx) error {
			must(t, run(ctx, tx, entry(1)))
			return nil
		}))
		b.wantRetryAfter("5")
		b.wantLedger(1)
	})
	t.Run("stale snapshot", func(t *testing.T) { testStaleRead(t, fresh(t, "wal"), nil, "517") })
	t.Run("deferred constraint", func(t *testing.T) { testDeferredConstraint(t, fresh(t, "wal"), "787") })
	t.Run("attempt timeout", func(t *testing.T) {
		testAttemptTimeout(t, fresh(t, "wal"), "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT COUNT(*) FROM n")
	})
}
