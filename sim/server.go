package sim

import (
	"math/rand/v2"
	"time"
)

// A server is the one of the outage model. It serves in order of arrival, so a request's fate is known
// as soon as it arrives, and the server needs no events.
type server struct {
	model  *Outage
	random *rand.Rand

	busyUntil  time.Duration
	departures []time.Duration // of the requests that it holds, in order
}

// full reports whether a request that arrives now is rejected.
func (s *server) full(now time.Duration) bool {
	for len(s.departures) > 0 && s.departures[0] <= now {
		s.departures = s.departures[1:]
	}
	return len(s.departures) >= s.model.Queue
}

// accept queues a request, and returns when its client stops waiting and whether it has a success then.
func (s *server) accept(now time.Duration) (at time.Duration, success bool) {
	stallFrom, stallTo := s.model.stall()
	start, deadline := max(now, s.busyUntil), after(now, s.model.Timeout)
	if stallFrom <= start && start < stallTo {
		start = stallTo
	}
	s.busyUntil = start
	skipped := s.model.SkipExpired && start >= deadline
	if !skipped {
		s.busyUntil = after(start, exponential(s.random, s.model.Capacity))
		if start < stallFrom && s.busyUntil > stallFrom {
			s.busyUntil += s.model.Stall
		}
	}
	// A queue that no run can fill needs no record, which keeps an endless backlog out of memory.
	if s.model.Queue <= maxSteps {
		s.departures = append(s.departures, s.busyUntil)
	}
	if skipped || s.busyUntil > deadline {
		return deadline, false
	}
	return s.busyUntil, s.model.ErrorRate == 0 || s.random.Float64() >= s.model.ErrorRate
}
