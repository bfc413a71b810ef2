package sim_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/sim"
)

func ethernet(stations, frameBytes, frames int) sim.Ethernet {
	m := sim.NewEthernet(backoff.Ethernet(0))
	m.Stations, m.Frame, m.Frames = stations, frameBytes, frames
	return m
}

func TestOneStationLosesOnlyThePreambleAndTheGap(t *testing.T) {
	t.Parallel()
	for _, megabits := range []int{10, 100} {
		for _, bytes := range []int{64, 512, 1518} {
			m := ethernet(1, bytes, 0)
			m.Speed, m.Duration = megabits, 10*time.Second/time.Duration(megabits)
			got := run(t, m, 1)
			// The window's ten million bits can hold part of one more preamble and gap.
			near(t, fmt.Sprint("utilization at ", bytes), got.Utilization, float64(bytes)/float64(bytes+20), 160/1e7)
			if want := time.Duration(8000*(bytes+20)/megabits) * time.Nanosecond; got.Delay != want || got.Collisions != 0 || got.Fairness != 1 {
				t.Errorf("%d bytes at %d Mb/s: got %+v, want a delay of %v, no collisions and fairness 1", bytes, megabits, got, want)
			}
		}
	}
}

func TestTwoStationsCollideAsOftenAsTheoryHasIt(t *testing.T) {
	t.Parallel()
	const runs = 20_000
	for _, propagation := range []time.Duration{0, 2500 * time.Nanosecond, 20700 * time.Nanosecond} {
		m := ethernet(2, 64, 1)
		m.Propagation = propagation
		results := repeat(t, m, runs)
		counts := make(map[int]float64)
		for _, result := range results {
			counts[result.Collisions/2]++
		}
		for k := 1.0; k <= 4; k++ {
			nearChance(t, fmt.Sprintf("τ=%v: P(%v collisions)", propagation, k), counts[int(k)]/runs, (1-math.Exp2(-k))*math.Exp2(-k*(k-1)/2), runs)
		}
		agree(t, "collisions per frame", results, func(r sim.EthernetResult) float64 { return float64(r.Collisions) / 2 }, 1.641633, 0)
	}
}

// Theory gives no exact result here, so the figures guard against a change in the model.
func TestSaturatedEthernet(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		stations, bytes               int
		utilization, dropped, capture float64
	}{
		{2, 64, 0.7591, 0, 2240}, {2, 512, 0.9590, 0, 360}, {2, 1518, 0.9836, 0, 127},
		{24, 64, 0.6930, 0.0071, 0}, {24, 512, 0.9037, 0.045, 0}, {24, 1518, 0.9528, 0.121, 0},
	} {
		t.Run(fmt.Sprintf("stations=%d,bytes=%d", row.stations, row.bytes), func(t *testing.T) {
			t.Parallel()
			results := repeat(t, ethernet(row.stations, row.bytes, 0), 5)
			agree(t, "utilization", results, func(r sim.EthernetResult) float64 { return r.Utilization }, row.utilization, 0.0005)
			if row.stations == 2 {
				agree(t, "capture", results, func(r sim.EthernetResult) float64 { return r.Capture }, row.capture, 0.5)
				return
			}
			dropped := func(r sim.EthernetResult) float64 { return float64(r.Dropped) / float64(r.Dropped+r.Delivered) }
			agree(t, "dropped", results, dropped, row.dropped, row.dropped/100)
		})
	}
}

func trace(t *testing.T, m sim.Ethernet, seed uint64) (events []sim.EthernetEvent) {
	t.Helper()
	m.Trace = func(e sim.EthernetEvent) { events = append(events, e) }
	run(t, m, seed)
	return events
}

func TestACollisionIsTimedToTheBit(t *testing.T) {
	t.Parallel()
	for propagation, want := range map[time.Duration]string{
		2500 * time.Nanosecond: "[send@0s collision@2.5µs jam@6.4µs backoff@9.6µs]", // the preamble is finished first
		20 * time.Microsecond:  "[send@0s collision@20µs jam@20µs backoff@23.2µs]",
	} {
		m := ethernet(2, 64, 1)
		m.Propagation = propagation
		var story []string
		for _, e := range trace(t, m, 1) {
			if e.Station == 1 && len(story) < 4 {
				story = append(story, fmt.Sprint(e.Action, "@", e.At))
			}
		}
		if got := fmt.Sprint(story); got != want {
			t.Errorf("τ=%v: got %s, want %s", propagation, got, want)
		}
	}
}

func TestTraceObeysTheStandard(t *testing.T) {
	t.Parallel()
	const slot = 51200 * time.Nanosecond
	for _, propagation := range []time.Duration{0, 2500 * time.Nanosecond, slot / 2} {
		m := ethernet(8, 64, 200)
		m.Propagation = propagation
		events := trace(t, m, 1)
		if !slices.IsSortedFunc(events, func(a, b sim.EthernetEvent) int { return int(a.At - b.At) }) {
			t.Error("the events are out of order")
		}
		var lastDelivery time.Duration
		finished := 0
		for _, e := range events {
			switch e.Action {
			case sim.BackOff:
				if top := slot<<min(e.Attempt, 10) - slot; e.Shortest != 0 || e.Longest != top || e.Wait > top || e.Wait%slot != 0 {
					t.Fatalf("%+v, want whole slots up to %v", e, top)
				}
			case sim.Drop:
				finished++
				if e.Attempt != 16 {
					t.Fatalf("%+v, want a drop at attempt 16", e)
				}
			case sim.Deliver:
				finished++
				if lastDelivery > 0 && e.At-lastDelivery < 67200*time.Nanosecond {
					t.Fatalf("%+v overlaps the frame that ended at %v, or its gap", e, lastDelivery)
				}
				lastDelivery = e.At
			}
		}
		if finished != 8*200 {
			t.Errorf("%d frames were finished, want 1600", finished)
		}
	}
}

func TestTracingChangesNothing(t *testing.T) {
	t.Parallel()
	m := ethernet(8, 64, 50)
	want := run(t, m, 1)
	m.Trace = func(sim.EthernetEvent) {}
	if got := run(t, m, 1); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestStationsInLockstep(t *testing.T) {
	t.Parallel()
	m := ethernet(2, 64, 3)
	m.Duration = 24 * time.Hour
	m.Policy = parse(t, "ethernet jitter=none")
	if got := run(t, m, 1); got.Dropped != 6 || got.Collisions != 6*16 || got.Utilization != 0 {
		t.Errorf("with 16 attempts: got %+v, want 6 frames dropped after 16 collisions each", got)
	}
	m.Policy = parse(t, "ethernet jitter=none attempts=forever")
	if got := run(t, m, 1); got.Unfinished != 6 || got.Collisions != 2000 {
		t.Errorf("with no limit: got %+v, want 6 frames unfinished after 2000 collisions", got)
	}
	m.Frames, m.Duration = 0, time.Second
	if got := run(t, m, 1); got.Unfinished != 2 || got.Delivered+got.Dropped != 0 {
		t.Errorf("with no burst: got %+v, want 2 frames unfinished", got)
	}
}
