package backoffredis

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A Budget is a [gate.Budget] whose tokens every process with the same Key shares. A retry asks Redis for its
// token, and waits if there is none. If Redis is slow or fails, each process spends only its share of the
// tokens that the fleet had.
type Budget struct {
	// Client is the connection to Redis. Key names the gate, usually after the service that it protects. Gates of
	// different types may have the same Key. If either is missing, nothing is shared, and Observe and Sync say so.
	Client redis.UniversalClient
	Key    string

	// These are as in [gate.Budget], but for the whole fleet.
	Burst                 int
	PerSuccess, PerSecond float64
	Memory                time.Duration

	// Timeout is the longest that a call waits for Redis before the gate uses its local state. Zero means 250 ms.
	// A call also waits for at most a quarter of the time to its deadline.
	Timeout time.Duration

	// Observe, if set, gets an error when sharing stops, and again whenever the error changes. It gets
	// nil when sharing resumes. The gate calls it in the background, one call at a time. It should
	// return quickly, and must not call Sync.
	Observe func(error)

	once    sync.Once
	local   gate.Budget
	account *account
}

var _ backoff.Gate = (*Budget)(nil)

func (b *Budget) init() {
	b.once.Do(func() {
		s := newStore(b.Client, budgetScript, "budget", b.Key, ":from:"+rand.Text(), ":fleet")
		a := &account{settings: settingsOf(b), store: s, rounding: mathrand.Float64()}
		a.fleet, a.share = a.settings.budgetForOneOf(1), a.settings.budgetForOneOf(assumedFleet)
		a.link = newLink(s, b.Timeout, b.Observe, a.exchange)
		b.account, b.local.Bank = a, a
	})
}

// Sync sends what this process has earned, and reads the shared budget. Call it before a short-lived
// process exits. It returns within 2 s, or within Timeout if that is longer. After an error the budget still works.
func (b *Budget) Sync(ctx context.Context) error {
	b.init()
	return b.account.link.sync(ctx)
}

// Tokens estimates the number of tokens that the fleet has at now. It does not ask Redis, so call
// [Budget.Sync] first for a current figure. If the last exchange with Redis failed, Tokens returns the
// number in this process's share.
func (b *Budget) Tokens(now time.Time) float64 {
	b.init()
	a := b.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.heard.IsZero() && a.processes > 0 {
		return a.share.Tokens(now)
	}
	return a.fleet.Tokens(now)
}

// Reserve is like [gate.Budget.Reserve]. The token is taken when the retry is due.
func (b *Budget) Reserve(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	b.init()
	return b.local.Reserve(ctx, now, t)
}

// Admit holds a retry as [gate.Budget.Admit] does. A first attempt never waits for Redis.
func (b *Budget) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	b.init()
	return b.local.Admit(ctx, now, t)
}

// Record settles an attempt as [gate.Budget.Record] does. It never waits for Redis.
func (b *Budget) Record(ctx context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	b.init()
	b.local.Record(ctx, now, t, o)
}
