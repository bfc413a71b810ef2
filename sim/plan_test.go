package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/sim"
)

func plan(t *testing.T, policy string, outage time.Duration) sim.PlanResult {
	t.Helper()
	return run(t, sim.Plan{Policy: parse(t, policy), Outage: outage}, 1)
}

func describe(retries ...sim.Retry) (text string) {
	for _, r := range retries {
		text += fmt.Sprintf("%d:%v/%v/%v ", r.Number, r.Shortest.Round(time.Microsecond), r.Mean.Round(time.Microsecond), r.Longest.Round(time.Microsecond))
	}
	return text
}

func TestPlanListsTheWaits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ policy, retries, steady string }{
		{"attempts=1", "", ""},
		{"attempts=4 base=1s cap=3s", "1:0s/500ms/1s 2:0s/1s/2s 3:0s/1.5s/3s ", ""},
		{"squares attempts=4 slot=1s", "1:0s/0s/0s 2:0s/1.5s/3s 3:0s/4s/8s ", ""},
		{"attempts=forever base=1s cap=3s jitter=equal", "1:500ms/750ms/1s 2:1s/1.5s/2s 3:1.5s/2.25s/3s ", "0:1.5s/2.25s/3s "},
		{"attempts=forever steps=2s,1s,2s jitter=none", "1:2s/2s/2s 2:1s/1s/1s 3:2s/2s/2s ", "0:2s/2s/2s "},
		{"max-elapsed=10m steps=1s,2s jitter=none", "1:1s/1s/1s 2:2s/2s/2s ", "0:2s/2s/2s "},
		{"attempts=100000 steps=1s,2s jitter=none", "1:1s/1s/1s 2:2s/2s/2s 99999:2s/2s/2s ", ""},
	} {
		got := plan(t, c.policy, 0)
		steady := ""
		if got.Steady != nil {
			steady = describe(*got.Steady)
		}
		if describe(got.Retries...) != c.retries || steady != c.steady {
			t.Errorf("%s: got %q then %q, want %q then %q", c.policy, describe(got.Retries...), steady, c.retries, c.steady)
		}
	}
}

func TestPlanOfDecorrelatedJitter(t *testing.T) {
	t.Parallel()
	got := plan(t, "attempts=3 base=1s jitter=decorrelated", 0)
	// The second wait is uniform from 1 s to three times the first, whose mean is 2 s. Its deviation is 1.8 s.
	near(t, "the second mean", got.Retries[1].Mean.Seconds(), 3.5, 4*1.8/128)
	near(t, "the worst case", got.Worst.Seconds(), 3+9, 1e-6)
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

func TestPlanFitsMaxElapsed(t *testing.T) {
	t.Parallel()
	got := plan(t, "max-elapsed=10s base=4s jitter=none", 0)
	if len(got.Retries) != 2 || got.Steady != nil || got.Worst != 10*time.Second || got.P1 < 9400*time.Millisecond {
		t.Fatalf("got %+v, want two retries, and an end in the last tenth of the 6 s left", got)
	}
	last := got.Retries[1]
	near(t, "shortest", last.Shortest.Seconds(), 5.4, 0.001)
	near(t, "mean", last.Mean.Seconds(), 5.7, 0.002)
	near(t, "longest", last.Longest.Seconds(), 6, 0)

	// A third retry needs the first two waits, of up to 10 s each, to fit in 10 s, or the third to fit after a shortened one.
	third := plan(t, "max-elapsed=10s steps=10s jitter=full", 0).Retries[2]
	if third.Chance <= 0.5 || third.Chance >= 0.53 {
		t.Errorf("the chance of a third retry is %v, want a little over a half", third.Chance)
	}
}

func TestPlanOfAPolicyWithNoEnd(t *testing.T) {
	t.Parallel()
	got := plan(t, "attempts=forever cap=none", time.Minute)
	if got.MostRetries != backoff.Forever || got.Steady != nil || len(got.Retries) == 0 || got.Survival.Chance != 1 {
		t.Errorf("got %+v, want waits that grow without end, and a certain survival", got)
	}
	for _, retry := range got.Retries {
		if retry.Mean < retry.Shortest || retry.Mean > retry.Longest {
			t.Errorf("%+v has its mean out of range", retry)
		}
	}
	if got := plan(t, "attempts=100 cap=none jitter=none", 0); got.P1 != backoff.NoLimit || got.Worst != backoff.NoLimit {
		t.Errorf("got %v and %v, want both to stop at NoLimit", got.P1, got.Worst)
	}
}
