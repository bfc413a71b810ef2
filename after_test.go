package backoff_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

func TestAfter(t *testing.T) {
	errRejected := errors.New("rejected")
	p := mustParse(t, "attempts=4 base=1s jitter=none max-elapsed=1h max-hint=1m reset-after=1s")
	p.Rand, p.RetryIf = shortest, func(err error) bool { return !errors.Is(err, errRejected) }
	g := &scriptedGate{}
	p.Gate, p.Observe = g, func(context.Context, backoff.Event) { t.Error("After told the observer") }
	for i, test := range []struct {
		attempts int
		elapsed  time.Duration
		err      error
		wait     time.Duration
		stop     error
	}{
		{9, 0, nil, 0, nil},
		{-1, -sec, errDown, sec, nil},
		{3, time.Minute, errDown, 4 * sec, nil},
		{4, 0, errDown, 0, backoff.ErrAttempts},
		{backoff.Forever, 0, errDown, 0, backoff.ErrAttempts},
		{1, time.Hour, errDown, 0, backoff.ErrMaxElapsed},
		{3, time.Hour - sec, errDown, 900 * ms, nil},
		{3, time.Hour - 200*ms, errDown, 0, backoff.ErrMaxElapsed},
		{1, 0, backoff.RetryAfter(30*sec, errDown), 30 * sec, nil},
		{1, 0, backoff.RetryAfter(61*sec, errDown), 0, backoff.ErrMaxHint},
		{1, 0, backoff.Permanent(errDown), 0, errDown},
		{1, 0, errRejected, 0, errRejected},
		{2, 0, backoff.Transient(errRejected), 2 * sec, nil},
		{4, 2 * time.Hour, backoff.Progress(errDown), sec, nil},
	} {
		wait, stop := p.After(test.attempts, test.elapsed, test.err)
		if wait != test.wait || !errors.Is(stop, test.stop) || stop != nil && !errors.Is(stop, test.err) {
			t.Errorf("case %d: got %v, %v; want %v, %v", i, wait, stop, test.wait, test.stop)
		}
	}
	g.want(t, "")
	if _, stop := (backoff.Policy{Base: -1}).After(1, 0, errDown); !backoff.IsPermanent(stop) {
		t.Errorf("an invalid policy gives %v", stop)
	}
}

func TestAQueueMakesAsManyAttemptsAsTheLoop(t *testing.T) {
	for _, text := range []string{
		"attempts=7", "max-elapsed=1m", "max-elapsed=10s base=4s", "max-elapsed=3d base=5s cap=6h jitter=equal",
		"max-elapsed=1h steps=5s,5m,30m", "attempts=9 jitter=decorrelated", "max-elapsed=1m base=1s jitter=none",
	} {
		p := mustParse(t, text)
		p.Rand = seeded(11)
		var loop, queue float64
		for range 2000 {
			loop += float64(len(waits(p, math.MaxInt)) + 1)
			for attempts, elapsed := 1, time.Duration(0); ; attempts++ {
				queue++
				wait, stop := p.After(attempts, elapsed, errDown)
				elapsed += wait
				if stop != nil {
					break
				}
			}
		}
		if math.Abs(queue/loop-1) > 0.03 {
			t.Errorf("%s: a queue makes %.2f attempts, and the loop %.2f", text, queue/2000, loop/2000)
		}
	}
}

func TestTracker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := backoff.Tracker[string]{Policy: backoff.Policy{Attempts: 1, Base: time.Hour, Jitter: backoff.NoJitter}}
		want := func(key string, failures int) {
			t.Helper()
			if got := tracker.NumRequeues(key); got != failures {
				t.Errorf("%s has %d failures, want %d", key, got, failures)
			}
		}
		if a, b, again := tracker.When("a"), tracker.When("b"), tracker.When("a"); a != time.Hour || b != time.Hour || again != 2*time.Hour {
			t.Errorf("the waits are %v, %v and %v", a, b, again)
		}
		tracker.Forget("b")
		want("b", 0)
		time.Sleep(3*time.Hour - time.Nanosecond)
		want("a", 2)
		time.Sleep(time.Nanosecond)
		want("a", 0)
	})
}

func TestTrackerForgetsKeysThatNeverComeBack(t *testing.T) {
	heap := func() uint64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	synctest.Test(t, func(t *testing.T) {
		var tracker backoff.Tracker[[2]int] // as large as a string
		before, busy := heap(), [2]int{-1}
		for i := range 1_000_000 {
			tracker.When([2]int{i})
			if i%100 == 99 {
				tracker.When(busy)
				time.Sleep(100 * sec)
			}
		}
		if used := int64(heap() - before); used > 2<<20 || tracker.NumRequeues(busy) != 10_000 {
			t.Errorf("it uses %d bytes, and counts %d failures of a key that kept failing", used, tracker.NumRequeues(busy))
		}
	})
}

func TestPropertyWithDefaultsChangesNoWait(t *testing.T) {
	r := rand.New(seeded(12))
	for range 3000 {
		p := randomPolicy(r)
		if p.Validate() != nil {
			continue
		}
		filled, seed := p.WithDefaults(), r.Uint64()
		if filled.Attempts == 0 || filled.Base == 0 || filled.Cap == 0 || filled.Growth == nil || filled.Jitter == 0 || filled.MaxHint == 0 {
			t.Fatalf("%v leaves a default out: %v", p, filled)
		}
		p.Rand, filled.Rand = seeded(seed), seeded(seed)
		if got, want := waits(filled, 20), waits(p, 20); !slices.Equal(got, want) {
			t.Fatalf("%v waits %v, and %v waits %v", p, want, filled, got)
		}
	}
}

func TestEveryStepIsUsedWhenNoLimitIsWritten(t *testing.T) {
	for text, want := range map[string]int{"steps=5s,5m,30m,2h,5h,10h,10h": 7, "steps=1s,5s": 5, "attempts=3 steps=1s,2s,3s": 2} {
		p, err := backoff.Parse(text)
		if got := waits(p, 100); err != nil || len(got) != want {
			t.Errorf("%s waits %v (%v), want %d waits", text, got, err, want)
		}
	}
}

func TestAfterAllowsALongHintUnlessMaxHintIsSet(t *testing.T) {
	p, hinted := backoff.Policy{Attempts: 8, Growth: backoff.Steps{time.Minute, time.Hour}}, backoff.RetryAfter(5*time.Minute, errDown)
	if wait, stop := p.After(1, 0, hinted); stop != nil || wait < 5*time.Minute {
		t.Errorf("got %v, %v", wait, stop)
	}
	_, stop := p.After(1, 0, backoff.RetryAfter(25*time.Hour, errDown))
	wantIs(t, stop, backoff.ErrMaxHint)
	p.MaxHint = 2 * time.Minute
	_, stop = p.After(1, 0, hinted)
	wantIs(t, stop, backoff.ErrMaxHint)
}
