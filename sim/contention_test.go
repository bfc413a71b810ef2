package sim_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/backoff/backoff/sim"
)

func calls(r sim.ContentionResult) float64   { return float64(r.Calls) }
func seconds(r sim.ContentionResult) float64 { return r.Elapsed.Seconds() }

// The figures are from runs of aws-samples/aws-arch-backoff-simulator at 66cb169. For decorrelated
// jitter, it was changed to apply the cap before the draw.
func TestContentionMatchesThePublishedSimulator(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		policy                                   string
		clients                                  int
		calls, callsError, seconds, secondsError float64
	}{
		// Seconds at 10 clients came with no standard error, so theirs is only that of rounding.
		{"steps=0", 10, 50.80, 0.09, 0.379, 0.0005},
		{"base=10ms cap=2s jitter=none", 10, 50.84, 0.09, 3.476, 0.0005},
		{"base=10ms cap=2s jitter=equal", 10, 42.49, 0.06, 0.727, 0.0005},
		{"base=10ms cap=2s jitter=full", 10, 39.04, 0.05, 0.465, 0.0005},
		{"steps=0", 100, 2424.7, 1.8, 2.026, 0.003},
		{"base=10ms cap=2s jitter=none", 100, 1854.9, 3.5, 63.3, 0.2},
		{"base=10ms cap=2s jitter=equal", 100, 812.1, 0.5, 6.63, 0.04},
		{"base=10ms cap=2s jitter=full", 100, 796.2, 0.4, 4.98, 0.03},
		{"base=5ms cap=2s jitter=decorrelated", 100, 1002, 2, 4.28, 0.04},
	} {
		t.Run(fmt.Sprint(row.policy, ",", row.clients), func(t *testing.T) {
			t.Parallel()
			m := sim.Contention{Policy: parse(t, "attempts=1000000 "+row.policy), Clients: row.clients}
			results := repeat(t, m, 300)
			agree(t, "calls", results, calls, row.calls, row.callsError)
			agree(t, "seconds", results, seconds, row.seconds, row.secondsError)
		})
	}
}

func TestALoneClientTakesFourMessages(t *testing.T) {
	t.Parallel()
	results := repeat(t, sim.Contention{Clients: 1}, 2000)
	agree(t, "calls", results, calls, 1, 1e-9)
	agree(t, "seconds", results, seconds, 0.040, 0)
	agree(t, "variance", results, func(r sim.ContentionResult) float64 { return math.Pow(seconds(r)-0.040, 2) }, 4*0.002*0.002, 0)
}

func TestContentionLimitsAttemptsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	if got := run(t, sim.NewContention(parse(t, "steps=0")), 1); got.GaveUp != 0 || got.Calls <= 6*100 {
		t.Errorf("with no limit: got %+v, want more than the default 6 attempts each, and none to give up", got)
	}
	if got := run(t, sim.NewContention(parse(t, "attempts=1")), 1); got.Calls != 100 || got.GaveUp < 95 || got.GaveUp == 100 {
		t.Errorf("with one attempt: got %+v, want 100 calls, of which a few succeed", got)
	}
}
