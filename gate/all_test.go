package gate_test

import (
	"context"
	"strings"
	"sync/atomic"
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
	now, short, long := time.Now(), &gate.Jam{MaxHold: sec}, &gate.Jam{}
	all := gate.All(short, long)
	all.Record(t.Context(), now, new(backoff.Turn), backoff.Outcome{Hint: 9 * sec})
	if delay, err := all.Reserve(t.Context(), now, new(backoff.Turn)); delay != 9*sec || err != nil {
		t.Errorf("got %v, %v; want a delay of 9s", delay, err)
	}
}

func TestWorkersRideOutAnOutageBehindEveryGate(t *testing.T) {
	wantWorkersRideOutAnOutage(t, gate.All(&gate.Budget{}, &gate.Jam{}, &gate.Breaker{}), 256+10+4+600/16)
}

func TestANilPointerIsAnInvalidPolicy(t *testing.T) {
	var pacer *gate.Pacer
	for _, g := range []backoff.Gate{pacer, gate.All(&gate.Budget{}, gate.All(pacer))} {
		if err := once(t.Context(), g, succeed); !backoff.IsPermanent(err) || !strings.Contains(err.Error(), "nil *gate.Pacer") {
			t.Errorf("got %v", err)
		}
	}
}

// Each call needs a turn in two or three full queues at the same moment.
func TestFullQueuesInAnyOrder(t *testing.T) {
	for _, order := range []string{"pcb", "pbc", "cpb", "cbp", "bpc", "bcp"} {
		synctest.Test(t, func(t *testing.T) {
			named := map[rune]backoff.Gate{'p': &gate.Pacer{Max: 100}, 'c': &gate.Concurrency{Max: 5}, 'b': &gate.Budget{Burst: 1}}
			var gates []backoff.Gate
			for _, letter := range order {
				gates = append(gates, wrapped{named[letter]})
			}
			var attempts, out atomic.Int64
			began, rate := time.Now(), 0.0
			lost := crowd(1000, backoff.Policy{Gate: gate.All(gates...)}, func(context.Context) error {
				defer out.Add(-1)
				n := attempts.Add(1)
				if n == 1000 {
					rate = 1000 / time.Since(began).Seconds()
				}
				if out.Add(1) > 5 {
					t.Errorf("%s: more than 5 attempts at once", order)
				}
				time.Sleep(time.Duration(30+n%41) * ms)
				if n%10 == 0 {
					return errDown
				}
				return nil
			})
			if lost > 1 || rate < 80 || rate > 101 {
				t.Errorf("%s: lost %d calls, at %.0f attempts a second", order, lost, rate)
			}
		})
	}
}
