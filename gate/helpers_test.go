package gate_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
	"github.com/backoff/backoff/internal/limiter"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var errDown = errors.New("connection refused")

func fail(context.Context) error    { return errDown }
func succeed(context.Context) error { return nil }

// once makes a single attempt through g.
func once(ctx context.Context, g backoff.Gate, fn func(context.Context) error) error {
	return backoff.Policy{Attempts: 1, Gate: g}.Do(ctx, fn)
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantTokens(t *testing.T, b *gate.Budget, now time.Time, want float64) {
	t.Helper()
	if got := b.Tokens(now); math.Abs(got-want) > 1e-6 {
		t.Errorf("the budget holds %v tokens, want %v", got, want)
	}
}

// asked counts the questions that a gate is asked.
type asked struct {
	backoff.Gate
	questions atomic.Int64
}

func (a *asked) Reserve(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	a.questions.Add(1)
	return a.Gate.Reserve(ctx, now, t)
}

func (a *asked) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	a.questions.Add(1)
	return a.Gate.Admit(ctx, now, t)
}

// wantWorkersRideOutAnOutage runs 256 workers under Forever through ten minutes of failures.
func wantWorkersRideOutAnOutage(t *testing.T, g backoff.Gate, mostAttempts int64) {
	synctest.Test(t, func(t *testing.T) {
		const workers, outage = 256, 10 * time.Minute
		counted, recovery := &asked{Gate: g}, time.Now().Add(outage)
		policy := backoff.Policy{Attempts: backoff.Forever, Base: ms, Cap: 10 * ms, Gate: counted}
		var failures atomic.Int64
		var group sync.WaitGroup
		for range workers {
			group.Go(func() {
				wantErr(t, policy.Do(t.Context(), func(context.Context) error {
					time.Sleep(ms)
					if time.Now().Before(recovery) {
						failures.Add(1)
						return errDown
					}
					return nil
				}), nil)
			})
		}
		group.Wait()
		if got := failures.Load(); got > mostAttempts {
			t.Errorf("%d attempts in the outage, want at most %d", got, mostAttempts)
		}
		if each := counted.questions.Load() / workers; each > int64(outage/sec) {
			t.Errorf("each worker asked the gate %d times, more than once a second", each)
		}
		if late := time.Since(recovery); late > 2*time.Minute {
			t.Errorf("the last worker finished %v after the recovery", late)
		}
	})
}

// crowd makes n calls at once, and returns how many were lost.
func crowd(n int, policy backoff.Policy, attempt func(context.Context) error) int64 {
	var lost atomic.Int64
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			if policy.Do(context.Background(), attempt) != nil {
				lost.Add(1)
			}
		})
	}
	calls.Wait()
	return lost.Load()
}

// A tally counts the calls of a load.
type tally struct {
	sync.WaitGroup
	succeeded, lost atomic.Int64
}

func (c *tally) count(err error) {
	if err == nil {
		c.succeeded.Add(1)
	} else {
		c.lost.Add(1)
	}
}

// work starts workers that each make one call after another, for a time.
func (c *tally) work(workers int, d time.Duration, call func() error) {
	end := time.Now().Add(d)
	for range workers {
		c.Go(func() {
			for time.Now().Before(end) {
				c.count(call())
			}
		})
	}
}

// offer starts calls at a steady rate for a time, each with a deadline.
func (c *tally) offer(perSecond float64, d, deadline time.Duration, call func(context.Context) error) {
	c.Go(func() {
		for range int(perSecond * d.Seconds()) {
			time.Sleep(time.Duration(float64(sec) / perSecond))
			c.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), deadline)
				defer cancel()
				c.count(call(ctx))
			})
		}
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// An api is a server with a bucket of tokens.
type api struct {
	rate, burst float64
	latency     time.Duration
	refusal     error // nil means errThrottled

	mu            sync.Mutex
	bucket        *limiter.Bucket
	began         time.Time
	sent, refused int
}

func (a *api) call(ctx context.Context) error {
	a.mu.Lock()
	if a.bucket == nil {
		a.bucket, a.began = &limiter.Bucket{Rate: a.rate, Burst: int(a.burst)}, time.Now()
	}
	ok, _ := a.bucket.Take(time.Since(a.began))
	a.sent++
	if !ok {
		a.refused++
	}
	a.mu.Unlock()
	if !ok {
		time.Sleep(5 * ms)
		return cmp.Or(a.refusal, errThrottled)
	}
	return sleep(ctx, a.latency)
}

// dice is a seeded source that goroutines can share.
type dice struct {
	mu sync.Mutex
	*rand.Rand
}

func newDice() *dice { return &dice{Rand: rand.New(rand.NewPCG(1, 2))} }

func (d *dice) chance(p float64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Float64() < p
}

func (d *dice) upTo(most time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Duration(d.Int64N(int64(most)))
}
