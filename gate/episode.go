package gate

import "time"

// An episode is the time since a server began to refuse. It checks that a controller's limit is real.
//
// Under a real limit, refusals stop when attempts go no faster than the server has been accepting them. Refusals
// that go on come at random, or from a part of the server that is broken. Slowing down only loses work then.
type episode struct {
	began, lastRefusal time.Time
	successes          float64

	// Refusals in spite of pacing, less what successes have forgiven: those at an accepted rate, and those at any.
	doubt, futility float64
	dropped         uint64 // the calls that had left the queue too late when they began

	clean     int  // paced successes since the last refusal
	confirmed bool // A refusal has ended a long run of them.
}

const (
	enoughDoubt, doubtForgiven       = 6, 0.2
	enoughFutility, futilityForgiven = 60, 0.4
	busyFutility                     = 4 // is added for a busy answer, which never said that there is a limit

	// Pacing does harm if it loses calls, or makes them this many times slower than the episode's mean.
	harmfulSlowdown = 3

	longRun = 15
)

// showsNoCure takes a refusal, and reports whether pacing does harm without stopping the refusals.
func (e *episode) showsNoCure(now time.Time, c *controller, r refusal) bool {
	if !c.active() && now.Sub(e.lastRefusal) > nearTime {
		*e = episode{began: now}
	}
	e.lastRefusal, e.confirmed, e.clean = now, e.confirmed || e.clean >= longRun, 0
	if c.rate == 0 || c.jammed() && !r.busy { // A window that is spent refuses probes at any rate.
		return false
	}
	if e.doubt+e.futility == 0 {
		e.dropped = r.dropped
	}
	accepted := e.successes / max(now.Sub(e.began), time.Millisecond).Seconds()
	e.futility++
	if r.busy {
		e.futility += busyFutility
	}
	if c.rate <= accepted {
		e.doubt++
	}
	loses, slows := r.dropped > e.dropped, c.rate < accepted/harmfulSlowdown
	return e.doubt >= enoughDoubt && (loses || slows) || e.futility >= enoughFutility && loses
}

func (e *episode) succeeded(f flight, paced bool) {
	if f.sent.After(e.began) {
		e.successes++
	}
	e.doubt, e.futility = max(e.doubt-doubtForgiven, 0), max(e.futility-futilityForgiven, 0)
	if paced {
		e.clean++
	}
}

// mayBeOver reports whether the refusals ended long ago, or have stopped before any limit was confirmed.
func (e *episode) mayBeOver(now time.Time) bool {
	return now.Sub(e.lastRefusal) > idleTime || !e.confirmed && e.clean >= longRun
}
