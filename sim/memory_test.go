package sim_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
	"github.com/backoff/backoff/sim"
)

// These tests are not parallel, because they weigh the whole heap.

// weigh returns a progress function, and the most that the live heap had grown at any of its calls.
func weigh() (progress func(float64), peak *int64) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, peak := live(), new(int64)
	return func(float64) { *peak = max(*peak, live()-before) }, peak
}

func wantCloseAbove(t *testing.T, name string, cost func() (sim.Cost, error), peak int64) {
	t.Helper()
	estimate, err := cost()
	if err != nil {
		t.Fatal(err)
	}
	if used := float64(peak); used > estimate.Bytes || used < estimate.Bytes/3 {
		t.Errorf("%s: it used %.0f bytes, and the estimate was %.0f", name, used, estimate.Bytes)
	}
}

func TestMemoryDoesNotFollowTheLengthOfTheRun(t *testing.T) {
	for name, change := range map[string]func(*sim.Outage){
		"a storm":            func(*sim.Outage) {},
		"an endless backlog": func(m *sim.Outage) { m.Queue = math.MaxInt },
		"in random order":    func(m *sim.Outage) { m.Queue, m.RandomOrder = math.MaxInt, true },
		"a long timeout":     func(m *sim.Outage) { m.Timeout, m.Stall = 1000*time.Second, 0 },
	} {
		peak := func(duration time.Duration) int64 {
			m := smallOutage(t, fourAttempts)
			change(&m)
			var bytes *int64
			m.Progress, bytes = weigh()
			m.Duration = duration
			run(t, m, 1)
			return *bytes
		}
		// The longer run has 140,000 more calls, so 4 bytes kept for each would show.
		if short, long := peak(200*time.Second), peak(2000*time.Second); long > short+500_000 {
			t.Errorf("%s: the heap held %d bytes, and %d in a run ten times as long", name, short, long)
		}
	}
}

func allGates(source rand.Source) backoff.Gate {
	return gate.All(jam(source), pacer(source), breaker(source), budget(source))
}

// A limit that is checked before the run is only as good as the estimate.
func TestCostIsCloseAboveTheMemoryOfTheWorstCase(t *testing.T) {
	for name, change := range map[string]func(*sim.Outage){
		"waiting calls": func(*sim.Outage) {},
		"hops":          func(m *sim.Outage) { m.Hops, m.RandomOrder = make([]sim.Hop, 2), true },
		"detached hops": func(m *sim.Outage) {
			m.Rate, m.Policy = 400, parse(t, "attempts=3 steps=0 attempt-timeout=100ms")
			m.Hops, m.Detach = make([]sim.Hop, 1), true
		},
		"a pacer's queue": func(m *sim.Outage) {
			m.Limit, m.Shared, m.NewGate, m.Timeout, m.Latency = 10, true, pacer, time.Second, time.Millisecond
			m.Policy = parse(t, "attempts=2 max-hint=none")
		},
		"a budget's queue": func(m *sim.Outage) {
			m.Shared, m.NewGate, m.Timeout = true, budget, time.Millisecond
			m.Policy = parse(t, "attempts=2 steps=20s jitter=full")
		},
		"a budget's steady line": func(m *sim.Outage) {
			m.Shared, m.NewGate, m.Timeout, m.Rate, m.Duration = true, budget, time.Millisecond, 500, time.Minute
		},
		"gates": func(m *sim.Outage) {
			m.Clients, m.NewGate, m.Timeout, m.Policy.Attempts = 10_000, allGates, time.Millisecond, 1
		},
	} {
		m := sim.NewOutage(backoff.Policy{})
		m.Rate, m.Timeout, m.Latency, m.Queue = 2000, time.Hour, time.Hour, math.MaxInt
		m.Stall, m.Duration = 0, 25*time.Second
		change(&m)
		var peak *int64
		m.Progress, peak = weigh()
		run(t, m, 1)
		wantCloseAbove(t, name, m.Cost, *peak)
	}
}

func TestCostIsCloseAboveTheMemoryOfGatedCallers(t *testing.T) {
	for _, processes := range []int{1, 500, 5000} {
		m := sim.NewLimit(backoff.Policy{})
		m.Processes, m.Callers, m.NewGate = processes, 5000/processes, allGates
		m.Rate, m.Hints, m.Duration = 2000, true, 15*time.Second
		var peak *int64
		m.Progress, peak = weigh()
		run(t, m, 1)
		wantCloseAbove(t, strconv.Itoa(processes)+" processes", m.Cost, *peak)
	}
}

func TestAModelThatCouldFillTheMemoryDoesNotStart(t *testing.T) {
	layers := sim.NewOutage(policy)
	layers.Detach, layers.Hops = true, slices.Repeat([]sim.Hop{{Policy: backoff.Policy{Attempts: 100}}}, 4)
	gates := sim.NewOutage(policy)
	gates.Rate, gates.Clients, gates.NewGate = 10_000, 5_000_000, allGates
	processes := sim.NewLimit(policy)
	processes.Processes, processes.Callers, processes.NewGate = 1_000_000, 1, pacer
	window := sim.NewLimit(policy)
	window.Limiter, window.Rate, window.Window, window.Callers = sim.SlidingWindow, 1e6, 10*time.Minute, 50_000
	for name, cost := range map[string]func() (sim.Cost, error){
		"layers": layers.Cost, "gates": gates.Cost, "processes": processes.Cost, "window": window.Cost,
	} {
		if _, err := cost(); !errors.Is(err, sim.ErrTooLarge) || !strings.Contains(err.Error(), "memory") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
