package backoffredis

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A Pacer is a [gate.Pacer] whose Max every process with the same Key shares. Processes that have calls waiting
// take turns, so a process with many callers cannot crowd out one with few. Priorities and deadlines order the
// calls within each process. Each process deals with its own throttles and stated quotas, as a gate.Pacer does.
//
// Every attempt needs a booking in Redis, and attempts that wait together share one. If Redis is slow or fails,
// each process keeps to an equal part of Max, or to its recent rate if that is higher.
type Pacer struct {
	// Client, Key, Timeout and Observe are as in [Budget].
	Client  redis.UniversalClient
	Key     string
	Timeout time.Duration
	Observe func(error)

	// Max is the most attempts a second for the whole fleet. An attempt counts with its cost: see
	// [backoff.WithCost]. Zero means no maximum, and Redis is then not used.
	Max float64

	once  sync.Once
	gates backoff.Gate
}

var _ backoff.Gate = (*Pacer)(nil)

func (p *Pacer) gate() backoff.Gate {
	p.once.Do(func() {
		// The quota comes last, so that nothing holds an attempt beyond the time that was booked for it.
		p.gates = new(gate.Pacer)
		if p.Max > 0 {
			p.gates = gate.All(p.gates, newQuota(p))
		}
	})
	return p.gates
}

// Reserve always grants.
func (p *Pacer) Reserve(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	return p.gate().Reserve(ctx, now, t)
}

// Admit holds an attempt in a [gate.Queue] until its turn. It never blocks.
func (p *Pacer) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	return p.gate().Admit(ctx, now, t)
}

// Record learns from the attempt as [gate.Pacer.Record] does. It never waits for Redis.
func (p *Pacer) Record(ctx context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	p.gate().Record(ctx, now, t, o)
}
