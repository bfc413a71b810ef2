package backoff_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

// wantUniformSlots checks that the waits are k slots, with k uniform in 0 … choices − 1.
func wantUniformSlots(t *testing.T, retry int, waits []time.Duration, slot time.Duration, choices int) {
	t.Helper()
	counts := make([]int, choices)
	for _, wait := range waits {
		if wait%slot != 0 || wait < 0 || int(wait/slot) >= choices {
			t.Fatalf("retry %d waited %v, which is not 0 to %d slots", retry, wait, choices-1)
		}
		counts[wait/slot]++
	}
	if k := slices.Index(counts, 0); k >= 0 {
		t.Errorf("retry %d never waited %d slots", retry, k)
	}
	if choices == 1 {
		return
	}
	expected, chiSquare := float64(len(waits))/float64(choices), 0.0
	for _, count := range counts {
		chiSquare += math.Pow(float64(count)-expected, 2) / expected
	}
	// The 99.99th percentile of chi-square, by the Wilson-Hilferty approximation.
	freedom := float64(choices - 1)
	variance := 2 / (9 * freedom)
	if limit := freedom * math.Pow(1-variance+3.719*math.Sqrt(variance), 3); chiSquare > limit {
		t.Errorf("retry %d: chi-square is %.1f, above %.1f", retry, chiSquare, limit)
	}
}

func TestEthernetDistribution(t *testing.T) {
	const slot = 51200 * time.Nanosecond
	policy := backoff.Ethernet(slot)
	policy.Rand = seeded(1)
	byCollision := make([][]time.Duration, 15)
	for range 25_000 {
		frame := waits(policy, 100)
		if len(frame) != 15 {
			t.Fatalf("a frame waited %d times, want 15 and a drop at the 16th collision", len(frame))
		}
		for i, wait := range frame {
			byCollision[i] = append(byCollision[i], wait)
		}
	}
	for i, waits := range byCollision {
		wantUniformSlots(t, i+1, waits, slot, 1<<min(i+1, 10))
	}
}

func TestSlottedDecoratorDistribution(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		byRetry := make([][]time.Duration, 5)
		var reported time.Duration
		policy := backoff.Squares(500 * ms)
		policy.Rand = seeded(2)
		policy.Observe = func(_ context.Context, e backoff.Event) {
			if !e.Done {
				byRetry[e.Attempt-1] = append(byRetry[e.Attempt-1], e.Wait)
				reported += e.Wait
			}
		}
		calls := 0
		never := backoff.Decorate(policy, func(context.Context, int) (bool, error) { calls++; return false, nil }, backoff.NonZero)

		const runs = 4000
		began := time.Now()
		for range runs {
			_, err := never(t.Context(), 0)
			wantIs(t, err, backoff.ErrNotDone, backoff.ErrAttempts)
		}
		if slept := time.Since(began); calls != 6*runs || slept != reported {
			t.Errorf("%d calls that slept %v, want %d that slept the %v reported", calls, slept, 6*runs, reported)
		}
		for i, waits := range byRetry {
			wantUniformSlots(t, i+1, waits, 500*ms, (i+1)*(i+1))
		}
	})
}

func TestSlottedDecoratorReturnsTheFirstGoodResultOrTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var results [][]int
		next := backoff.Decorate(backoff.Squares(0), func(context.Context, string) (result []int, _ error) {
			result, results = results[0], results[1:]
			return result, nil
		}, backoff.NonZero)

		results = [][]int{nil, {}, {7}, {8}}
		if got, err := next(t.Context(), ""); !slices.Equal(got, []int{7}) || err != nil {
			t.Errorf("got %v, %v; want [7]", got, err)
		}
		results = [][]int{nil, nil, nil, nil, nil, {}}
		if got, _ := next(t.Context(), ""); got == nil || len(got) != 0 {
			t.Errorf("got %#v, want the last result, which is empty but not nil", got)
		}
	})
}

func TestPresetSchedules(t *testing.T) {
	tests := []struct {
		text     string
		n        int
		from, to time.Duration // the shortest and the longest wait
	}{
		{"ethernet", 2, 0, 153600},
		{"ethernet slot=5.12us", 15, 0, 1023 * 5120},
		{"squares", 1, 0, 0},
		{"squares", 100, 0, 9999 * 500 * ms},
		{"squares slot=1s", 5, 0, 24 * sec},
		{"aws", 1, 0, 50*ms - 1},
		{"aws", 20, 0, 20*sec - 1},
		{"grpc", 1, 800 * ms, 1200*ms - 1},
		{"grpc", 2, 1280 * ms, 1920*ms - 1},
		{"grpc", 1000, 96 * sec, 144*sec - 1},
	}
	for _, test := range tests {
		if from, to := extremes(mustParse(t, test.text), test.n); from != test.from || to != test.to {
			t.Errorf("%s: wait %d is %v to %v, want %v to %v", test.text, test.n, from, to, test.from, test.to)
		}
	}
	for text, want := range map[string]int{"aws": 2, "grpc": 1000} {
		if got := len(waits(mustParse(t, text), 1000)); got != want {
			t.Errorf("%s made %d retries, want %d", text, got, want)
		}
	}
}
