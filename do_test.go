package backoff_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

// counting returns 1, 2, 3 … beside each of errs in turn.
func counting(errs ...error) func(context.Context) (int, error) {
	n, next := 0, script(errs...)
	return func(ctx context.Context) (int, error) { n++; return n, next(ctx) }
}

func TestLastResult(t *testing.T) {
	ctx, p := t.Context(), every(0, 3)
	never := func(int) bool { return false }
	decorated := func(fn func(context.Context) (int, error), done ...func(int) bool) (int, error) {
		return backoff.Decorate(p, func(ctx context.Context, _ string) (int, error) { return fn(ctx) }, done...)(ctx, "")
	}
	check := func(name string, want int, wantErr error) func(int, error) {
		return func(got int, err error) {
			t.Helper()
			if got != want || !errors.Is(err, wantErr) {
				t.Errorf("%s gave %d, %v; want %d, %v", name, got, err, want, wantErr)
			}
		}
	}
	check("Value", 2, nil)(backoff.Value(ctx, p, counting(errDown, nil)))
	check("Value that gives up", 3, errDown)(backoff.Value(ctx, p, counting(errDown)))
	check("Until", 3, nil)(backoff.Until(ctx, p, counting(nil, errDown, nil), func(n int) bool { return n > 1 }))
	check("Until, never done", 3, backoff.ErrNotDone)(backoff.Until(ctx, p, counting(nil), never))
	check("Until, then errors", 1, errDown)(backoff.Until(ctx, p, counting(nil, errDown), never))
	check("Decorate", 3, errDown)(decorated(counting(errDown)))
	check("Decorate with a test", 1, errDown)(decorated(counting(nil, errDown), never))
	check("Decorate with two tests", 2, nil)(decorated(counting(nil), backoff.NonZero, func(n int) bool { return n == 2 }))
}

func TestUnacceptedResultSkipsRetryIf(t *testing.T) {
	p := every(0, 3)
	p.RetryIf = func(error) bool { return false }
	polls := 0
	err := p.Do(t.Context(), func(ctx context.Context) error {
		_, err := backoff.Until(ctx, p, counting(nil), func(int) bool { polls++; return false })
		return err
	})
	// The outer loop does ask RetryIf: the inner one has failed.
	if gaveUp, ok := errors.AsType[*backoff.Error](err); !ok || !same(gaveUp.Err, backoff.ErrNotDone) || polls != 3 {
		t.Errorf("got %v after %d polls, want ErrNotDone after 3", err, polls)
	}
}

func TestNonZero(t *testing.T) {
	type point struct{ X, Y int }
	for _, empty := range []any{nil, false, 0, 0.0, "", []int(nil), []int{}, map[int]int{}, (*int)(nil), point{}, time.Time{}} {
		if backoff.NonZero(empty) {
			t.Errorf("NonZero(%#v) is true", empty)
		}
	}
	for _, full := range []any{true, -1, " ", []int{0}, map[int]int{0: 0}, new(int), point{Y: 1}, make(chan int), errDown} {
		if !backoff.NonZero(full) {
			t.Errorf("NonZero(%#v) is false", full)
		}
	}
}

func TestAllocations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failing := func(p backoff.Policy, failures int) func() {
			return func() {
				left := failures
				err := p.Do(ctx, func(context.Context) error {
					if left--; left >= 0 {
						return errDown
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		seededPolicy := backoff.Policy{Jitter: backoff.Decorrelated, Rand: seeded(7)}
		tests := []struct {
			name string
			most float64
			run  func()
		}{
			{"Do", 0, failing(backoff.Policy{}, 0)},
			{"Do with MaxElapsed", 0, failing(backoff.Policy{MaxElapsed: sec}, 0)},
			{"Do with Log", 0, failing(backoff.Policy{Observe: backoff.Log(nil)}, 0)},
			{"Value", 0, func() {
				_, _ = backoff.Value(ctx, backoff.Policy{}, func(context.Context) (int, error) { return 1e9, nil })
			}},
			{"three failures with no wait", 0, failing(every(0, 4), 3)},
			{"one failure with a wait", 3, failing(backoff.Policy{}, 1)},
			{"500 failures with waits", 3, failing(backoff.Policy{Attempts: backoff.Forever}, 500)},
			{"Delay", 0, func() { backoff.Policy{}.Delay(3) }},
			{"Delay with a source", 0, func() { seededPolicy.Delay(3) }},
		}
		for _, test := range tests {
			if got := testing.AllocsPerRun(20, test.run); got > test.most {
				t.Errorf("%s allocates %v times, want at most %v", test.name, got, test.most)
			}
		}
	})
}
