package backoffredis

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A Budget is a [gate.Budget] that every process with the same Key shares. It bounds their retries
// together, and never first attempts. Its settings are for the whole fleet: give each process the same.
//
// A retry asks Redis for its token. Successes and refunds are sent in the background, once a second.
// A process that finds the budget empty refuses without asking for the next second, unless time or its
// own calls earn a token sooner.
type Budget struct {
	// Client reaches Redis. If it is nil the budget is not shared, and says so as it does any trouble.
	Client redis.UniversalClient

	// Key names the budget, usually after the service that it protects. An empty one is not shared.
	Key string

	// Burst is the number of tokens at the start, and the most that an idle budget holds. Zero means 20.
	Burst int

	// PerSuccess is what a healthy answer to an attempt that cost no token earns. Zero means 0.1.
	PerSuccess float64

	// PerSecond is what time earns. Zero means 0.1.
	PerSecond float64

	// Memory is the time constant with which a success stops being recent. Zero means 20 s.
	Memory time.Duration

	// Timeout is the longest that a retry waits for Redis, and a slower answer is trouble. Zero means 250 ms.
	Timeout time.Duration

	// Observe, if set, is called with the cause when the budget falls back on this process's own or the
	// cause changes, and with nil when sharing resumes. Calls come one at a time from a goroutine of the
	// gate's, so it should return promptly and must not call Sync.
	Observe func(error)

	once    sync.Once
	local   gate.Budget // sees every request and outcome, so that it is up to date when it has to answer
	account *account
	link    *link
}

var _ backoff.Gate = (*Budget)(nil)

func (b *Budget) init() {
	b.once.Do(func() {
		rules := newRules(b)
		b.local = gate.Budget{Burst: rules.burst, PerSuccess: rules.perSuccess, PerSecond: rules.perSecond, Memory: rules.memory}
		b.account = newAccount(b.Client, b.Key, rules)
		b.link = newLink("budget", b.Key, b.Timeout, b.Observe, b.exchange)
	})
}

func (b *Budget) exchange(ctx context.Context) error {
	err := b.account.exchange(ctx)
	if b.account.owes() { // for a token that came too late, no Record books the next exchange
		b.link.keepUp(batchInterval)
	}
	return err
}

// Sync sends what this process has earned and reads the shared budget. Call it before a short-lived
// process exits. It returns within 2 s, or Timeout if that is longer. An error means that the budget is
// this process's own for now; it remains usable. With nothing to send, it leaves the shared budget as it is.
func (b *Budget) Sync(ctx context.Context) error {
	b.init()
	return b.link.sync(ctx)
}

// Tokens returns the number of tokens at now, as far as this process knows without asking Redis:
// call [Budget.Sync] first for the fleet's current figure. If the last exchange with Redis failed, it is
// the number in this process's own budget.
func (b *Budget) Tokens(now time.Time) float64 {
	b.init()
	if tokens, known := b.account.estimate(now); known {
		return tokens
	}
	return b.local.Tokens(now)
}

// Reserve takes a token, or refuses with [gate.ErrBudgetEmpty] and the time that it takes to earn one, up to
// 10 s. It waits for Redis no longer than Timeout, nor than a quarter of the time left to ctx.
func (b *Budget) Reserve(ctx context.Context, now time.Time) (time.Duration, error) {
	b.init()
	wait, refusal := b.local.Reserve(ctx, now)
	switch b.askFleet(ctx, now) {
	case granted:
		return 0, nil
	case refused:
		return b.account.untilToken(now), gate.ErrBudgetEmpty
	default:
		if refusal == nil {
			b.account.noteLocalGrant()
		}
		return wait, refusal
	}
}

func (b *Budget) askFleet(ctx context.Context, now time.Time) answer {
	if b.link.failing.Load() {
		b.link.keepUp(0)
		return unanswered
	}
	if b.account.knownEmpty(now) {
		return refused
	}
	request := b.account.request()
	b.link.await(ctx)
	return b.account.collect(request)
}

// Admit always grants.
func (b *Budget) Admit(context.Context, time.Time) (time.Duration, error) { return 0, nil }

// Record refunds a retry that did not fail, and credits any other healthy answer. It never waits for Redis.
func (b *Budget) Record(ctx context.Context, now time.Time, o backoff.Outcome) {
	b.init()
	b.local.Record(ctx, now, o)
	if b.account.credit(o) {
		b.link.keepUp(batchInterval)
	}
}
