package gate_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

// These tests have trouble that pacing cannot cure. The default gates must not make it worse.

func TestRefusalsThatDoNotDependOnTheRate(t *testing.T) {
	always := func(time.Duration) bool { return true }
	for name, test := range map[string]struct {
		refusal error
		share   float64
		during  func(time.Duration) bool
	}{
		"30% busy":     {backoff.Busy(errDown), 0.3, always},
		"30% throttle": {errThrottled, 0.3, always},
		"a brownout":   {backoff.Busy(errDown), 0.9, func(at time.Duration) bool { return 10*sec < at && at < 20*sec }},
	} {
		lost := func(policy backoff.Policy) (lost int64) {
			synctest.Test(t, func(*testing.T) {
				dice, began := newDice(), time.Now()
				var calls tally
				calls.offer(100, 2*time.Minute, 2*sec, func(ctx context.Context) error {
					return policy.Do(ctx, func(ctx context.Context) error {
						if test.during(time.Since(began)) && dice.chance(test.share) {
							time.Sleep(5 * ms)
							return test.refusal
						}
						return sleep(ctx, 50*ms)
					})
				})
				calls.Wait()
				lost = calls.lost.Load()
			})
			return lost
		}
		if with, without := lost(defaults()), lost(backoff.Policy{}); with > without+400 {
			t.Errorf("%s: lost %d of 12,000 calls, and %d with no gate", name, with, without)
		}
	}
}

func TestABrokenShardDoesNotHoldTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaults()
		var broken, healthy tally
		broken.offer(53, 2*time.Minute, 5*sec, func(ctx context.Context) error {
			return policy.Do(ctx, func(context.Context) error { time.Sleep(5 * ms); return backoff.Busy(errDown) })
		})
		healthy.offer(50, 2*time.Minute, 5*sec, func(ctx context.Context) error {
			return policy.Do(ctx, func(ctx context.Context) error { return sleep(ctx, 50*ms) })
		})
		broken.Wait()
		healthy.Wait()
		if healthy.lost.Load() > 120 {
			t.Errorf("lost %d of 6,000 healthy calls", healthy.lost.Load())
		}
	})
}

func TestAProbeThatGetsThroughEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaults()
		crowd(10, policy, func(ctx context.Context) error {
			time.Sleep(ms)
			backoff.ReportQuotas(ctx, backoff.Quota{Limit: 100, Reset: time.Hour})
			return backoff.RetryAfter(time.Hour, errThrottled)
		})
		wantErr(t, policy.Do(t.Context(), succeed), backoff.ErrMaxHint)
		time.Sleep(time.Minute)
		for range 10 {
			wantErr(t, policy.Do(t.Context(), succeed), nil)
		}
	})
}

func TestOneSlowAnswerDoesNotEmptyTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Gate: &semaphore{free: 1}}
		for _, took := range append(make([]time.Duration, 20), 8*sec) {
			wantErr(t, policy.Do(t.Context(), func(ctx context.Context) error { return sleep(ctx, took) }), nil)
		}
		var calls tally
		calls.offer(400, 100*ms, 10*sec, func(ctx context.Context) error {
			return policy.Do(ctx, func(ctx context.Context) error { return sleep(ctx, 100*ms) })
		})
		calls.Wait()
		if calls.lost.Load() > 0 {
			t.Errorf("lost %d of 40 calls, which need 4s and have 10s", calls.lost.Load())
		}
	})
}

func TestCallsThatAreAlwaysRefusedDoNotHoldTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, began := defaults(), time.Now()
		var doomed, healthy tally
		doomed.Go(func() { crowd(100, policy, func(context.Context) error { time.Sleep(50 * ms); return errThrottled }) })
		time.Sleep(sec)
		healthy.offer(1, time.Minute, 15*sec, func(ctx context.Context) error { return policy.Do(ctx, succeed) })
		healthy.Wait()
		doomed.Wait()
		if healthy.lost.Load() > 1 || time.Since(began) > 5*time.Minute {
			t.Errorf("lost %d of 60 healthy calls, and the others ended after %v", healthy.lost.Load(), time.Since(began))
		}
	})
}

func TestTheRateComesBackAfterABadSpell(t *testing.T) {
	for _, refusal := range []error{errThrottled, backoff.Busy(errDown)} {
		var succeeded int64
		const runs, most = 10, 10 * 10 * 50 // of 10 workers in the last 10 s
		for range runs {
			synctest.Test(t, func(t *testing.T) {
				policy, dice, began := defaults(), newDice(), time.Now()
				var calls, late tally
				calls.work(10, 50*sec, func() error {
					return policy.Do(t.Context(), func(ctx context.Context) error {
						switch at := time.Since(began); {
						case 5*sec < at && at < 20*sec && dice.chance(0.5):
							time.Sleep(20 * ms)
							return refusal
						case at >= 40*sec:
							late.count(nil)
						}
						return sleep(ctx, 20*ms)
					})
				})
				calls.Wait()
				succeeded += late.succeeded.Load()
			})
		}
		if succeeded < runs*most*85/100 {
			t.Errorf("%v: 20s after the refusals, %d of %d calls are made", refusal, succeeded/runs, most)
		}
	}
}

func TestALimitOnAttemptsAtOnceEndsWithItsRefusals(t *testing.T) {
	for range 10 {
		synctest.Test(t, func(t *testing.T) {
			policy, server := defaults(), newCrowdedServer(4)
			var calls tally
			calls.work(6, time.Minute, func() error { return policy.Do(t.Context(), server.call) })
			calls.Wait()
			time.Sleep(time.Hour)
			began := time.Now()
			crowd(100, policy, func(ctx context.Context) error { return sleep(ctx, sec) })
			if time.Since(began) > sec {
				t.Errorf("an hour later, 100 calls of a second take %v", time.Since(began))
			}
		})
	}
}
