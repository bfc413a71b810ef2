package sim

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/backoff/backoff"
)

// Ethernet models half-duplex CSMA/CD on a hub, where every two stations are one propagation delay apart.
//
// A station with a frame waits for the carrier to drop and then for a gap of 96 bits, and sends at
// the gap's end even if the carrier has come back. A frame follows a preamble of 64 bits. A station
// that hears a collision finishes its preamble, sends a jam of 32 bits, and counts its wait from the
// jam's end. It drops the frame when its policy gives up.
type Ethernet struct {
	// Policy is every station's. The standard's is [backoff.Ethernet] with a slot of 512 bits:
	// 51.2 µs at 10 Mb/s, and 5.12 µs at 100. No attempt times out.
	Policy backoff.Policy

	Stations    int           // from 1 to 1,024
	Frame       int           // its size in bytes, from 64 to 1,518
	Speed       int           // in Mb/s: 10 or 100
	Propagation time.Duration // one way; at most half a slot, so that every collision is heard

	// Frames, if set, is a burst that each station has at the start. Zero means that a station always
	// has another frame, and that a warm-up of 1 s goes unmeasured.
	Frames int

	// Duration is the time that is measured. A burst ends sooner if it is done, or if it is stuck:
	// after 1,000 collisions for each station with no frame delivered or dropped.
	Duration time.Duration

	// Trace, if set, is told of everything that a station does, in order of time.
	Trace func(EthernetEvent)

	// Progress, if set, is called now and then with the share of the run that is done.
	Progress func(done float64)
}

// An EthernetResult is what one run of [Ethernet] measured.
type EthernetResult struct {
	Delivered  int // frames
	Dropped    int // frames
	Unfinished int // frames that a burst has left; with no burst, one for each station if none was ever finished
	Collisions int // attempts that collided, so two stations that collide count as two

	Elapsed     time.Duration // the time that was measured
	Utilization float64       // the share of it that carried the bits of delivered frames
	Delay       time.Duration // the mean, from a frame's turn at its station to its delivery
	Fairness    float64       // Jain's index of deliveries: 1 if all had the same, 1/Stations if one had all
	Capture     float64       // the mean number of deliveries in a row from one station
}

// An EthernetEvent is one thing that a station did.
type EthernetEvent struct {
	At      time.Duration // since the start, warm-up included
	Station int           // from 1
	Attempt int           // of the station's current frame, from 1
	Action  Action

	// For BackOff: the wait, and the range in the policy's schedule from which it was drawn.
	Wait, Shortest, Longest time.Duration
}

// An Action is the kind of an [EthernetEvent].
type Action string

// What a station does.
const (
	Defer     Action = "defer"     // it is ready, but hears a carrier
	Send      Action = "send"      // it begins the preamble
	Collision Action = "collision" // it hears another station while it sends
	Jam       Action = "jam"       // it begins the jam
	BackOff   Action = "backoff"   // the jam has ended, and it waits
	Drop      Action = "drop"      // the jam has ended, and its policy gives up
	Deliver   Action = "deliver"   // it has sent the frame's last bit
)

const (
	slotBits     = 512
	gapBits      = 96
	preambleBits = 64
	jamBits      = 32

	warmUp          = time.Second
	stuckCollisions = 1000 // for each station
)

// NewEthernet returns 24 stations that always have a frame of 512 bytes to send, 2.5 µs apart at
// 10 Mb/s, measured for 10 s.
func NewEthernet(policy backoff.Policy) Ethernet {
	return Ethernet{
		Policy: policy, Stations: 24, Frame: 512, Speed: 10,
		Propagation: 2500 * time.Nanosecond, Duration: 10 * time.Second,
	}
}

// bits returns the time that n bits take.
func (m *Ethernet) bits(n int) time.Duration {
	return time.Duration(n) * time.Microsecond / time.Duration(m.Speed)
}

// Cost returns roughly how many steps a run takes, or the error with which Run would refuse to start.
func (m Ethernet) Cost() (float64, error) {
	if m.Speed != 10 && m.Speed != 100 {
		return 0, fmt.Errorf("sim: speed must be 10 or 100 Mb/s, not %d", m.Speed)
	}
	if err := cmp.Or(
		m.Policy.Validate(),
		within("stations", m.Stations, 1, 1024),
		within("frame (bytes)", m.Frame, 64, 1518),
		within("propagation (at most half a slot)", m.Propagation, 0, m.bits(slotBits/2)),
		within("frames", m.Frames, 0, maxSteps),
		within("duration", m.Duration, time.Microsecond, year),
	); err != nil {
		return 0, err
	}
	// The wire carries frames back to back, while every other station collides as often as its policy lets it.
	loser := failingCall{policy: simulated(m.Policy, middle), attemptTime: m.bits(preambleBits + jamBits + gapBits)}
	attempts := float64(loser.runUntil(backoff.NoLimit, stuckCollisions))
	from, to := m.window()
	frames := ratio(to, m.bits(preambleBits+8*m.Frame+gapBits))
	collisions := float64(m.Stations-1) * attempts * ratio(to, loser.now)
	if burst := float64(m.Stations) * float64(m.Frames); from == 0 {
		frames, collisions = min(frames, burst), min(collisions, float64(m.Stations-1)*attempts*float64(m.Frames))
	}
	return affordable(frames+2*collisions, "use a shorter duration, fewer frames or fewer stations")
}

// window returns the span of time that is measured.
func (m *Ethernet) window() (from, to time.Duration) {
	if m.Frames > 0 {
		return 0, m.Duration
	}
	return warmUp, warmUp + m.Duration
}

// Run simulates the model once.
func (m Ethernet) Run(ctx context.Context, seed uint64) (EthernetResult, error) {
	if _, err := m.Cost(); err != nil {
		return EthernetResult{}, err
	}
	m.Policy = simulated(m.Policy, waitStream.source(seed))
	h := newHub(m)
	if err := h.run(meter{ctx: ctx, progress: m.Progress}); err != nil {
		return EthernetResult{}, err
	}
	return h.tally.result(&m), nil
}

// An ethernetTally measures what happens in the window (from, to].
type ethernetTally struct {
	from, to time.Duration

	deliveredBy                           []int
	delivered, dropped, collisions, turns int
	lastSender                            int32
	carried                               time.Duration
	delays                                float64
}

func (t *ethernetTally) covers(now time.Duration) bool { return t.from < now && now <= t.to }

// deliver counts a frame that was its station's next from queued, and whose own bits took (began, now].
func (t *ethernetTally) deliver(sender int32, queued, began, now time.Duration) {
	t.carried += max(min(now, t.to)-max(began, t.from), 0)
	if !t.covers(now) {
		return
	}
	if t.delivered == 0 || sender != t.lastSender {
		t.turns++
	}
	t.delivered++
	t.deliveredBy[sender]++
	t.lastSender = sender
	t.delays += float64(now - queued)
}

func (t *ethernetTally) result(m *Ethernet) EthernetResult {
	var squares float64
	for _, frames := range t.deliveredBy {
		squares += float64(frames) * float64(frames)
	}
	delivered, unfinished := float64(t.delivered), max(m.Stations*m.Frames-t.delivered-t.dropped, 0)
	if m.Frames == 0 && t.delivered+t.dropped == 0 {
		unfinished = m.Stations
	}
	return EthernetResult{
		Delivered:   t.delivered,
		Dropped:     t.dropped,
		Unfinished:  unfinished,
		Collisions:  t.collisions,
		Elapsed:     t.to - t.from,
		Utilization: ratio(t.carried, t.to-t.from),
		Delay:       time.Duration(ratio(t.delays, delivered)),
		Fairness:    ratio(delivered*delivered, float64(m.Stations)*squares),
		Capture:     ratio(t.delivered, t.turns),
	}
}
