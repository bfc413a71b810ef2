package backoff_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

var errSlowDown = backoff.Throttled(errors.New("too many requests"))

// wrappings are the ways in which other code may pass an error on.
var wrappings = map[string]func(error) error{
	"as it is":       func(err error) error { return err },
	"wrapped":        func(err error) error { return fmt.Errorf("load: %w", err) },
	"wrapped twice":  func(err error) error { return fmt.Errorf("%w: %w", err, errDown) },
	"joined":         func(err error) error { return errors.Join(errDown, err) },
	"first in chain": func(err error) error { return chain{err, errDown} },
	"last in chain":  func(err error) error { return chain{backoff.RetryAfter(0, errDown), errors.Join(errDown, err)} },
}

func gaveUpOn(err error) error { return every(0, 1).Do(context.Background(), script(err)) }

func TestMarksKeepTheError(t *testing.T) {
	withVerdict := func(err error) error { return backoff.WithVerdict(err, backoff.Failed) }
	for i, mark := range []func(error) error{backoff.Throttled, backoff.Progress, backoff.Transient, withVerdict} {
		if got := mark(errDown); mark(nil) != nil || got.Error() != errDown.Error() || !same(errors.Unwrap(got), errDown) {
			t.Errorf("mark %d gives %v, and %v for nil", i, got, mark(nil))
		}
	}
}

func TestWhatTheGateHears(t *testing.T) {
	const (
		stops = "admit healthy"
		fails = "admit failed reserve admit healthy"
		free  = "admit healthy admit healthy"
	)
	tests := []struct {
		err  error
		want string
		hint time.Duration
	}{
		{errSlowDown, fails, 0},
		{backoff.RetryAfter(0, errSlowDown), fails, 0},
		{backoff.RetryAfter(sec, errSlowDown), "admit abandoned admit healthy", sec},
		{backoff.RetryAfter(sec, errDown), fails, sec},
		{backoff.Progress(errDown), free, 0},
		{backoff.ErrNotDone, free, 0},
		{backoff.RetryAfter(30*sec, backoff.ErrNotDone), free, 0},
		{errors.Join(backoff.ErrNotDone, backoff.RetryAfter(sec, errSlowDown)), free, sec},
		{backoff.Permanent(errDown), stops, 0},
		{backoff.Transient(backoff.Permanent(errDown)), fails, 0},
		{backoff.Permanent(backoff.Transient(errDown)), stops, 0},
		{errors.Join(backoff.Transient(errDown), backoff.Permanent(errDown)), stops, 0},
		{backoff.WithVerdict(backoff.Permanent(errDown), backoff.Failed), "admit failed", 0},
		{backoff.WithVerdict(errDown, backoff.Healthy), "admit healthy reserve admit healthy", 0},
		{backoff.WithVerdict(backoff.WithVerdict(errDown, backoff.Failed), backoff.Abandoned), "admit abandoned reserve admit healthy", 0},
		{backoff.WithVerdict(backoff.Progress(errDown), backoff.Failed), fails, 0},

		// An inner loop that gave up has failed, whatever it was waiting for.
		{gaveUpOn(backoff.ErrNotDone), fails, 0},
		{gaveUpOn(backoff.RetryAfter(30*sec, backoff.ErrNotDone)), fails, 0},
		{gaveUpOn(backoff.Progress(errDown)), fails, 0},
		{gaveUpOn(backoff.Transient(backoff.Permanent(errDown))), fails, 0},
		{backoff.Permanent(gaveUpOn(errDown)), "admit failed", 0},
	}
	for name, wrap := range wrappings {
		for i, test := range tests {
			bubble(t, fmt.Sprint(name, i), func(t *testing.T) {
				g := &scriptedGate{}
				do(t.Context(), gated(g, 2), script(wrap(test.err), nil))
				g.want(t, test.want)
				if g.outcomes[0].Hint != test.hint {
					t.Errorf("the gate got the hint %v, want %v", g.outcomes[0].Hint, test.hint)
				}
			})
		}
	}
}

func TestIsThrottled(t *testing.T) {
	for name, wrap := range wrappings {
		if !backoff.IsThrottled(wrap(gaveUpOn(errSlowDown))) || backoff.IsThrottled(wrap(backoff.RetryAfter(sec, errDown))) {
			t.Errorf("%s: the mark is misread", name)
		}
	}
}

func TestTransientOverrulesOnlyTheNearestRetryIf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := every(sec, 3)
		p.RetryIf = func(error) bool { return false }
		lifted := script(backoff.Transient(backoff.Permanent(errDown)))
		r := do(t.Context(), p, lifted)
		r.wantGaveUp(t, backoff.ErrAttempts, 2*sec)
		if backoff.IsPermanent(r.err) {
			t.Error("the result is permanent")
		}
		do(t.Context(), p, func(ctx context.Context) error { return p.Do(ctx, lifted) }).wantAttempts(t, 1)
	})
}

func TestProgress(t *testing.T) {
	advanced := backoff.Progress(errDown)
	doubling := backoff.Policy{Attempts: 3, Base: sec, Jitter: backoff.NoJitter}
	bubble(t, "starts the schedule and the attempts again", func(t *testing.T) {
		r := do(t.Context(), doubling, script(errDown, errDown, advanced, errDown))
		r.wantStarts(t, 0, sec, 3*sec, 4*sec, 6*sec)
		r.wantGaveUp(t, backoff.ErrAttempts, 6*sec)
	})
	bubble(t, "starts MaxElapsed again", func(t *testing.T) {
		p, rounds := every(sec, 0), 0
		p.MaxElapsed = 5 * sec
		r := do(t.Context(), p, func(context.Context) error {
			if rounds++; rounds < 100 {
				return advanced
			}
			return nil
		})
		r.wantAttempts(t, 100)
		if r.err != nil {
			t.Error(r.err)
		}
	})
	bubble(t, "does not reach an outer loop", func(t *testing.T) {
		stopped := backoff.Permanent(advanced)
		do(t.Context(), doubling, func(ctx context.Context) error {
			return backoff.Transient(doubling.Do(ctx, script(stopped)))
		}).wantGaveUp(t, backoff.ErrAttempts, 3*sec)
	})
}

func TestAHintWithinTheWindowNeverEndsACall(t *testing.T) {
	for text, retried := range map[string]bool{
		"attempts=4 steps=10m,30m,2h":      true,
		"steps=10m max-hint=1s":            true,
		"base=3m":                          true,
		"base=1m jitter=decorrelated":      true,
		"steps=179s,2h":                    false,
		"base=2m cap=2m growth=quadratic":  false,
		"base=59s jitter=decorrelated":     false,
		"steps=10m max-elapsed=2m59s999ms": false,
	} {
		synctest.Test(t, func(t *testing.T) {
			hinted := script(backoff.RetryAfter(3*time.Minute, errDown), nil)
			if r := do(t.Context(), mustParse(t, text), hinted); (r.err == nil) != retried || retried && r.took < 3*time.Minute {
				t.Errorf("%s: got %v after %v", text, r.err, r.took)
			}
		})
	}
	bubble(t, "nor does a gate's delay", func(t *testing.T) {
		p := every(10*time.Minute, 2)
		p.Gate = &scriptedGate{reserves: []answer{{delay: 3 * time.Minute}}}
		do(t.Context(), p, fail).wantStarts(t, 0, 10*time.Minute)
	})
}

func TestARefusalSaysWhenToAskAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i, g := range []*scriptedGate{
			{reserves: []answer{{time.Hour, errRefused}}},
			{admits: []answer{{time.Hour, errRefused}}},
			{admits: []answer{{delay: time.Hour}}},
		} {
			err := gated(g, 3).Do(t.Context(), fail)
			if hint, _ := backoff.Hint(chain{err}); hint != time.Hour {
				t.Errorf("case %d: %v has the hint %v", i, err, hint)
			}
		}
	})
}

func TestAnInnerGatesHintIsOnlyAdvice(t *testing.T) {
	refusedFor := func(d time.Duration) func(context.Context) error {
		return func(ctx context.Context) error {
			return gated(&scriptedGate{reserves: []answer{{d, errRefused}}}, 2).Do(ctx, script(errSlowDown))
		}
	}
	synctest.Test(t, func(t *testing.T) {
		g := &scriptedGate{}
		do(t.Context(), gated(g, 2), refusedFor(10*sec)).wantStarts(t, 0, 10*sec)
		g.want(t, "admit failed reserve admit failed")
		if g.outcomes[0].Hint != 0 {
			t.Errorf("the outer gate got the hint %v", g.outcomes[0].Hint)
		}
		do(withTimeout(t, 5*sec), every(sec, 2), refusedFor(10*sec)).wantStarts(t, 0, sec)
		do(t.Context(), every(sec, 2), refusedFor(time.Hour)).wantStarts(t, 0, sec)
	})
}

func TestASecondRecordCannotTakeBackASuccess(t *testing.T) {
	g := &scriptedGate{}
	call := gated(g, 1).Start()
	for call.Wait(t.Context()) {
		call.Record(nil)
		call.Record(errDown)
	}
	wantIs(t, call.Err(), errDown)
	g.want(t, "admit healthy")
}
