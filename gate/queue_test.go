package gate_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestOrderIsPriorityThenDeadlineThenArrival(t *testing.T) {
	for _, g := range []backoff.Gate{&gate.Pacer{Max: 1}, &gate.Concurrency{Max: 1}, &semaphore{free: 1}} {
		synctest.Test(t, func(t *testing.T) {
			var l line
			l.Go(func() { _ = once(t.Context(), g, func(ctx context.Context) error { return sleep(ctx, sec) }) })
			synctest.Wait()
			l.join(backoff.WithPriority(within(t, time.Minute), -1), g, 6)
			l.join(t.Context(), g, 4)
			l.join(t.Context(), g, 5)
			l.join(within(t, 2*time.Hour), g, 3)
			l.join(within(t, time.Hour), g, 2)
			l.join(backoff.WithPriority(t.Context(), 1), g, 1)
			l.Wait()
			if !slices.Equal(l.served, []int{1, 2, 3, 4, 5, 6}) {
				t.Errorf("%T served %v", g, l.served)
			}
		})
	}
}

func TestCallsWithNoDeadlineDoNotStarve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := &gate.Pacer{Max: 10}
		var flood tally
		flood.offer(100, time.Minute, 5*sec, func(ctx context.Context) error { return once(ctx, pacer, succeed) })
		time.Sleep(10 * sec)
		began := time.Now()
		wantErr(t, once(backoff.WithCost(t.Context(), 50), pacer, succeed), nil)
		if took := time.Since(began); took > 7*sec {
			t.Errorf("a costly call with no deadline waited for %v", took)
		}
		flood.Wait()
	})
}

func TestCostCountsAgainstMax(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, l := &gate.Pacer{Max: 100}, &line{}
		for i, cost := range []float64{300, 50, 0, -1, 1} {
			l.join(backoff.WithCost(t.Context(), cost), pacer, i)
		}
		l.Wait()
		for i, want := range []time.Duration{0, 3 * sec, 3500 * ms, 3500 * ms, 3510 * ms} {
			if (l.at[i] - want).Abs() > time.Microsecond {
				t.Fatalf("attempts went at %v", l.at)
			}
		}
	})
}

func TestCallsLeaveInTimeToFinish(t *testing.T) {
	for _, offered := range []float64{110, 150, 400} {
		synctest.Test(t, func(t *testing.T) {
			server, policy := &api{rate: 100, burst: 20, latency: 200 * ms}, backoff.Policy{Gate: &gate.Pacer{}}
			var calls tally
			calls.offer(offered, 30*sec, sec, func(ctx context.Context) error { return policy.Do(ctx, server.call) })
			calls.Wait()
			if calls.succeeded.Load() < 95*30 {
				t.Errorf("of %v calls a second, %d succeed", offered, calls.succeeded.Load()/30)
			}
		})
	}
}

func TestCallsWithDeadlinesBesideABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, policy := &api{rate: 2, burst: 4, latency: 500 * ms}, backoff.Policy{Gate: &gate.Pacer{}}
		var batch, few tally
		batch.work(64, 5*time.Minute, func() error { return policy.Do(t.Context(), server.call) })
		few.offer(0.4, 5*time.Minute, 10*sec, func(ctx context.Context) error { return policy.Do(ctx, server.call) })
		batch.Wait()
		few.Wait()
		if few.lost.Load() > 2 || batch.lost.Load() > 0 {
			t.Errorf("lost %d of 120 calls with deadlines, and %d of the batch", few.lost.Load(), batch.lost.Load())
		}
	})
}

func TestAnUnsetMaxHintDoesNotBoundAQueueThatMoves(t *testing.T) {
	for _, pacer := range []*gate.Pacer{{}, {Max: 20}} {
		synctest.Test(t, func(t *testing.T) {
			counted, server := &asked{Gate: pacer}, &api{rate: 20, burst: 20, latency: 50 * ms}
			if lost := crowd(4000, backoff.Policy{Gate: counted}, server.call); lost > 0 {
				t.Errorf("Max %v: %d calls were lost", pacer.Max, lost)
			}
			if each := counted.questions.Load() / 4000; each > 15 {
				t.Errorf("Max %v: each call asked %d times", pacer.Max, each)
			}
		})
	}
}

// On a busy machine, calls ask again long after their turn has come.
func TestLateCallsDoNotPassMax(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, l := &lateGate{&gate.Pacer{Max: 100}, time.Now().Add(sec)}, &line{}
		for i := range 400 {
			l.join(t.Context(), late, i)
		}
		l.Wait()
		for i := 102; i < len(l.at); i++ {
			if span := l.at[i] - l.at[i-102]; span < sec {
				t.Fatalf("103 attempts went within %v", span)
			}
		}
	})
}

// A lateGate stalls all its callers for 300 ms.
type lateGate struct {
	backoff.Gate
	from time.Time
}

func (g *lateGate) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	if since := now.Sub(g.from); since >= 0 && since < 300*ms {
		time.Sleep(300*ms - since)
	}
	return g.Gate.Admit(ctx, time.Now(), t)
}
