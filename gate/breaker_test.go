package gate_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func wantState(t *testing.T, b *gate.Breaker, want gate.BreakerState) {
	t.Helper()
	if got := b.State(time.Now()); got != want {
		t.Fatalf("the breaker is %s, want %s", got, want)
	}
}

// halfOpen returns a default breaker that is ready for a probe.
func halfOpen(t *testing.T) *gate.Breaker {
	b := &gate.Breaker{}
	for range 11 {
		wantErr(t, once(t.Context(), b, fail), errDown)
	}
	wantState(t, b, gate.Open)
	wantErr(t, once(t.Context(), b, succeed), gate.ErrBreakerOpen)
	time.Sleep(2 * sec)
	wantState(t, b, gate.HalfOpen)
	return b
}

func TestBreakerOpensWhenMostRecentAttemptsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &gate.Breaker{}
		for range 100 {
			wantErr(t, once(t.Context(), b, succeed), nil)
			wantErr(t, once(t.Context(), b, fail), errDown)
			wantState(t, b, gate.Closed)
		}
		// The retry is refused without a wait.
		began := time.Now()
		wantErr(t, backoff.Policy{Gate: b}.Do(t.Context(), fail), gate.ErrBreakerOpen)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v to be refused", waited)
		}
	})
}

func TestBreakerLetsExactlyOneProbeThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := halfOpen(t)
		var probes atomic.Int64
		var group sync.WaitGroup
		for range 100 {
			group.Go(func() {
				_ = once(t.Context(), b, func(context.Context) error { probes.Add(1); time.Sleep(sec); return nil })
			})
		}
		group.Wait()
		if probes.Load() != 1 {
			t.Errorf("%d probes", probes.Load())
		}
		// The failures from before it opened are forgotten.
		wantErr(t, once(t.Context(), b, fail), errDown)
		wantState(t, b, gate.Closed)
	})
}

func TestLostProbeDoesNotKeepTheBreakerOpen(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *gate.Breaker){
		"cancelled": func(t *testing.T, b *gate.Breaker) {
			ctx, cancel := context.WithCancel(t.Context())
			wantErr(t, once(ctx, b, func(context.Context) error { cancel(); return errDown }), context.Canceled)
		},
		"panics": func(t *testing.T, b *gate.Breaker) {
			defer func() { _ = recover() }()
			t.Error(once(t.Context(), b, func(context.Context) error { panic("boom") }))
		},
		"never heard of again": func(t *testing.T, b *gate.Breaker) {
			backoff.Policy{Gate: b}.Start().Wait(t.Context())
			time.Sleep(30*sec - 1)
			wantErr(t, once(t.Context(), b, succeed), gate.ErrBreakerOpen)
			time.Sleep(time.Nanosecond)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := halfOpen(t)
				lose(t, b)
				wantState(t, b, gate.HalfOpen)
				wantErr(t, once(t.Context(), b, succeed), nil)
				wantState(t, b, gate.Closed)
			})
		})
	}
}

func TestBreakerPeriodsGrowAndAreJittered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, seen := halfOpen(t), map[time.Duration]bool{}
		for _, window := range []time.Duration{4 * sec, 8 * sec, 16 * sec, 32 * sec, 32 * sec, 32 * sec} {
			wantErr(t, once(t.Context(), b, fail), errDown)
			period, _ := b.Admit(t.Context(), time.Now(), new(backoff.Turn))
			if period < window/2 || period >= window || seen[period] {
				t.Errorf("open for %v, want a new draw from [%v, %v)", period, window/2, window)
			}
			seen[period] = true
			time.Sleep(period)
		}
	})
}

func TestBreakerIgnoresAttemptsFromBeforeItOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &gate.Breaker{Failures: 1, Cooldown: backoff.Policy{Base: time.Minute, Jitter: backoff.NoJitter}, Lease: time.Hour}
		slow := func(d time.Duration, err error) {
			go once(t.Context(), b, func(context.Context) error { time.Sleep(d); return err }) //nolint:errcheck // only the breaker's state matters
			synctest.Wait()
		}
		slow(sec, nil)
		slow(70*sec, nil)
		slow(100*sec, errDown)
		slow(0, errDown)
		time.Sleep(59 * sec)
		wantState(t, b, gate.Open)
		time.Sleep(sec)
		slow(20*sec, nil) // the probe
		time.Sleep(15 * sec)
		wantErr(t, once(t.Context(), b, succeed), gate.ErrBreakerOpen)
		time.Sleep(time.Minute)
		wantState(t, b, gate.Closed)
	})
}

func TestNestedLoopsCannotLockABreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Attempts: 3, Gate: halfOpen(t)}
		wantErr(t, policy.Do(t.Context(), func(ctx context.Context) error { return policy.Do(ctx, succeed) }), nil)
	})
}

func TestWorkersRideOutAnOpenBreaker(t *testing.T) {
	// All start before it opens, and up to ten retry. After that there are 4 short periods, and then at least 16 s for each probe.
	wantWorkersRideOutAnOutage(t, &gate.Breaker{}, 256+10+4+600/16)
}

func TestAnOldProbeThatIsAbandonedDoesNotFreeTheNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Gate: halfOpen(t)}
		old := policy.Start()
		old.Wait(t.Context())
		time.Sleep(30 * sec)
		if !policy.Start().Wait(t.Context()) {
			t.Fatal("no second probe after the lease")
		}
		old.Cancel(t.Context(), time.Now())
		wantErr(t, once(t.Context(), policy.Gate, succeed), gate.ErrBreakerOpen)
	})
}
