package backoff_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

// Each test here rules out a fault that a popular retry library has had.

var (
	allJitters = []backoff.Jitter{0, backoff.FullJitter, backoff.EqualJitter, backoff.Decorrelated, backoff.Between(0.5, 1.5)}
	allGrowths = []backoff.Growth{nil, backoff.Exponential(1.6), backoff.Linear, backoff.Polynomial(9), backoff.Fibonacci}
)

type wayIn = func(context.Context, backoff.Policy, func(context.Context) error) error

// eachWayIn runs test with every way to run a policy, on both the fast path and the full one.
func eachWayIn(t *testing.T, test func(t *testing.T, do wayIn)) {
	valued := func(fn func(context.Context) error) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) { return 1, fn(ctx) }
	}
	errOnly := func(_ int, err error) error { return err }
	ways := map[string]wayIn{
		"Do": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			return p.Do(ctx, fn)
		},
		"Do with a gate": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			p.Gate = &scriptedGate{}
			return p.Do(ctx, fn)
		},
		"Value": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			return errOnly(backoff.Value(ctx, p, valued(fn)))
		},
		"Until": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			return errOnly(backoff.Until(ctx, p, valued(fn), backoff.NonZero))
		},
		"Decorate": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			return errOnly(backoff.Decorate(p, func(ctx context.Context, n int) (int, error) { return n, fn(ctx) })(ctx, 0))
		},
		"Wait": func(ctx context.Context, p backoff.Policy, fn func(context.Context) error) error {
			call := p.Start()
			for call.Wait(ctx) {
				call.Record(fn(ctx))
			}
			return call.Err()
		},
	}
	for name, way := range ways {
		bubble(t, name, func(t *testing.T) { test(t, way) })
	}
}

func TestNoSleepTowardsADeadlineThatComesFirst(t *testing.T) {
	eachWayIn(t, func(t *testing.T, do wayIn) {
		began := time.Now()
		for _, err := range []error{
			do(withTimeout(t, 5*sec), every(10*sec, 3), fail),
			do(withTimeout(t, 5*sec), every(5*sec, 3), fail),
			do(withTimeout(t, 5*sec), every(ms, 3), script(backoff.RetryAfter(10*sec, errDown))),
		} {
			wantIs(t, err, context.DeadlineExceeded, backoff.ErrDeadline, errDown)
		}
		if took := time.Since(began); took != 0 {
			t.Errorf("slept %v for nothing", took)
		}
	})
}

func TestCancellationKeepsItsCauseAndTheLastError(t *testing.T) {
	cause := errors.New("shutting down")
	eachWayIn(t, func(t *testing.T, do wayIn) {
		for _, at := range []time.Duration{sec / 2, 2 * sec} { // during the attempt, and during the wait
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(at, func() { cancel(cause) })
			began := time.Now()
			err := do(ctx, every(time.Hour, 3), func(context.Context) error { time.Sleep(sec); return errDown })
			wantIs(t, err, context.Canceled, cause, errDown)
			if took := time.Since(began); took != max(at, sec) {
				t.Errorf("cancelled at %v, but returned at %v", at, took)
			}
		}
		ctx, cancel := context.WithTimeoutCause(t.Context(), sec, cause)
		defer cancel()
		wantIs(t, do(ctx, every(0, 3), func(ctx context.Context) error { <-ctx.Done(); return errDown }), context.DeadlineExceeded, cause, errDown)
	})
}

func TestJitterNeitherPassesTheCapNorDiesAtIt(t *testing.T) {
	for _, growth := range allGrowths {
		for _, jitter := range allJitters {
			p := backoff.Policy{Attempts: backoff.Forever, Base: sec, Cap: 60 * sec, Growth: growth, Jitter: jitter, Rand: seeded(6)}
			distinct := map[time.Duration]bool{}
			for _, wait := range waits(p, 1100)[100:] {
				distinct[wait] = true
				if wait > p.Cap {
					t.Fatalf("%v waited %v", p, wait)
				}
			}
			if len(distinct) != 1000 {
				t.Errorf("%v: only %d of 1000 waits at the cap differ", p, len(distinct))
			}
		}
	}
}

func TestNoAttemptNumberOverflows(t *testing.T) {
	for _, growth := range allGrowths {
		for _, jitter := range allJitters {
			p := backoff.Policy{Attempts: backoff.Forever, Base: sec, Cap: backoff.NoLimit, Growth: growth, Jitter: jitter, Rand: longest}
			all := append(waits(p, 200), p.Delay(1025), p.Delay(math.MaxInt32), p.Delay(math.MaxInt))
			for i := 1; i < len(all); i++ {
				if all[i] < all[i-1] || all[i] <= 0 {
					t.Fatalf("%v: a wait of %v follows one of %v", p, all[i], all[i-1])
				}
			}
		}
	}
}

func TestOnePolicyServesManyGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, jitter := range allJitters {
			policy := backoff.Policy{Attempts: 5, Jitter: jitter}
			get := backoff.Decorate(policy, func(_ context.Context, calls *int) (int, error) { *calls++; return *calls, errDown })
			var group sync.WaitGroup
			for range 100 {
				group.Go(func() {
					if calls, _ := get(t.Context(), new(int)); calls != 5 {
						t.Errorf("a goroutine made %d attempts, want 5", calls)
					}
					do(t.Context(), policy, fail).wantAttempts(t, 5)
				})
			}
			group.Wait()
		}
	})
}

func TestOldErrorsAreNotKept(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const attempts = 1_000_000
	before, n := heap(), 0
	var atTheEnd int64
	err := every(0, attempts).Do(t.Context(), func(context.Context) error {
		if n++; n == attempts {
			atTheEnd = heap()
		}
		return errors.New("a new error each time")
	})
	if grew := atTheEnd - before; n != attempts || grew > 1<<20 {
		t.Errorf("the heap grew by %d bytes over %d attempts, which ended with %v", grew, n, err)
	}
}

func TestPermanentErrorComesBackWhole(t *testing.T) {
	eachWayIn(t, func(t *testing.T, do wayIn) {
		for _, want := range []error{
			backoff.Permanent(errDown),
			fmt.Errorf("load user 42: %w", backoff.Permanent(errDown)),
			errors.Join(backoff.RetryAfter(sec, errDown), backoff.Permanent(errDown)),
			backoff.RetryAfter(sec, backoff.Permanent(errDown)),
		} {
			// No predicate overrides the mark, and it stops an outer loop too.
			calls, p := 0, backoff.Policy{RetryIf: func(error) bool { return true }}
			err := do(t.Context(), p, func(ctx context.Context) error {
				return do(ctx, p, func(context.Context) error { calls++; return want })
			})
			if !same(err, want) || calls != 1 {
				t.Errorf("got %q after %d attempts, want %q after one", err, calls, want)
			}
		}
	})
}

func TestEndedContextStartsNoAttempt(t *testing.T) {
	eachWayIn(t, func(t *testing.T, do wayIn) {
		for _, in := range []string{"advance", "the attempt", "RetryIf", "Observe"} {
			ctx, cancel := context.WithCancel(t.Context())
			at := func(place string) {
				if place == in {
					cancel()
				}
			}
			p := every(0, 100)
			p.RetryIf = func(error) bool { at("RetryIf"); return true }
			if in == "Observe" {
				p.Observe = func(context.Context, backoff.Event) { cancel() }
			}
			at("advance")
			wantIs(t, do(ctx, p, func(ctx context.Context) error {
				if ctx.Err() != nil {
					t.Errorf("an attempt began after a cancellation in %s", in)
				}
				at("the attempt")
				return errDown
			}), context.Canceled)
			cancel()
		}
	})
}

func TestObserverHearsOfEachRetryOnce(t *testing.T) {
	eachWayIn(t, func(t *testing.T, do wayIn) {
		for _, fn := range []func(context.Context) error{fail, script(errDown, errDown, nil), script(errDown, errDown, backoff.Permanent(errDown))} {
			events := map[bool]int{}
			p := backoff.Policy{Attempts: 3, Observe: func(_ context.Context, e backoff.Event) { events[e.Done]++ }}
			err := do(t.Context(), p, fn)
			if events[false] != 2 || events[true] != 1 {
				t.Errorf("%d retries and %d ends for a call that returned %v, want 2 and 1", events[false], events[true], err)
			}
		}
	})
}

func TestSuccessAsTheContextEndsIsSuccess(t *testing.T) {
	eachWayIn(t, func(t *testing.T, do wayIn) {
		for _, fn := range []func(context.Context) error{script(nil), script(errDown, nil)} {
			err := do(withTimeout(t, time.Hour), backoff.Policy{}, func(ctx context.Context) error {
				err := fn(ctx)
				if err == nil {
					<-ctx.Done()
				}
				return err
			})
			if err != nil {
				t.Errorf("a success was reported as %v", err)
			}
		}
	})
}

func TestReachingTheCapDoesNotEndTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, jitter := range append(allJitters, backoff.NoJitter) {
			r := do(t.Context(), backoff.Policy{Attempts: 200, Base: time.Minute, Cap: 2 * time.Minute, Jitter: jitter}, fail)
			r.wantAttempts(t, 200)
			r.wantGaveUp(t, backoff.ErrAttempts, r.starts[len(r.starts)-1])
		}
	})
}
