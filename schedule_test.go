package backoff_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func extremes(p backoff.Policy, n int) (from, to time.Duration) {
	p.Rand = shortest
	from = p.Delay(n)
	p.Rand = longest
	return from, p.Delay(n)
}

func TestWindows(t *testing.T) {
	cubes := growthFunc(func(base time.Duration, n int) time.Duration { return time.Duration(int(base) * n * n * n) })
	tests := []struct {
		policy backoff.Policy
		want   []float64 // seconds
	}{
		{backoff.Policy{}, []float64{0.5, 1, 2, 4, 8, 16, 30, 30}},
		{backoff.Policy{Cap: 100 * ms}, []float64{0.1, 0.1}},
		{backoff.Policy{Base: 10 * sec}, []float64{10, 20, 40, 80, 160, 160}},
		{backoff.Policy{Base: sec, Cap: backoff.NoLimit, Growth: backoff.Exponential(10)}, []float64{1, 10, 100, 1000}},
		{backoff.Policy{Base: sec, Growth: backoff.Exponential(1.5)}, []float64{1, 1.5, 2.25, 3.375}},
		{backoff.Policy{Base: sec, Growth: backoff.Constant}, []float64{1, 1, 1}},
		{backoff.Policy{Base: sec, Growth: backoff.Linear}, []float64{1, 2, 3}},
		{backoff.Policy{Base: sec, Growth: backoff.Quadratic}, []float64{1, 4, 9, 16, 25, 30}},
		{backoff.Policy{Base: sec, Growth: backoff.Fibonacci}, []float64{1, 1, 2, 3, 5, 8, 13, 21, 30}},
		{backoff.Policy{Growth: backoff.Steps{0, time.Hour, sec}}, []float64{0, 3600, 1, 1}},
		{backoff.Policy{Base: sec, Growth: cubes}, []float64{1, 8, 27, 64}},
		{backoff.Policy{Base: sec, Cap: 10 * sec, Growth: cubes}, []float64{1, 8, 10}},
		{backoff.Policy{Base: 3 * sec, Slot: 2 * sec, Growth: backoff.Linear}, []float64{2, 6, 8}},
	}
	for _, test := range tests {
		p := test.policy
		p.Attempts, p.Jitter = 100, backoff.NoJitter
		for i, wait := range waits(p, len(test.want)) {
			if wait.Seconds() != test.want[i] || p.Delay(i+1) != wait {
				t.Errorf("%v: wait %d is %v and Delay %v, want %vs", p, i+1, wait, p.Delay(i+1), test.want[i])
			}
		}
		if p.Delay(0) != p.Delay(1) || p.Delay(math.MinInt) != p.Delay(1) {
			t.Errorf("%v: Delay does not take n < 1 as 1", p)
		}
	}
}

func TestJitterRanges(t *testing.T) {
	tests := []struct {
		policy   backoff.Policy
		n        int
		from, to time.Duration // [from, to)
	}{
		{backoff.Policy{Base: sec}, 1, 0, sec},
		{backoff.Policy{Base: sec, Jitter: backoff.Between(1.2, 0.8)}, 1, 0, sec}, // invalid, so the default
		{backoff.Policy{Base: sec, Jitter: backoff.EqualJitter}, 2, sec, 2 * sec},
		{backoff.Policy{Base: sec, Jitter: backoff.Between(0.75, 1)}, 1, 750 * ms, sec},
		{backoff.Policy{Base: sec, Growth: backoff.Constant}, 9, 900 * ms, 1100 * ms},
		{backoff.Policy{Growth: backoff.Steps{10 * sec}}, 1, 9 * sec, 11 * sec},
		{backoff.Policy{Cap: 60 * sec, Jitter: backoff.Between(0.5, 1.5)}, 50, 20 * sec, 60 * sec},
		{backoff.Policy{Base: sec, Jitter: backoff.Decorrelated}, 1, sec, 3 * sec},
		{backoff.Policy{Base: sec, Jitter: backoff.Decorrelated}, math.MaxInt, sec, 30 * sec},
	}
	for _, test := range tests {
		if from, to := extremes(test.policy, test.n); from != test.from || to != test.to-1 {
			t.Errorf("%v: wait %d is %v to %v, want [%v, %v)", test.policy, test.n, from, to, test.from, test.to)
		}
	}
}

func TestDecorrelatedStaysWithinThreeTimesThePreviousDraw(t *testing.T) {
	p := backoff.Policy{Attempts: backoff.Forever, Base: 5 * ms, Cap: 2 * sec, Jitter: backoff.Decorrelated, Rand: seeded(3)}
	previous := p.Base
	for i, wait := range waits(p, 10_000) {
		if wait < p.Base || wait >= min(p.Cap, 3*previous) {
			t.Fatalf("wait %d is %v after %v", i+1, wait, previous)
		}
		previous = wait
	}
}

func TestDelayHasTheLoopsDistribution(t *testing.T) {
	const samples = 1500
	for _, text := range []string{"", "jitter=decorrelated base=5ms cap=2s", "jitter=decorrelated base=1s cap=3s slot=100ms"} {
		p := mustParse(t, text)
		p.Attempts, p.Rand = backoff.Forever, seeded(4)
		for _, n := range []int{1, 2, 7, 200} { // 200 is past what Delay replays for the narrowest policy
			var fromLoop, fromDelay []time.Duration
			for range samples {
				fromLoop, fromDelay = append(fromLoop, waits(p, n)[n-1]), append(fromDelay, p.Delay(n))
			}
			// The two-sample Kolmogorov-Smirnov limit at the 0.01% level.
			if got, limit := largestGap(fromLoop, fromDelay), 2.225*math.Sqrt(2.0/samples); got > limit {
				t.Errorf("%q, wait %d: the distributions differ by %.3f, above %.3f", text, n, got, limit)
			}
		}
	}
}

// largestGap compares the cumulative distributions of two samples of one size.
func largestGap(a, b []time.Duration) (gap float64) {
	slices.Sort(a)
	slices.Sort(b)
	for _, x := range slices.Concat(a, b) {
		belowA, _ := slices.BinarySearch(a, x)
		belowB, _ := slices.BinarySearch(b, x)
		gap = max(gap, math.Abs(float64(belowA-belowB))/float64(len(a)))
	}
	return gap
}

func TestOwnGrowthCannotSpin(t *testing.T) {
	for _, window := range []time.Duration{0, -sec, 10} {
		own := growthFunc(func(time.Duration, int) time.Duration { return window })
		for _, p := range []backoff.Policy{{Attempts: backoff.Forever}, {MaxElapsed: sec}, {MaxElapsed: sec, Slot: 10 * ms}} {
			p.Growth = own
			if got := waits(p, 3); !slices.Equal(got, []time.Duration{ms, ms, ms}) {
				t.Errorf("%v with a window of %v waits %v, want 1ms each time", p, window, got)
			}
		}
		if got := (backoff.Policy{Growth: own}).Delay(1); got < 0 || got > max(window, 0) {
			t.Errorf("with limited attempts, a window of %v gives a wait of %v", window, got)
		}
	}
}

// randomPolicy favours extremes. It may be invalid.
func randomPolicy(r *rand.Rand) backoff.Policy {
	duration := func() time.Duration {
		return pick(r, 0, 0, backoff.NoLimit, time.Duration(r.Int64()>>r.IntN(63)), time.Duration(r.IntN(5000))*ms)
	}
	lo := r.Float64() * pick(r, 1.0, 1, 500)
	return backoff.Policy{
		Attempts: pick(r, 0, 1, r.IntN(100), backoff.Forever, backoff.Forever-1),
		Base:     duration(),
		Cap:      duration(),
		Growth: pick[backoff.Growth](r, nil, backoff.Fibonacci, backoff.Constant, backoff.Linear, backoff.Quadratic,
			backoff.Exponential(2), backoff.Exponential(1+r.ExpFloat64()), backoff.Exponential(math.MaxFloat64),
			backoff.Polynomial(r.Float64()*9), backoff.Steps{duration()}, backoff.Steps{duration(), duration(), duration()}),
		Jitter: pick(r, 0, backoff.FullJitter, backoff.EqualJitter, backoff.NoJitter, backoff.Decorrelated,
			backoff.Between(lo, lo+r.Float64()), backoff.Between(1-lo, 1+lo)),
		Slot:           pick(r, 0, 0, duration()),
		MaxElapsed:     duration(),
		AttemptTimeout: duration(),
		ResetAfter:     duration(),
		MaxHint:        duration(),
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestPropertyWaitsStayInBounds(t *testing.T) {
	r := rand.New(seeded(5))
	valid := 0
	for range 10_000 {
		p := randomPolicy(r)
		n := pick(r, r.IntN(5), r.IntN(100), r.Int(), math.MaxInt)
		from, to := extremes(p, n)
		p.Rand = r
		wait := p.Delay(n)
		if from < 0 || wait < from || wait > to {
			t.Fatalf("%v: wait %d is %v, and its extremes are %v and %v", p, n, wait, from, to)
		}
		if p.Validate() != nil {
			continue
		}
		valid++
		if p.Cap > 0 && to > p.Cap || p.Slot > 0 && wait%p.Slot != 0 {
			t.Fatalf("%v: wait %d is %v, and at most %v", p, n, wait, to)
		}
		if _, steps := p.Growth.(backoff.Steps); !steps && n < math.MaxInt {
			if _, next := extremes(p, n+1); next < to {
				t.Fatalf("%v: the longest wait shrinks from %v to %v after %d", p, to, next, n)
			}
		}
		var total float64
		for _, wait := range waits(p, 20) {
			if total += float64(wait); wait < 0 || p.Cap > 0 && wait > p.Cap || p.MaxElapsed > 0 && total > float64(p.MaxElapsed)*(1+1e-12) {
				t.Fatalf("%v: the loop waited %v, and %v in all", p, wait, time.Duration(total))
			}
		}
	}
	if valid < 3000 {
		t.Errorf("only %d policies were valid, too few to say much", valid)
	}
}

func TestDelayOfAnInvalidPolicyIsNotNegative(t *testing.T) {
	for _, test := range invalidPolicies {
		for _, n := range []int{1, 2, 64, math.MaxInt} {
			if from, to := extremes(test.policy, n); from < 0 || to < 0 {
				t.Errorf("%v: wait %d is %v to %v", test.policy, n, from, to)
			}
		}
	}
}
