package gate_test

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func drain(b *gate.Budget, now time.Time) (retries int) {
	for ; ; retries++ {
		if wait, _ := b.Withdraw(context.Background(), now); wait > 0 {
			return retries
		}
	}
}

func TestBudgetGoesOnFromTheTokensThatWereSet(t *testing.T) {
	now := time.Now()
	for _, test := range []struct{ set, want, after20s float64 }{
		{3, 3, 5},
		{120, 120, 20 + 100/math.E},
		{-1, 0, 2},
		{math.NaN(), 0, 2},
	} {
		var b gate.Budget
		b.SetTokens(now, test.set)
		wantTokens(t, &b, now, test.want)
		wantTokens(t, &b, now.Add(20*sec), test.after20s)
	}
}

func TestBudgetBoundsAStorm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Gate: &gate.Budget{}}
		var attempts atomic.Int64
		var group sync.WaitGroup
		began := time.Now()
		for range 1000 {
			group.Go(func() {
				err := policy.Do(t.Context(), func(context.Context) error { attempts.Add(1); time.Sleep(ms); return errDown })
				waitedItOut := errors.Is(err, gate.ErrBudgetEmpty) && (time.Since(began)-15500*ms).Abs() < 10*ms
				if !errors.Is(err, errDown) || !waitedItOut && !errors.Is(err, backoff.ErrAttempts) {
					t.Errorf("got %v after %v", err, time.Since(began))
				}
			})
		}
		group.Wait()
		if attempts.Load() < 1020 || attempts.Load() > 1060 {
			t.Errorf("%d attempts, want 20 paid retries and a few probes", attempts.Load())
		}
	})
}

func TestBudgetLosesNoCallInABlip(t *testing.T) {
	for _, length := range []time.Duration{sec, 3 * sec, 5 * sec} {
		synctest.Test(t, func(t *testing.T) {
			policy, down := backoff.Policy{Gate: &gate.Budget{}}, time.Now().Add(2*sec)
			var calls tally
			calls.work(100, 10*sec, func() error {
				return policy.Do(t.Context(), func(ctx context.Context) error {
					if since := time.Since(down); 0 <= since && since < length {
						time.Sleep(5 * ms)
						return errDown
					}
					return sleep(ctx, 500*ms)
				})
			})
			// A call can still use up its six attempts within 5 s. With no gate, about eleven do.
			calls.Wait()
			if calls.lost.Load() > int64(length/(2*sec)) {
				t.Errorf("a blip of %v lost %d calls", length, calls.lost.Load())
			}
		})
	}
}

func TestBudgetUnderRandomFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, dice := backoff.Policy{Gate: &gate.Budget{}}, newDice()
		var calls tally
		calls.work(100, 20*sec, func() error {
			return policy.Do(t.Context(), func(ctx context.Context) error {
				if dice.chance(0.3) {
					return errDown
				}
				return sleep(ctx, 200*ms)
			})
		})
		// Six attempts lose 0.3⁶, which is 0.07%.
		calls.Wait()
		if calls.succeeded.Load() < 4000 || calls.lost.Load() > calls.succeeded.Load()/200 {
			t.Errorf("%d calls succeeded, and %d were lost", calls.succeeded.Load(), calls.lost.Load())
		}
	})
}

func TestALoneCallerBehavesAsWithNoGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Jitter: backoff.NoJitter, Gate: &gate.Budget{}}
		for range 50 {
			began := time.Now()
			if err := policy.Do(t.Context(), fail); !errors.Is(err, backoff.ErrAttempts) || time.Since(began) != 15500*ms {
				t.Fatalf("got %v after %v", err, time.Since(began))
			}
		}
	})
}

func TestEveryEndInTheQueueMatchesErrBudgetEmpty(t *testing.T) {
	for name, policy := range map[string]backoff.Policy{
		"MaxElapsed": {MaxElapsed: 90 * ms}, "MaxHint": {MaxHint: 90 * ms}, "deadline": {}, "cancel": {},
	} {
		synctest.Test(t, func(t *testing.T) {
			budget, began := &gate.Budget{}, time.Now()
			drain(budget, began)
			backoff.Policy{Gate: budget}.Start().Wait(t.Context()) // The call is not alone.
			ctx, cancel := context.WithTimeout(t.Context(), map[bool]time.Duration{true: 90 * ms, false: time.Hour}[name == "deadline"])
			defer cancel()
			if name == "cancel" {
				time.AfterFunc(90*ms, cancel)
			}
			policy.Gate, policy.Attempts, policy.Growth = budget, 3, backoff.Steps{0, sec}
			if err := policy.Do(ctx, fail); !errors.Is(err, gate.ErrBudgetEmpty) || time.Since(began) != 90*ms {
				t.Errorf("%s: got %v after %v", name, err, time.Since(began))
			}
		})
	}
}

func TestLoneCallIsNotCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Attempts: 10, Growth: backoff.Steps{0}, Gate: gate.All(&gate.Budget{}, &gate.Jam{}, &gate.Breaker{})}
		wantErr(t, policy.Do(t.Context(), fail), backoff.ErrAttempts)
	})
}

func TestBusyServiceRidesOutABlip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := backoff.Policy{Gate: &gate.Budget{}}
		blip := time.Now().Add(30 * sec)
		var hit, lost atomic.Int64
		var group sync.WaitGroup
		for range 800 * 32 {
			time.Sleep(sec / 800)
			group.Go(func() {
				if policy.Do(t.Context(), func(context.Context) error {
					if since := time.Since(blip); 0 <= since && since < 500*ms {
						hit.Add(1)
						return errDown
					}
					return nil
				}) != nil {
					lost.Add(1)
				}
			})
		}
		group.Wait()
		if hit.Load() < 400 || lost.Load() > 2 {
			t.Errorf("the blip failed %d attempts and lost %d calls, want at most 2 of its 400 lost", hit.Load(), lost.Load())
		}
	})
}

func TestDrainedBudgetRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := &gate.Budget{}
		drain(budget, time.Now())
		for range 50 {
			wantErr(t, once(t.Context(), budget, succeed), nil)
		}
		if retries := drain(budget, time.Now()); retries != 5 {
			t.Errorf("50 successes earned %d retries, want 5", retries)
		}
	})
}

func TestWorkersRideOutAnEmptyBudget(t *testing.T) {
	wantWorkersRideOutAnOutage(t, &gate.Budget{}, 256+20+60+30)
}

func TestHealthyAnswersCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errNotFound := errors.New("not found")
		budget := &gate.Budget{}
		policy := backoff.Policy{Attempts: 100, Growth: backoff.Steps{0}, Gate: budget}
		policy.RetryIf = func(err error) bool { return !errors.Is(err, errNotFound) }
		for range 100 {
			answers := []error{errDown, errNotFound}
			wantErr(t, policy.Do(t.Context(), func(context.Context) (err error) {
				err, answers = answers[0], answers[1:]
				return err
			}), errNotFound)
		}
		wantTokens(t, budget, time.Now(), 20)

		// Polling goes on even when there are no tokens.
		drain(budget, time.Now())
		_, err := backoff.Until(t.Context(), policy, func(context.Context) (bool, error) { return false, nil }, backoff.NonZero)
		wantErr(t, err, backoff.ErrAttempts)
		wantTokens(t, budget, time.Now(), 10)
	})
}

func TestBudgetArithmetic(t *testing.T) {
	ctx, start := t.Context(), time.Time{}
	budget := &gate.Budget{}
	wantTokens(t, budget, start, 20)
	for range 1000 {
		budget.Record(ctx, start, new(backoff.Turn), backoff.Outcome{Verdict: backoff.Healthy, Admitted: true})
	}
	wantTokens(t, budget, start, 120)
	wantTokens(t, budget, start.Add(20*sec), 20+100/math.E)

	now := start.Add(time.Hour)
	if retries := drain(budget, now); retries != 20 {
		t.Errorf("an idle budget allowed %d retries, want 20", retries)
	}
	if wait, _ := budget.Withdraw(ctx, now.Add(4*sec)); wait.Round(ms) != 6*sec {
		t.Errorf("told to ask again in %v, want 6s", wait)
	}

	// Time that is lived twice is earned once.
	drain(budget, start)
	wantTokens(t, budget, now.Add(5*sec), 0.5)
	budget.Deposit(now, 1, 0)
	wantTokens(t, budget, now.Add(5*sec), 1.5)
}

func TestBudgetSettings(t *testing.T) {
	now := time.Now()
	budget := &gate.Budget{Burst: 3, PerSuccess: 2, PerSecond: 0.5, Memory: sec}
	budget.Record(t.Context(), now, new(backoff.Turn), backoff.Outcome{Verdict: backoff.Healthy, Admitted: true})
	wantTokens(t, budget, now, 5)
	wantTokens(t, budget, now.Add(sec), 3+2/math.E)
	drain(budget, now)
	wantTokens(t, budget, now.Add(4*sec), 2)

	stingy := &gate.Budget{Burst: -1, PerSecond: math.SmallestNonzeroFloat64}
	retries := drain(stingy, now)
	if wait, _ := stingy.Withdraw(t.Context(), now); retries != 20 || wait < 24*time.Hour {
		t.Errorf("%d retries and then a wait of %v", retries, wait)
	}
}

func TestSuccessAllocatesOnce(t *testing.T) {
	for _, g := range []backoff.Gate{&gate.Pacer{}, &gate.Concurrency{}, gate.All(&gate.Budget{}, &gate.Pacer{}), &gate.Budget{}, gate.All(&gate.Jam{}, &gate.Breaker{}, &gate.Budget{})} {
		policy := backoff.Policy{Gate: g}
		if got := testing.AllocsPerRun(100, func() { _ = policy.Do(t.Context(), succeed) }); got > 1 {
			t.Errorf("a success through %T allocates %v times", g, got)
		}
	}
}

func TestACallThatTimedOutGetsNoLastTry(t *testing.T) {
	for failure, want := range map[error]int{errDown: 2, context.DeadlineExceeded: 1} {
		synctest.Test(t, func(t *testing.T) {
			budget := &gate.Budget{PerSuccess: 1e-9, PerSecond: 1e-9}
			budget.SetTokens(time.Now(), 0)
			var others tally // They keep the server well, and leave no time for a probe.
			others.work(2, 5*sec, func() error {
				return once(t.Context(), budget, func(ctx context.Context) error { return sleep(ctx, 10*ms) })
			})
			time.Sleep(sec)
			ctx, cancel := context.WithTimeout(t.Context(), 2*sec)
			defer cancel()
			attempts := 0
			policy := backoff.Policy{Gate: budget, Growth: backoff.Steps{sec}}
			if policy.Do(ctx, func(context.Context) error { attempts++; return failure }) == nil || attempts != want {
				t.Errorf("%v: got %d attempts, want %d", failure, attempts, want)
			}
			others.Wait()
		})
	}
}
