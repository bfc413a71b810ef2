package gate_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

func TestAllGivesBackATokenWhenALaterGateRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := &gate.Budget{}
		policy := backoff.Policy{Gate: gate.All(budget, nil, gate.All(&gate.Breaker{Failures: 1}))}
		wantErr(t, policy.Do(t.Context(), fail), gate.ErrBreakerOpen)
		wantTokens(t, budget, time.Now(), 20)
	})
}

func TestAllGivesBackTheProbeWhenALaterGateDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		breaker, jam := halfOpen(t), &gate.Jam{}
		wantErr(t, once(t.Context(), jam, hinting(5*sec)), errDown)
		wantErr(t, once(t.Context(), gate.All(breaker, jam), succeed), nil)
		wantState(t, breaker, gate.Closed)
	})
}

func TestAllDelaysARetryByTheLongest(t *testing.T) {
	now, short, long, budget := time.Now(), &gate.Jam{MaxHold: sec}, &gate.Jam{}, &gate.Budget{}
	all := gate.All(short, long, budget)
	all.Record(t.Context(), now, backoff.Outcome{Hint: 9 * sec})
	if delay, err := all.Reserve(t.Context(), now); delay != 9*sec || err != nil {
		t.Errorf("got %v, %v; want a delay of 9s", delay, err)
	}
	wantTokens(t, budget, now, 19)
}

func TestWorkersRideOutAnOutageBehindEveryGate(t *testing.T) {
	wantWorkersRideOutAnOutage(t, gate.All(&gate.Budget{}, &gate.Jam{}, &gate.Breaker{}), 256+10+4+600/16)
}
