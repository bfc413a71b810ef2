package backoff_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var errDown = errors.New("connection refused")

func fail(context.Context) error { return errDown }

// script returns a function that gives each of errs in turn, and then repeats the last.
func script(errs ...error) func(context.Context) error {
	next := 0
	return func(context.Context) error {
		err := errs[next]
		next = min(next+1, len(errs)-1)
		return err
	}
}

// every returns a policy that waits exactly d between attempts.
func every(d time.Duration, attempts int) backoff.Policy {
	return backoff.Policy{Attempts: attempts, Growth: backoff.Steps{d}, Jitter: backoff.NoJitter}
}

func seeded(seed uint64) rand.Source { return rand.NewPCG(seed, 1) }

// A constant source makes every draw the same.
type constant uint64

func (c constant) Uint64() uint64 { return uint64(c) }

const (
	shortest constant = 0
	longest  constant = math.MaxUint64
)

// growthFunc is a Growth of the user's own.
type growthFunc func(base time.Duration, n int) time.Duration

func (f growthFunc) Window(base time.Duration, n int) time.Duration { return f(base, n) }

// A run is what a call did, in times from its start.
type run struct {
	starts []time.Duration
	took   time.Duration
	err    error
}

// do runs a call, and belongs inside a synctest bubble.
func do(ctx context.Context, p backoff.Policy, fn func(context.Context) error) (r run) {
	began := time.Now()
	r.err = p.Do(ctx, func(ctx context.Context) error {
		r.starts = append(r.starts, time.Since(began))
		return fn(ctx)
	})
	r.took = time.Since(began)
	return r
}

func (r run) wantStarts(t *testing.T, want ...time.Duration) {
	t.Helper()
	if !slices.Equal(r.starts, want) {
		t.Errorf("attempts began at %v, want %v", r.starts, want)
	}
}

func (r run) wantAttempts(t *testing.T, want int) {
	t.Helper()
	if len(r.starts) != want {
		t.Errorf("%d attempts, want %d", len(r.starts), want)
	}
}

// wantGaveUp checks that the call gave up for reason, at the given time.
func (r run) wantGaveUp(t *testing.T, reason error, at time.Duration) {
	t.Helper()
	gaveUp, ok := errors.AsType[*backoff.Error](r.err)
	if !ok || !same(gaveUp.Reason, reason) || gaveUp.Attempts != len(r.starts) || r.took != at {
		t.Errorf("after %v and %d attempts got %v, want to give up after %v with %q", r.took, len(r.starts), r.err, at, reason)
	}
}

func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("%v does not match %q", err, target)
		}
	}
}

func same(a, b error) bool {
	return a == b //nolint:errorlint // these tests are about which very error comes back
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func withTimeout(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// waits drives a call that always fails on a virtual clock, and returns up to limit of its waits.
func waits(p backoff.Policy, limit int) (waits []time.Duration) {
	ctx, now, call := context.Background(), time.Time{}, p.Start()
	_, ok := call.Next(ctx, now)
	for ok && len(waits) < limit {
		call.Record(errDown)
		var wait time.Duration
		if wait, ok = call.Next(ctx, now); ok {
			waits = append(waits, wait)
		}
		if wait > 0 {
			now = now.Add(wait)
			_, ok = call.Next(ctx, now)
		}
	}
	return waits
}
