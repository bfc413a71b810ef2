package backoff

import (
	"cmp"
	"time"
)

// Ethernet returns the truncated binary exponential backoff of half-duplex Ethernet. After the cth
// collision it waits k slots, with k uniform in 0 … 2^min(c,10) − 1, and it gives up at the 16th. A zero
// slot means 51.2 µs, which is the slot at 10 Mb/s.
func Ethernet(slot time.Duration) Policy {
	slot = cmp.Or(slot, 51200*time.Nanosecond)
	return Policy{
		Attempts: 16, Base: times(slot, 2), Cap: times(slot, 1024), Growth: doubling, Jitter: FullJitter, Slot: slot,
	}
}

// Squares returns the schedule of the slotted retry decorator: one call and up to 5 retries. Before
// the nth retry it waits k slots, with k uniform in 0 … n² − 1. A zero slot means 500 ms.
//
// This schedule is often called exponential, but it is quadratic. Its windows are 1, 4, 9, 16 and 25
// slots. Those of [Ethernet] are 2, 4, 8, 16 and 32.
func Squares(slot time.Duration) Policy {
	slot = cmp.Or(slot, 500*time.Millisecond)
	return Policy{Attempts: 6, Base: slot, Cap: NoLimit, Growth: Quadratic, Jitter: FullJitter, Slot: slot}
}

// preset returns the policy that a name in policy text stands for.
func preset(name string) (Policy, bool) {
	switch name {
	case "ethernet":
		return Ethernet(0), true
	case "squares":
		return Squares(0), true
	case "aws":
		return Policy{
			Attempts: 3, Base: 50 * time.Millisecond, Cap: 20 * time.Second, Growth: doubling, Jitter: FullJitter,
		}, true
	case "grpc":
		return Policy{
			Attempts: Forever, Base: time.Second, Cap: 144 * time.Second,
			Growth: Exponential(1.6), Jitter: Between(0.8, 1.2),
		}, true
	}
	return Policy{}, false
}

const presetNames = "ethernet, squares, aws or grpc"

// adopt takes a preset's attempts and schedule, and keeps the rest.
func (p *Policy) adopt(from Policy) {
	p.Attempts, p.Base, p.Cap = from.Attempts, from.Base, from.Cap
	p.Growth, p.Jitter, p.Slot = from.Growth, from.Jitter, from.Slot
}

// setSlot changes the slot. The base and cap of a classic are counted in slots, so they follow.
func (p *Policy) setSlot(slot time.Duration) {
	for _, classic := range []func(time.Duration) Policy{Ethernet, Squares} {
		was, now := classic(p.Slot), classic(slot)
		if p.Slot > 0 && slot > 0 && p.Base == was.Base && p.Growth == was.Growth {
			p.Base = now.Base
			if p.Cap == was.Cap {
				p.Cap = now.Cap
			}
		}
	}
	p.Slot = slot
}
