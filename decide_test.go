package backoff_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

func TestOrderOfJudgement(t *testing.T) {
	never := func(error) bool { return false }
	permanent := backoff.Permanent(errDown)
	cancelling := func(t *testing.T, p backoff.Policy, err error) run {
		ctx, cancel := context.WithCancel(t.Context())
		return do(ctx, p, func(context.Context) error { cancel(); return err })
	}
	bubble(t, "Permanent before the context", func(t *testing.T) {
		if r := cancelling(t, backoff.Policy{}, permanent); !same(r.err, permanent) {
			t.Errorf("got %v", r.err)
		}
	})
	bubble(t, "the context before RetryIf and the limits", func(t *testing.T) {
		cancelling(t, backoff.Policy{Attempts: 1, RetryIf: never}, errDown).wantGaveUp(t, context.Canceled, 0)
	})
	bubble(t, "RetryIf before the limits and a hint", func(t *testing.T) {
		hinted := backoff.RetryAfter(sec, errDown)
		for _, attempts := range []int{1, 5} {
			if r := do(t.Context(), backoff.Policy{Attempts: attempts, RetryIf: never}, script(hinted)); !same(r.err, hinted) || r.took != 0 {
				t.Errorf("got %v after %v", r.err, r.took)
			}
		}
	})
	bubble(t, "no wait after the last attempt", func(t *testing.T) {
		r := do(t.Context(), every(sec, 3), script(errDown, errDown, backoff.RetryAfter(time.Hour, errDown)))
		r.wantStarts(t, 0, sec, 2*sec)
		r.wantGaveUp(t, backoff.ErrAttempts, 2*sec)
	})
	bubble(t, "six attempts by default", func(t *testing.T) {
		do(t.Context(), backoff.Policy{}, fail).wantAttempts(t, 6)
	})
}

func TestMaxElapsed(t *testing.T) {
	limited := func(wait, limit time.Duration, source constant) backoff.Policy {
		p := every(wait, 0)
		p.MaxElapsed, p.Rand = limit, source
		return p
	}
	bubble(t, "lifts the default of six attempts", func(t *testing.T) {
		r := do(t.Context(), limited(sec, 20*sec, shortest), fail)
		r.wantAttempts(t, 21)
		r.wantGaveUp(t, backoff.ErrMaxElapsed, 20*sec)
	})
	bubble(t, "shortens one wait into the last tenth", func(t *testing.T) {
		r := do(t.Context(), limited(20*sec, 30*sec, shortest), fail)
		r.wantStarts(t, 0, 20*sec, 29*sec)
		r.wantGaveUp(t, backoff.ErrMaxElapsed, 29*sec)
		do(t.Context(), limited(20*sec, 30*sec, longest), fail).wantStarts(t, 0, 20*sec, 30*sec-1)
	})
	bubble(t, "never interrupts an attempt", func(t *testing.T) {
		r := do(t.Context(), limited(ms, sec, shortest), func(ctx context.Context) error {
			time.Sleep(time.Hour)
			return errors.Join(errDown, ctx.Err())
		})
		r.wantGaveUp(t, backoff.ErrMaxElapsed, time.Hour)
		if errors.Is(r.err, context.DeadlineExceeded) {
			t.Errorf("the attempt's context ended: %v", r.err)
		}
	})
	bubble(t, "comes before the deadline", func(t *testing.T) {
		do(withTimeout(t, 15*sec), limited(20*sec, 10*sec, shortest), fail).wantStarts(t, 0, 9*sec)
		do(withTimeout(t, 5*sec), limited(20*sec, 10*sec, shortest), fail).wantGaveUp(t, backoff.ErrDeadline, 0)
	})
	bubble(t, "never trims a hint", func(t *testing.T) {
		r := do(t.Context(), limited(20*sec, 10*sec, shortest), script(backoff.RetryAfter(9500*ms, errDown)))
		r.wantStarts(t, 0, 9500*ms)
		r.wantGaveUp(t, backoff.ErrMaxElapsed, 9500*ms)
	})
}

func TestHints(t *testing.T) {
	const minute = time.Minute
	tests := []struct {
		name           string
		policy         backoff.Policy
		hint, deadline time.Duration
		from, to       time.Duration // the extremes of the wait
		reason         error         // if there is none
	}{
		{name: "plus a tenth", policy: every(sec, 2), hint: 10 * sec, from: 10 * sec, to: 11*sec - 1},
		{name: "shorter than the schedule", policy: every(sec, 2), hint: ms, from: sec, to: sec},
		{name: "negative", policy: every(sec, 2), hint: -sec, from: sec, to: sec},
		{name: "past the cap", policy: backoff.Policy{Cap: sec}, hint: 2 * minute, from: 2 * minute, to: 132*sec - 1},
		{name: "trimmed to the deadline", policy: every(sec, 2), hint: 10 * sec, deadline: 10200 * ms, from: 10 * sec, to: 10100*ms - 1},
		{name: "trimmed to MaxElapsed", policy: backoff.Policy{MaxElapsed: 10 * minute}, hint: 10 * minute, from: 10 * minute, to: 10 * minute},
		{name: "unlimited under Forever", policy: every(sec, backoff.Forever), hint: 100 * time.Hour, from: 100 * time.Hour, to: 110*time.Hour - 1},
		{name: "unlimited by NoLimit", policy: backoff.Policy{MaxHint: backoff.NoLimit}, hint: time.Hour, from: time.Hour, to: 66*minute - 1},
		{name: "saturated", policy: every(sec, backoff.Forever), hint: backoff.NoLimit, from: backoff.NoLimit, to: backoff.NoLimit},
		{name: "past the default limit", hint: 2*minute + 1, reason: backoff.ErrMaxHint},
		{name: "past MaxElapsed", policy: backoff.Policy{MaxElapsed: sec}, hint: 2 * sec, reason: backoff.ErrMaxHint},
		{name: "past MaxHint", policy: backoff.Policy{Attempts: backoff.Forever, MaxHint: sec}, hint: 2 * sec, reason: backoff.ErrMaxHint},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T) {
			ctx := t.Context()
			if test.deadline > 0 {
				ctx = withTimeout(t, test.deadline)
			}
			for source, want := range map[constant]time.Duration{shortest: test.from, longest: test.to} {
				test.policy.Rand = source
				call := test.policy.Start()
				call.Next(ctx, time.Now())
				call.Record(backoff.RetryAfter(test.hint, errDown))
				if wait, ok := call.Next(ctx, time.Now()); wait != want || ok != (test.reason == nil) {
					t.Errorf("Next gave %v, %v; want a wait of %v", wait, ok, want)
				}
				if hint, _ := backoff.Hint(call.Err()); test.reason != nil && (hint != test.hint || !errors.Is(call.Err(), test.reason)) {
					t.Errorf("got %v with a hint of %v, want %q with the hint kept", call.Err(), hint, test.reason)
				}
			}
		})
	}
}

func TestAttemptTimeout(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	p := every(sec, 3)
	p.AttemptTimeout = 10 * sec
	bubble(t, "is fresh for each attempt", func(t *testing.T) {
		r := do(t.Context(), p, hang)
		r.wantStarts(t, 0, 11*sec, 22*sec)
		r.wantGaveUp(t, backoff.ErrAttempts, 32*sec)
	})
	bubble(t, "ends with the function", func(t *testing.T) {
		kept, _ := backoff.Value(t.Context(), p, func(ctx context.Context) (context.Context, error) { return ctx, nil })
		wantIs(t, kept.Err(), context.Canceled)
	})
	bubble(t, "is subject to RetryIf", func(t *testing.T) {
		p := p
		p.RetryIf = func(err error) bool { return errors.Is(err, errDown) }
		do(t.Context(), p, hang).wantStarts(t, 0)
	})
}

func TestResetAfter(t *testing.T) {
	base := backoff.Policy{Attempts: 3, Base: sec, Jitter: backoff.NoJitter, ResetAfter: time.Minute}
	// thirdRunsFor makes the third attempt last d and end with err.
	thirdRunsFor := func(d time.Duration, err error) func(context.Context) error {
		n := 0
		return func(context.Context) error {
			if n++; n != 3 {
				return errDown
			}
			time.Sleep(d)
			return err
		}
	}
	synctest.Test(t, func(t *testing.T) {
		r := do(t.Context(), base, thirdRunsFor(time.Minute, errDown))
		r.wantStarts(t, 0, sec, 3*sec, 64*sec, 66*sec)
		r.wantGaveUp(t, backoff.ErrAttempts, 66*sec)

		do(t.Context(), base, thirdRunsFor(time.Minute-1, errDown)).wantAttempts(t, 3)
		do(t.Context(), base, thirdRunsFor(time.Minute, context.DeadlineExceeded)).wantAttempts(t, 3)

		timed := base
		timed.AttemptTimeout = 2 * time.Minute
		do(t.Context(), timed, thirdRunsFor(2*time.Minute, errDown)).wantAttempts(t, 3)

		elapsed := base
		elapsed.Attempts, elapsed.MaxElapsed, elapsed.Rand = 0, 2*sec, shortest
		do(t.Context(), elapsed, thirdRunsFor(time.Minute, errDown)).wantStarts(t, 0, sec, 1900*ms, 62900*ms, 63800*ms)
	})
}
