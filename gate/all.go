package gate

import (
	"context"
	"slices"
	"time"

	"github.com/backoff/backoff"
)

// All returns a gate that grants only what all of gates grant, asking them in order. When one refuses,
// or delays an attempt, what the earlier ones granted is given back. Nil gates are left out.
func All(gates ...backoff.Gate) backoff.Gate {
	return &all{slices.DeleteFunc(slices.Clone(gates), func(g backoff.Gate) bool { return g == nil })}
}

// all is used by pointer, so that comparing gates cannot panic.
type all struct{ gates []backoff.Gate }

func (a *all) Reserve(ctx context.Context, now time.Time) (time.Duration, error) {
	var longest time.Duration
	for i, g := range a.gates {
		delay, refusal := g.Reserve(ctx, now)
		longest = max(longest, delay)
		if refusal != nil {
			record(ctx, a.gates[:i], now, backoff.Outcome{Verdict: backoff.Abandoned, Reserved: true})
			return longest, refusal
		}
	}
	return longest, nil
}

func (a *all) Admit(ctx context.Context, now time.Time) (time.Duration, error) {
	for i, g := range a.gates {
		if delay, refusal := g.Admit(ctx, now); delay > 0 || refusal != nil {
			record(ctx, a.gates[:i], now, backoff.Outcome{Verdict: backoff.Abandoned, Admitted: true, Start: now})
			return delay, refusal
		}
	}
	return 0, nil
}

func (a *all) Record(ctx context.Context, now time.Time, o backoff.Outcome) {
	record(ctx, a.gates, now, o)
}

func record(ctx context.Context, gates []backoff.Gate, now time.Time, o backoff.Outcome) {
	for _, g := range gates {
		g.Record(ctx, now, o)
	}
}
