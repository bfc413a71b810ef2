package sim

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/backoff/backoff"
)

// Ethernet models stations that share a wire with half-duplex CSMA/CD. They are joined by a hub, so
// every two stations are one propagation delay apart.
//
// A station that has a frame waits until the wire is quiet, and then for a gap of 96 bits. It sends at
// the end of the gap, even if the wire is busy again. A preamble of 64 bits comes before each frame.
//
// A station that hears a collision finishes its preamble and sends a jam of 32 bits. Its wait begins
// when the jam ends. It drops the frame when its policy gives up.
type Ethernet struct {
	// Policy is the policy of every station. No attempt times out. The standard's policy is
	// [backoff.Ethernet] with a slot of 512 bits, which is 51.2 µs at 10 Mb/s and 5.12 µs at 100 Mb/s.
	Policy backoff.Policy

	Stations    int           // the number of stations, from 1 to 1,024
	Frame       int           // the size of a frame in bytes, from 64 to 1,518
	Speed       int           // the speed of the wire in Mb/s: 10 or 100
	Propagation time.Duration // the delay in one direction; at most half a slot, so that every collision is heard

	// Frames, if set, makes the run a burst: each station starts with this many frames. Zero means
	// that a station always has another frame. The first second is then a warm-up, and is not measured.
	Frames int

	// Duration is the time that is measured. A burst ends sooner if it is done or stuck. It is stuck
	// after 1,000 collisions for each station, if no frame was delivered or dropped in that time.
	Duration time.Duration

	// Trace, if set, is called for everything that a station does, in order of time.
	Trace func(EthernetEvent)

	// Progress, if set, is called now and then with the share of the run that is done.
	Progress func(done float64)
}

// An EthernetResult is what one run of [Ethernet] measured.
type EthernetResult struct {
	Delivered int // the number of frames that were delivered
	Dropped   int // the number of frames that were dropped

	// Unfinished is the number of a burst's frames that were neither delivered nor dropped. Without a
	// burst it is zero, or the number of stations if no frame was ever delivered or dropped.
	Unfinished int

	// Collisions is the number of attempts that collided. Two stations that collide count as two.
	Collisions int

	Elapsed     time.Duration // the time that was measured
	Utilization float64       // the share of that time in which the wire carried frames that were delivered
	Delay       time.Duration // the mean time from when a frame is next at its station until it is delivered
	Fairness    float64       // Jain's index of deliveries: 1 for equal shares, 1/Stations if one station had all
	Capture     float64       // the mean number of deliveries in a row from one station
}

// An EthernetEvent is one thing that a station did.
type EthernetEvent struct {
	At      time.Duration // the time since the start, including the warm-up
	Station int           // the number of the station, from 1
	Attempt int           // the number of the attempt at the station's current frame, from 1
	Action  Action

	// These are set if the Action is BackOff. Wait is the wait that was chosen, and the policy allowed any
	// from Shortest to Longest.
	Wait, Shortest, Longest time.Duration
}

// An Action is the kind of an [EthernetEvent].
type Action string

// These are the things that a station does.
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

// NewEthernet returns a model of 24 stations that always have a frame of 512 bytes to send. They are
// 2.5 µs apart on a wire of 10 Mb/s, and 10 s are measured.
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

// Cost estimates what a run needs, or returns the error with which Run would refuse to start.
func (m Ethernet) Cost() (Cost, error) {
	if m.Speed != 10 && m.Speed != 100 {
		return Cost{}, fmt.Errorf("sim: speed must be 10 or 100 Mb/s, not %d", m.Speed)
	}
	if err := cmp.Or(
		m.Policy.Validate(),
		checkRange("stations", m.Stations, 1, 1024),
		checkRange("frame (bytes)", m.Frame, 64, 1518),
		checkRange("propagation (at most half a slot)", m.Propagation, 0, m.bits(slotBits/2)),
		checkRange("frames", m.Frames, 0, maxSteps),
		checkRange("duration", m.Duration, time.Microsecond, year),
	); err != nil {
		return Cost{}, err
	}
	// The wire carries frames back to back, while every other station collides as often as its policy lets it.
	collision := m.bits(preambleBits + jamBits + gapBits)
	colliding := failingCall{policy: simulated(m.Policy, middle), attemptTime: collision}
	attempts := float64(colliding.runUntil(backoff.NoLimit, stuckCollisions))
	_, to := m.window()
	frames := ratio(to, m.bits(preambleBits+8*m.Frame+gapBits))
	collisions := float64(m.Stations-1) * attempts * ratio(to, colliding.now)
	if m.Frames > 0 {
		burst := float64(m.Stations) * float64(m.Frames)
		frames, collisions = min(frames, burst), min(collisions, float64(m.Stations-1)*attempts*float64(m.Frames))
	}
	cost := Cost{Steps: frames + 2*collisions, Bytes: callBytes * float64(m.Stations)}
	return cost.check("use a shorter duration, fewer frames or fewer stations")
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
	if err := h.run(stepMeter{ctx: ctx, progress: m.Progress}); err != nil {
		return EthernetResult{}, err
	}
	return h.tally.result(&m), nil
}

// An ethernetTally measures what happens in the window (from, to].
type ethernetTally struct {
	from, to time.Duration

	found       EthernetResult
	deliveredBy []int
	turns       int
	lastSender  int32
	carried     time.Duration
	delays      float64
}

func (t *ethernetTally) covers(now time.Duration) bool { return t.from < now && now <= t.to }

// deliver counts a frame. It became its station's next frame at queued, and its bits were sent from began until now.
func (t *ethernetTally) deliver(sender int32, queued, began, now time.Duration) {
	t.carried += max(min(now, t.to)-max(began, t.from), 0)
	if !t.covers(now) {
		return
	}
	if t.found.Delivered == 0 || sender != t.lastSender {
		t.turns++
	}
	t.found.Delivered++
	t.deliveredBy[sender]++
	t.lastSender = sender
	t.delays += float64(now - queued)
}

func (t *ethernetTally) result(m *Ethernet) EthernetResult {
	var squares float64
	for _, frames := range t.deliveredBy {
		squares += float64(frames) * float64(frames)
	}
	r, delivered := t.found, float64(t.found.Delivered)
	r.Unfinished = max(m.Stations*m.Frames-r.Delivered-r.Dropped, 0)
	if m.Frames == 0 && r.Delivered+r.Dropped == 0 {
		r.Unfinished = m.Stations
	}
	r.Elapsed = t.to - t.from
	r.Utilization = ratio(t.carried, r.Elapsed)
	r.Delay = time.Duration(ratio(t.delays, delivered))
	r.Fairness = ratio(delivered*delivered, float64(m.Stations)*squares)
	r.Capture = ratio(r.Delivered, t.turns)
	return r
}
