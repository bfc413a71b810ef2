package gate_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A sharedServer has 20 cores for requests of 50 ms, and finishes the work of callers that have left.
type sharedServer struct{ working atomic.Int64 }

func (s *sharedServer) call(ctx context.Context) error {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.working.Add(1)
		defer s.working.Add(-1)
		for range 5 {
			time.Sleep(10 * ms * time.Duration(max(s.working.Load(), 20)) / 20)
		}
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestConcurrencyKeepsAnOverloadedServersCapacity(t *testing.T) {
	goodput := func(g backoff.Gate) (perSecond int64) {
		synctest.Test(t, func(*testing.T) {
			var server sharedServer
			var calls tally
			calls.offer(600, time.Minute, sec, func(ctx context.Context) error { return once(ctx, g, server.call) })
			calls.Wait()
			perSecond = calls.succeeded.Load() / 60
			time.Sleep(time.Hour) // The server finishes.
		})
		return perSecond
	}
	if with, without := goodput(&gate.Concurrency{}), goodput(nil); with < 360 || without > 100 {
		t.Errorf("of 400 calls a second, %d succeed, and %d with no gate", with, without)
	}
}

func TestConcurrencyHoldsNobodyWhileMostAnswersComeInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, dice := &gate.Concurrency{}, newDice()
		var calls tally
		calls.offer(200, 20*sec, sec, func(ctx context.Context) error {
			return once(ctx, limiter, func(ctx context.Context) error {
				if limit := limiter.Limit(); limit > 0 {
					t.Errorf("the limit is %d", limit)
				}
				if dice.chance(0.1) {
					return sleep(ctx, time.Hour)
				}
				return sleep(ctx, 700*ms)
			})
		})
		calls.Wait()
	})
}

func TestAnOpenAnswerHoldsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, began := backoff.Policy{Growth: backoff.Steps{0}, Gate: &gate.Concurrency{Max: 1}}, time.Now()
		answers := []error{errDown, nil}
		wantErr(t, policy.Do(t.Context(), func(ctx context.Context) (err error) {
			done := backoff.KeepOpen(ctx)
			time.AfterFunc(time.Minute, func() { done(nil); done(errDown) })
			err, answers = answers[0], answers[1:]
			return err
		}), nil)
		if took := time.Since(began); took != 0 {
			t.Errorf("a retry waited for %v, behind its own failed attempt", took)
		}
		crowd(2, policy, func(ctx context.Context) error { return sleep(ctx, sec) })
		if time.Since(began) != 62*sec {
			t.Errorf("two more calls ended after %v, want 62s", time.Since(began))
		}
	})
}

func TestALimitThatWasFoundNeverPassesMax(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := &gate.Concurrency{Max: 2}
		policy := backoff.Policy{Attempts: 1, AttemptTimeout: sec, Gate: limiter}
		crowd(200, policy, func(ctx context.Context) error {
			if limit := limiter.Limit(); limit != 2 {
				t.Errorf("the limit is %d", limit)
			}
			return sleep(ctx, time.Hour)
		})
	})
}
