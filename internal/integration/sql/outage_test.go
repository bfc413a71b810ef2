package sql

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffsql"
	"github.com/backoff/backoff/internal/testserver"
)

// The proxy stays silent until the test ends, so these three tests hang if the call waits for the driver.

func (on target) testSilentCommit(t *testing.T, lib library) {
	b, transact, p := on.through(t, lib)
	if err := transact(
		p.goSilentAt(t, "commit"),
		b.policy,
		statements(entry(1)),
	); !errors.Is(
		err,
		backoffsql.ErrCommitUnknown,
	) {
		t.Errorf("got %v, want ErrCommitUnknown", err)
	}
	b.wantLedger(1)
}

func (on target) testSilentRollback(t *testing.T, lib library) {
	b, transact, p := on.through(t, lib)
	errApp := errors.New("insufficient funds")
	err := transact(p.goSilentAt(t, "rollback"), b.policy, func(exec func(string) error) error {
		must(t, exec(entry(1)))
		return errApp
	})
	if !errors.Is(err, errApp) || p.dropped.Load() != 1 {
		t.Errorf("got %v after %d lost replies, want the application's error after one", err, p.dropped.Load())
	}
	b.wantLedger()
}

func (on target) testSilentBegin(t *testing.T) {
	b, transact, p := on.through(t, on.databaseSQL)
	if err := transact(
		p.goSilentAt(t, on.begin),
		b.policy,
		statements(entry(1)),
	); !errors.Is(
		err,
		context.DeadlineExceeded,
	) {
		t.Errorf("got %v, want the context's error", err)
	}
	b.wantLedger()
}

func (on target) testNoFreeSlot(t *testing.T) {
	b := on.fresh(t)
	// A server frees a slot some time after its client has gone.
	awaitOnlySession := func() {
		for sessions := 0; sessions != 1; time.Sleep(time.Millisecond) {
			must(t, b.QueryRowContext(t.Context(), on.countSessions).Scan(&sessions))
		}
	}
	awaitOnlySession()
	defer awaitOnlySession()

	db := open(t, on.driver, on.source(on.server.Addr))
	defer db.Close()
	var held []*sql.Conn
	for conn, err := db.Conn(t.Context()); err == nil; conn, err = db.Conn(t.Context()) {
		defer conn.Close()
		held = append(held, conn)
	}
	b.atFirstRetry(func() { must(t, held[0].Close()) })
	must(t, backoffsql.Transact(t.Context(), db, b.policy, nil, running(entry(1))))
	b.wantRetryAfter(on.noSlot)
	b.wantLedger(1)
}

// testRestart stops the server in the middle of a transaction, and starts it again after a connect has failed.
func (on target) testRestart(t *testing.T) {
	b := on.fresh(t)
	b.exec(on.flush)
	observe := b.policy.Observe
	b.policy.Observe = func(ctx context.Context, e backoff.Event) {
		observe(ctx, e)
		if e.Attempt == 2 {
			on.server.Start()
		}
	}
	must(t, b.transact(func(ctx context.Context, tx *sql.Tx) error {
		must(t, run(ctx, tx, entry(1)))
		if len(b.retried) == 0 {
			on.server.Stop()
		}
		return run(ctx, tx, credit(0))
	}))
	b.wantLedger(1)
}

func (on target) testPgBouncer(t *testing.T) {
	// The proxy is behind the pooler, so it is the pooler that loses its server.
	pooled := func(t *testing.T, settings string) (*bank, *proxy) {
		b, p := on.fresh(t), startProxy(t, on.server.Addr)
		pooler := testserver.PgBouncer(
			t,
			&testserver.Server{Port: p.addr.Port},
			"pool_mode = transaction\n"+settings,
			testserver.Options{},
		)
		b.connectWith(on.driver, on.source(pooler.Addr))
		b.policy.Attempts = 10
		return b, p
	}
	t.Run("server lost in the transaction", func(t *testing.T) {
		b, p := pooled(t, "")
		p.dropReplyTo("update accounts")
		must(t, b.transact(running(entry(1), credit(0))))
		if on.driver == "pgx" { // Lib/pq hides the code.
			b.wantRetryAfter("08P01")
		}
		b.wantLedger(1)
	})
	t.Run("server lost at the commit", func(t *testing.T) {
		b, p := pooled(t, "")
		p.dropReplyTo("commit")
		if err := b.transact(running(entry(1))); !errors.Is(err, backoffsql.ErrCommitUnknown) {
			t.Errorf("got %v, want ErrCommitUnknown", err)
		}
		b.wantLedger(1)
	})
	t.Run("no free slot", func(t *testing.T) {
		b, _ := pooled(t, "max_client_conn = 1")
		only, err := b.Conn(t.Context())
		must(t, err)
		b.atFirstRetry(func() { must(t, only.Close()) })
		must(t, b.transact(running(entry(1))))
		b.wantRetryAfter("08P01")
		b.wantLedger(1)
	})
	t.Run("no free server", func(t *testing.T) {
		b, _ := pooled(t, "default_pool_size = 1\nquery_wait_timeout = 0.2")
		b.policy.Attempts = backoff.Forever
		b.hold(credit(0))
		must(t, b.transact(running(entry(1))))
		b.wantLedger(1)
	})
	t.Run("transactions not allowed", func(t *testing.T) {
		b, _ := pooled(t, "pool_mode = statement")
		b.policy.Attempts = 2
		if err := b.transact(running()); err == nil || on.driver == "pgx" && len(b.retried) != 0 {
			t.Errorf("got %v after %d retries, want the pooler's refusal at once", err, len(b.retried))
		}
	})
}
