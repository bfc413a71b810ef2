package backoff

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

// Delay draws the wait after the nth failure, for job queues and others that keep n themselves.
// Its distribution is the loop's. It ignores the limits, takes n < 1 as 1, and is never negative.
func (p Policy) Delay(n int) time.Duration {
	var s schedule
	if p.Jitter == Decorrelated {
		p.replay(&s, n)
	}
	s.failures = max(n, 1) - 1
	return s.next(&p)
}

// A schedule is a position in a policy's sequence of waits.
type schedule struct {
	failures int
	previous time.Duration // the last decorrelated draw, before rounding
}

// next counts a failure and draws the wait that follows it.
func (s *schedule) next(p *Policy) time.Duration {
	if s.failures < Forever {
		s.failures++
	}
	var wait time.Duration
	if p.Jitter == Decorrelated {
		wait = s.decorrelate(p)
	} else {
		window := p.growth().Window(p.base(), s.failures)
		wait = p.uniform(p.jitter().span(max(window, 0), p.cap()))
	}
	if p.Slot > 0 {
		wait -= wait % p.Slot
	}
	if wait < spinFloor && p.attempts() == Forever && p.hasOwnGrowth() {
		return spinFloor
	}
	return wait
}

func (s *schedule) decorrelate(p *Policy) time.Duration {
	limit := p.cap()
	base := min(p.base(), limit)
	s.previous = p.uniform(base, min(limit, times(max(s.previous, base), 3)))
	return s.previous
}

// replay makes the decorrelated draws that come before the nth. The chain forgets its start within
// a few dozen draws for each doubling from base to cap, so a longer history changes nothing.
func (p *Policy) replay(s *schedule, n int) {
	memory := 64 * bits.Len64(uint64(p.cap()/p.base()))
	for range min(max(n, 1)-1, memory) {
		s.decorrelate(p)
	}
}

// uniform draws from [lo, hi), or returns lo if that is empty. It scales one number instead of
// rejecting some: that is exact where the range is a power of two of slots, off by less than
// (hi − lo) / 2⁶⁴ elsewhere, and no source can make it loop.
func (p *Policy) uniform(lo, hi time.Duration) time.Duration {
	if hi <= lo {
		return lo
	}
	var random uint64
	if p.Rand != nil {
		random = p.Rand.Uint64()
	} else {
		random = rand.Uint64()
	}
	offset, _ := bits.Mul64(random, uint64(hi-lo))
	return lo + time.Duration(offset)
}
