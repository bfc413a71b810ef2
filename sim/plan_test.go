package sim_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/sim"
)

func plan(t *testing.T, policy string, outage time.Duration) sim.PlanResult {
	t.Helper()
	return run(t, sim.Plan{Policy: parse(t, policy), Outage: outage}, 1)
}

func describe(waits []sim.Wait) (text string) {
	for _, w := range waits {
		text += fmt.Sprintf("%d-%d:%v/%v/%v ", w.First, w.Last, w.Shortest.Round(time.Microsecond), w.Mean.Round(time.Microsecond), w.Longest.Round(time.Microsecond))
	}
	return strings.ReplaceAll(text, strconv.Itoa(backoff.Forever), "∞")
}

func TestPlanListsTheWaits(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{
		"attempts=1":                                   "",
		"attempts=4 base=1s cap=3s":                    "1-1:0s/500ms/1s 2-2:0s/1s/2s 3-3:0s/1.5s/3s ",
		"squares attempts=3 slot=1s":                   "1-1:0s/0s/0s 2-2:0s/1.5s/3s ",
		"attempts=forever base=1s cap=3s jitter=equal": "1-1:500ms/750ms/1s 2-2:1s/1.5s/2s 3-∞:1.5s/2.25s/3s ",
		"attempts=forever steps=2s,1s,2s jitter=none":  "1-1:2s/2s/2s 2-2:1s/1s/1s 3-∞:2s/2s/2s ",
		"attempts=20000 steps=1s,2s jitter=none":       "1-1:1s/1s/1s 2-19999:2s/2s/2s ",
		"max-elapsed=2m base=5s cap=10s":               "1-1:0s/2.5s/5s 2-∞:0s/5s/10s ",
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			if got := describe(plan(t, policy, 0).Waits); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestALongPlanSkipsToItsEnd(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{
		"attempts=forever growth=linear base=1s cap=100s": "20-20:0s/10s/20s 100-∞:0s/50s/1m40s ",
		"attempts=forever growth=linear base=1ms cap=20s": "20-20:0s/10ms/20ms ∞-∞:0s/10s/20s ",
		"attempts=forever base=1ms cap=none jitter=none":  "19-19:4m22.144s/4m22.144s/4m22.144s 20-20:8m44.288s/8m44.288s/8m44.288s ",
	} {
		if waits := plan(t, policy, 0).Waits; describe(waits[len(waits)-2:]) != want {
			t.Errorf("%s: got %q, want it to end in %q", policy, describe(waits), want)
		}
	}
}

func TestPlanOfDecorrelatedJitter(t *testing.T) {
	t.Parallel()
	policy := parse(t, "attempts=forever base=1s cap=30s jitter=decorrelated")
	waits := run(t, sim.Plan{Policy: policy}, 1).Waits
	// Below the cap, a wait is uniform from 1 s to three times the one before.
	for i, want := range []float64{2, 3.5, 5.75} {
		near(t, "an early mean", waits[i].Mean.Seconds(), want, 0.002)
	}
	// The range stops growing at the fourth wait, and the mean goes on.
	policy.Rand = rand.NewPCG(1, 2)
	draws := make([]float64, 20_000)
	for _, wait := range waits[3:] {
		for i := range draws {
			draws[i] = policy.Delay(wait.First).Seconds()
		}
		agree(t, "a later mean", draws, func(x float64) float64 { return x }, wait.Mean.Seconds(), 0.01*wait.Mean.Seconds()/4)
	}
}

func TestPlanTimesTheWholeCall(t *testing.T) {
	t.Parallel()
	// Two waits of up to 10 s sum to a triangle, so P(total < x) = x²/200 up to 10 s.
	got := plan(t, "attempts=3 steps=10s jitter=full attempt-timeout=1s", 15*time.Second)
	chance := func(d time.Duration) float64 { return d.Seconds() * d.Seconds() / 200 }
	n := got.Survival.Samples
	nearChance(t, "below P1", chance(got.P1), 0.01, n)
	nearChance(t, "below P50", chance(got.P50), 0.5, n)
	nearChance(t, "above P99", chance(20*time.Second-got.P99), 0.01, n)
	near(t, "the worst case", got.Worst.Seconds(), 20+3, 1e-6)
	nearChance(t, "outlasting 15 s", got.Survival.Chance, 0.125, n)
	nearChance(t, "a third attempt in the outage", got.Survival.Attempts-2, 0.875, n)
	nearChance(t, "noticing later", chance(5*time.Second-got.Survival.Notice)/0.125, 0.05, n/8)
}

func TestAnAttemptAtTheOutagesEndOutlastsIt(t *testing.T) {
	t.Parallel()
	for outage, want := range map[time.Duration]float64{3 * time.Second: 1, 3*time.Second + 1: 0} {
		if got := plan(t, "attempts=3 base=1s jitter=none", outage).Survival; got.Chance != want || got.Notice != 0 {
			t.Errorf("%v: got %+v, want a chance of %v", outage, got, want)
		}
	}
}

func TestOnlyAProvenChanceIsExact(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policy string
		outage time.Duration
		chance float64
		exact  bool
	}{
		{"attempts=3 steps=2s jitter=equal", 2 * time.Second, 1, true},
		{"attempts=3 steps=2s jitter=equal", 2*time.Second + 1, 1, false},
		{"attempts=3 steps=2s jitter=equal attempt-timeout=1s", 4*time.Second + 1, 0, true},
		{"attempts=3 steps=2s jitter=equal", 3999999 * time.Microsecond, 0, false},
		{"max-elapsed=10s steps=1m", 9 * time.Second, 1, true},
		{"max-elapsed=10s steps=6s", 9100 * time.Millisecond, 1, false},
		{"max-elapsed=10s steps=1m", 11 * time.Second, 0, true},
		{"max-elapsed=1h attempts=3 base=1m", time.Microsecond, 1, false},
	} {
		t.Run(c.policy, func(t *testing.T) {
			t.Parallel()
			if got := plan(t, c.policy, c.outage).Survival; got.Chance != c.chance || got.Exact != c.exact {
				t.Errorf("%v: got %+v, want a chance of %v, exact: %v", c.outage, got, c.chance, c.exact)
			}
		})
	}
}

func TestPlanFitsMaxElapsed(t *testing.T) {
	t.Parallel()
	got := plan(t, "max-elapsed=10s base=4s jitter=none", 0)
	if len(got.Waits) != 2 || got.Attempts != 3 || got.Worst != 10*time.Second {
		t.Fatalf("got %+v, want two retries within 10 s", got)
	}
	// The second wait ends in the last tenth of the 6 s left.
	near(t, "P1", got.P1.Seconds(), 9.406, 0.001)
	near(t, "P50", got.P50.Seconds(), 9.7, 0.004)
}

func TestPlanOfAPolicyWithNoEnd(t *testing.T) {
	t.Parallel()
	got := plan(t, "attempts=forever base=1m cap=none", time.Minute)
	if !math.IsInf(got.Attempts, 1) || got.P1 != backoff.NoLimit || got.Worst != backoff.NoLimit || got.Survival.Chance != 1 || !got.Survival.Exact {
		t.Errorf("got %+v, want no end, and a certain survival", got)
	}
	if got := plan(t, "attempts=100 cap=none jitter=none", 0); got.P1 != backoff.NoLimit || got.Worst != backoff.NoLimit {
		t.Errorf("got %v and %v, want both to stop at NoLimit", got.P1, got.Worst)
	}
}
