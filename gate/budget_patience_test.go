package gate_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A timedBank has one token at each of its times. It is contested, so its budget sends nothing for free.
type timedBank struct {
	began time.Time
	times []time.Duration
}

func (b *timedBank) Withdraw(_ context.Context, now time.Time) (time.Duration, bool) {
	if len(b.times) == 0 {
		return time.Hour, true
	}
	wait := max(b.times[0]-now.Sub(b.began), 0)
	if wait == 0 {
		b.times = b.times[1:]
	}
	return wait, true
}

func (*timedBank) Deposit(time.Time, int, int) {}

func TestALateRetryKeepsToTheCallsPatience(t *testing.T) {
	for name, test := range map[string]struct {
		tokens   []time.Duration
		second   error // what the second attempt returns
		attempts int
		took     time.Duration
	}{
		"its next wait is cut":         {[]time.Duration{15 * sec}, errDown, 2, 15500 * ms},
		"a token at the end is used":   {[]time.Duration{15 * sec, 0}, errDown, 3, 15500 * ms},
		"no retry follows with no gap": {[]time.Duration{15 * sec, 0, 0, 0}, errDown, 3, 15500 * ms},
		"a hint is kept":               {[]time.Duration{15 * sec}, backoff.RetryAfter(500*ms, errDown), 2, 16500 * ms},
		"progress starts it again":     {[]time.Duration{15 * sec}, backoff.Progress(errDown), 3, 31 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, attempts := time.Now(), 0
				policy := backoff.Policy{Jitter: backoff.NoJitter, Gate: &gate.Budget{Bank: &timedBank{began, test.tokens}}}
				err := policy.Do(t.Context(), func(context.Context) error {
					if attempts++; attempts == 2 {
						return test.second
					}
					return errDown
				})
				if !errors.Is(err, gate.ErrBudgetEmpty) || attempts != test.attempts || time.Since(began) != test.took {
					t.Errorf("got %v after %d attempts and %v", err, attempts, time.Since(began))
				}
			})
		})
	}
}
