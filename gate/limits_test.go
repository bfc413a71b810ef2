package gate_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func defaults() backoff.Policy { return backoff.Policy{Gate: gate.All(&gate.Budget{}, &gate.Pacer{})} }

// A window is a server with a quota for each period.
type window struct {
	size    float64
	period  time.Duration
	states  bool // It reports its quota.
	lenient bool // It refuses nothing.

	mu            sync.Mutex
	current       time.Time
	used          float64
	sent, refused int
}

func (w *window) call(ctx context.Context) error {
	time.Sleep(5 * ms)
	defer time.Sleep(40 * ms)
	w.mu.Lock()
	defer w.mu.Unlock()
	if start := time.Now().Truncate(w.period); !start.Equal(w.current) {
		w.current, w.used = start, 0
	}
	ok := w.used < w.size || w.lenient
	w.sent, w.used = w.sent+1, min(w.used+1, w.size)
	if w.states {
		backoff.ReportQuotas(ctx, backoff.Quota{Limit: w.size, Remaining: w.size - w.used, Reset: time.Until(w.current.Add(w.period))})
	}
	if !ok {
		w.refused++
		return errThrottled
	}
	return nil
}

func TestWindows(t *testing.T) {
	for name, test := range map[string]struct {
		server             *window
		processes, workers int
		refusedPercent     int
	}{
		"stated":                  {&window{size: 300, period: 30 * sec, states: true}, 1, 20, 0},
		"stated and shared":       {&window{size: 300, period: 30 * sec, states: true}, 10, 5, 2},
		"one caller, not stated":  {&window{size: 60, period: time.Minute}, 1, 1, 15},
		"a fleet that is refused": {&window{size: 50, period: 10 * sec}, 30, 10, 70},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls tally
			for range test.processes {
				policy := defaults()
				calls.work(test.workers, 10*test.server.period, func() error { return policy.Do(t.Context(), test.server.call) })
			}
			calls.Wait()
			s := test.server
			if calls.lost.Load() > 0 || float64(calls.succeeded.Load()) < 9.3*s.size || 100*s.refused/s.sent > test.refusedPercent {
				t.Errorf("%s: %d succeeded, %d lost, %d of %d refused", name, calls.succeeded.Load(), calls.lost.Load(), s.refused, s.sent)
			}
		})
	}
}

func TestQuotasThatDoNotBindSlowNobody(t *testing.T) {
	for name, server := range map[string]*window{
		"ample": {size: 1000, period: time.Hour, states: true},
		"bluff": {size: 50, period: time.Hour, states: true, lenient: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			policy := defaults()
			var calls tally
			calls.work(10, 4*sec, func() error { return policy.Do(t.Context(), server.call) })
			calls.Wait()
			if calls.succeeded.Load() < 850 {
				t.Errorf("%s: %d calls succeeded, of 890", name, calls.succeeded.Load())
			}
		})
	}
}

func TestAStatedWaitAboveMaxHintEndsCallsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, server, began := defaults(), &window{size: 10, period: time.Hour, states: true}, time.Now()
		var err error
		for range 100 {
			err = policy.Do(t.Context(), server.call)
		}
		hint, _ := backoff.Hint(err)
		if !errors.Is(err, backoff.ErrMaxHint) || hint < 59*time.Minute || server.refused != 1 || time.Since(began) > 2*sec {
			t.Errorf("got %v with the hint %v, after %v and %d refusals", err, hint, time.Since(began), server.refused)
		}
	})
}

// A tokenBucket is a server whose calls all have one cost. It states its quota, which refills in a minute.
type tokenBucket struct {
	size, cost float64

	mu      sync.Mutex
	used    float64
	updated time.Time
	refused int
}

func (b *tokenBucket) call(ctx context.Context) (err error) {
	defer time.Sleep(sec)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, b.updated = max(b.used-b.size*time.Since(b.updated).Minutes(), 0), time.Now()
	if b.used+b.cost <= b.size {
		b.used += b.cost
	} else {
		b.refused, err = b.refused+1, errThrottled
	}
	backoff.ReportQuotas(ctx, backoff.Quota{
		Limit: b.size, Remaining: b.size - b.used, Reset: time.Duration(b.used / b.size * float64(time.Minute)),
		Refills: true, CountsCost: true,
	})
	return err
}

func TestABucketOfTokens(t *testing.T) {
	for _, stated := range []float64{2500, 1} {
		synctest.Test(t, func(t *testing.T) {
			policy, server := defaults(), &tokenBucket{size: 60_000, cost: 2500}
			var calls tally
			calls.work(5, 20*time.Minute, func() error { return policy.Do(backoff.WithCost(t.Context(), stated), server.call) })
			calls.Wait()
			if calls.lost.Load() > 0 || calls.succeeded.Load() < 490 || server.refused > 10 {
				t.Errorf("cost %v: %d of 504 succeeded, %d lost, %d refused",
					stated, calls.succeeded.Load(), calls.lost.Load(), server.refused)
			}
		})
	}
}

func TestCallsOfUnstatedCostUseMoreThanHalfOfABucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, server, began := defaults(), &tokenBucket{size: 60_000, cost: 500}, time.Now()
		for range 2 {
			wantErr(t, policy.Do(t.Context(), server.call), nil)
		}
		if lost := crowd(100, policy, server.call); lost > 0 || time.Since(began) > 3*sec {
			t.Errorf("85%% of the quota took %v, and %d calls were lost", time.Since(began), lost)
		}
	})
}

func TestAQuotaOfAnotherSizeIsLearnedAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, ctx := defaults(), backoff.WithCost(t.Context(), 100)
		large, small := &tokenBucket{size: 600_000, cost: 100}, &tokenBucket{size: 1000, cost: 100}
		wantErr(t, policy.Do(ctx, large.call), nil)
		var calls tally
		calls.work(5, 5*time.Minute, func() error { return policy.Do(ctx, small.call) })
		calls.Wait()
		if small.refused > 5 {
			t.Errorf("the smaller plan refused %d attempts", small.refused)
		}
	})
}

func TestRandomRefusalsCannotCollapseTheRate(t *testing.T) {
	for _, refusal := range []error{errThrottled, backoff.Busy(errDown)} {
		goodput := func(policy backoff.Policy) (succeeded int64) {
			synctest.Test(t, func(t *testing.T) {
				dice := newDice()
				var calls tally
				calls.work(20, 5*time.Minute, func() error {
					return policy.Do(t.Context(), func(ctx context.Context) error {
						if dice.chance(0.2) {
							time.Sleep(5 * ms)
							return refusal
						}
						return sleep(ctx, 200*ms)
					})
				})
				calls.Wait()
				succeeded = calls.succeeded.Load()
			})
			return succeeded
		}
		if with, without := goodput(defaults()), goodput(backoff.Policy{}); with < without*95/100 {
			t.Errorf("%v: %d calls succeed, and %d with no gate", refusal, with, without)
		}
	}
}

func TestBusyAnswersAmongSuccessesAreALimit(t *testing.T) {
	for _, rate := range []float64{1, 10} {
		synctest.Test(t, func(t *testing.T) {
			server, began := &api{rate: rate, burst: 1, latency: ms, refusal: backoff.Busy(errDown)}, time.Now()
			if lost := crowd(200, defaults(), server.call); lost > 0 || time.Since(began).Seconds() > 1.5*200/rate {
				t.Errorf("at %v a second, %d calls were lost in %v", rate, lost, time.Since(began))
			}
		})
	}
}

func TestWhenACallThatIsAlwaysRefusedEnds(t *testing.T) {
	run := func(t *testing.T, policy backoff.Policy, refusal error) (attempts int, took time.Duration) {
		began := time.Now()
		wantErr(t, policy.Do(t.Context(), func(context.Context) error { attempts++; return refusal }), refusal)
		return attempts, time.Since(began)
	}
	synctest.Test(t, func(t *testing.T) {
		if _, took := run(t, defaults(), errThrottled); took < 124*sec || took > 140*sec {
			t.Errorf("with nobody succeeding, it took %v, want 8 times 15.5s", took)
		}
		if attempts, _ := run(t, defaults(), backoff.Busy(errDown)); attempts != 6 {
			t.Errorf("an outage got %d attempts", attempts)
		}
		written := defaults()
		written.Attempts, written.Base = 9, ms
		if attempts, _ := run(t, written, errThrottled); attempts != 9 {
			t.Errorf("Attempts: 9 made %d", attempts)
		}

		policy := defaults()
		var others tally
		others.work(10, time.Minute, func() error {
			return policy.Do(t.Context(), func(ctx context.Context) error { return sleep(ctx, ms) })
		})
		if attempts, _ := run(t, policy, errThrottled); attempts < 6 || attempts > 8 {
			t.Errorf("beside calls that succeed, it made %d attempts", attempts)
		}
		others.Wait()
	})
}

func TestSlowAnswersBehindALimitWithNoBurst(t *testing.T) {
	var succeeded int64
	const runs = 10
	for range runs {
		synctest.Test(t, func(t *testing.T) {
			policy, server := defaults(), &api{rate: 20, burst: 1, latency: sec}
			var calls tally
			calls.work(32, 3*time.Minute, func() error { return policy.Do(t.Context(), server.call) })
			calls.Wait()
			succeeded += calls.succeeded.Load()
		})
	}
	if succeeded < runs*3600*3/5 {
		t.Errorf("%d of 3,600 calls succeeded", succeeded/runs)
	}
}

// A crowdedServer answers a few calls at once, as nginx's limit_conn does.
type crowdedServer struct {
	places chan struct{}
	dice   *dice
}

func newCrowdedServer(places int) crowdedServer {
	return crowdedServer{make(chan struct{}, places), newDice()}
}

func (s crowdedServer) call(ctx context.Context) error {
	time.Sleep(ms + s.dice.upTo(2*ms))
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
		return sleep(ctx, 100*ms)
	default:
		time.Sleep(ms)
		return backoff.Busy(errDown)
	}
}

func TestAFewWorkersTooManyForALimitOnAttemptsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, server := defaults(), newCrowdedServer(5)
		var calls tally
		calls.work(8, 5*time.Minute, func() error { return policy.Do(t.Context(), server.call) })
		calls.Wait()
		if calls.lost.Load() > 10 || calls.succeeded.Load() < 14_000 {
			t.Errorf("%d of 15,000 calls succeeded, and %d were lost", calls.succeeded.Load(), calls.lost.Load())
		}
	})
}
