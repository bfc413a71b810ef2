package gate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/backoff/backoff"
)

// A controller finds a limit that the server does not state.
//
// It does nothing until refusals are sustained, which is a jam. In a jam only single probes go. The first
// success ends it, and sets the rate to what the server has been accepting. Successes then raise the rate,
// and a lone refusal trims it, but never below a floor. Only a jam lowers the floor. So a real limit is
// found, while refusals that come at random cannot slow the callers down without end.
//
// Refusals that stop may have been only a bad spell. The rate then sprints, and goes back if they return.
//
// A few callers never cause a jam. For them, a steady drip of refusals starts a trial of pacing.
type controller struct {
	pace

	beforeSprint pace
	sprintEnds   time.Time

	next    time.Time // the next turn
	held    time.Time // when a call last had to wait for its turn
	changed time.Time // An attempt from before this says nothing about the present rate.

	pressure float64 // refusals, less what successes have forgiven
	jamBegan time.Time

	drip     drip
	accepted acceptance
	width    width

	episode  episode
	offUntil time.Time // Pacing has proved to be no cure.
}

// A pace is what a sprint changes, and what undoing it restores.
type pace struct {
	rate, floor float64 // attempts a second; zero until a jam has ended
	climb       float64 // how far the rate has risen since the jam, less the trims
}

const (
	jamPressure = 6
	forgiven    = 2.0 / 3 // by a success, so that pressure builds only above 40% refused

	floorShare = 0.85
	trim       = 0.06

	// A success raises the rate by baseRise/√rate, so slow processes catch up with fast ones. The rise grows
	// steeply once the climb passes longClimb, because the limit may have moved.
	baseRise    = 0.0015
	longClimb   = 0.15
	largestRise = 0.15

	// A sprint is undone by a few refusals in a row, if they come soon enough to be its fault.
	sprintPressure, sprintTime = 2, 10 * time.Second

	// While attempts at once are limited, the rate stays within this many times what the server accepts.
	widthHeadroom = 1.5

	savedTurns = 2
	firstRate  = 8 // stands for the rate in the first jam

	longestProbePause = 8 * time.Second
	idleTime          = 2 * time.Minute // after which the limit is forgotten

	offTime = 10 * time.Minute // for which pacing stops when it has proved to be no cure

	suspectStrikes = 3 // From here on it is probably the call that is refused, and not the rate.
)

// untilAnswer is a wait that only the end of another attempt can shorten.
const untilAnswer = backoff.NoLimit

// A refusal is a throttle that no stated quota explains.
type refusal struct {
	flight
	history    callHistory
	hint       time.Duration
	busy       bool
	run        time.Duration // for how long nothing else has come
	unanswered int
	dropped    uint64 // the calls that have left the queue too late, in all
	rand       rand.Source
}

func (c *controller) jammed() bool { return !c.jamBegan.IsZero() }
func (c *controller) active() bool { return c.rate > 0 || c.jammed() }

// forgotten reports whether the limit has not been felt for long, and holds nobody now.
func (c *controller) forgotten(now time.Time) bool {
	return c.active() && now.Sub(c.episode.lastRefusal) > idleTime && now.Sub(c.next) > c.turns(savedTurns)
}

func (c *controller) rateAt(now time.Time) float64 {
	if !c.active() || c.forgotten(now) {
		return math.Inf(1)
	}
	return orDefault(c.rate, firstRate)
}

func (c *controller) turns(n float64) time.Duration { return seconds(n / orDefault(c.rate, firstRate)) }
func (c *controller) giveBack(turns float64)        { c.next = c.next.Add(-c.turns(turns)) }

func (c *controller) wait(now time.Time, unanswered int) time.Duration {
	if c.forgotten(now) {
		*c = controller{}
	}
	if c.width.holds() && !c.active() && now.Sub(c.episode.lastRefusal) > suspectedTime {
		c.width.lift()
	}
	switch {
	case c.width.full(unanswered):
		return untilAnswer
	case !c.active():
		return 0
	case now.Before(c.next):
		c.held = now
	}
	return c.next.Sub(now)
}

func (c *controller) sent(now time.Time) {
	switch {
	case !c.active():
	case c.width.holds(): // Answers come in bunches, and the attempts that follow them must not.
		c.next = now.Add(c.turns(1))
	default:
		c.next = latest(c.next, now.Add(-c.turns(savedTurns))).Add(c.turns(1))
	}
}

func (c *controller) refused(now time.Time, r refusal) {
	if r.sent.Before(c.changed) || now.Before(c.offUntil) {
		return
	}
	if c.episode.showsNoCure(now, c, r) {
		*c = controller{offUntil: now.Add(offTime)}
		return
	}
	if r.history.strikes >= suspectStrikes && !c.jammed() {
		c.giveBack(1)
		return
	}
	// Refusals come back sooner than successes, so many unanswered attempts raise the bar.
	if c.pressure++; !c.jammed() && c.pressure >= jamPressure+float64(r.unanswered)/4 {
		c.episode.confirmed = c.episode.confirmed && !c.drip.onTrial
		c.jamBegan, c.drip = now, drip{}
		c.width.lift()
	}
	switch {
	case now.Before(c.sprintEnds) && c.pressure > sprintPressure:
		c.pace, c.sprintEnds = c.beforeSprint, now
		c.changed, c.next = now, now.Add(c.turns(1))
	case c.jammed():
		c.next = now.Add(c.probePause(r))
	case c.rate == 0 && c.width.suspect(r.atOnce):
		// A few callers too many cause no jam, but they never find a free place.
	case c.rate == 0:
		if c.accepted.count > 0 && c.drip.startsTrial(now) {
			c.rate, c.changed, c.next = c.accepted.cautiousRate(), now, now
			c.floor, c.episode.confirmed = floorShare*c.rate, true // The trial is its check.
		}
	case c.drip.failsTrial(now):
		*c = controller{drip: c.drip, accepted: c.accepted, width: width{proven: c.width.proven}}
	case c.rate*(1-trim) < c.floor:
		// Sending a little more makes a real limit show itself as a jam, and makes up for a random refusal.
		c.floor = c.rate
		c.giveBack(savedTurns)
	case c.width.blame(r.atOnce):
	case r.run == 0 && r.history.strikes <= 1:
		c.rate, c.climb, c.changed = c.rate*(1-trim), max(c.climb-trim, 0), now
		c.next = now.Add(c.turns(1))
	}
}

// probePause grows with the run of refusals. It is drawn at random, so that no process is always the late one.
func (c *controller) probePause(r refusal) time.Duration {
	pause := r.run * 3 / 4
	if r.busy { // It may be an outage, and that can end at any moment.
		pause = r.run / 16
	}
	draw := backoff.Policy{
		Base: min(max(pause, c.turns(1)), longestProbePause), Jitter: backoff.Between(0.5, 1.5), Rand: r.rand,
	}
	return min(draw.Delay(1), orDefault(r.hint, backoff.NoLimit))
}

// outage takes a busy answer that has no successes around it. That ends a jam, and a rate that is in doubt.
// But it leaves pressure, because the first successes may yet show it to have been a limit.
func (c *controller) outage() {
	c.jamBegan, c.pressure = time.Time{}, min(c.pressure+1, jamPressure)
	if !c.episode.confirmed {
		c.rate = 0
	}
}

// succeeded takes a success. There has been work for the server since workSince.
func (c *controller) succeeded(now time.Time, f flight, workSince time.Time, unanswered int) {
	c.accepted.add(now, workSince)
	c.width.succeeded(f.atOnce, unanswered+1)
	c.drip.succeeded()
	c.episode.succeeded(f, c.rate > 0)
	if c.rate > 0 && c.climb < longClimb && c.episode.mayBeOver(now) {
		c.beforeSprint, c.sprintEnds = c.pace, now.Add(sprintTime)
		c.climb = 1
	}
	c.pressure = max(c.pressure-forgiven, 0)
	switch {
	case c.jammed():
		if !f.sent.Before(c.jamBegan) {
			c.endJam(now, f.sent)
		}
	case c.width.holds() && c.rate*c.accepted.gap > widthHeadroom: // The refusals may yet prove to be about the rate.
	case c.rate > 0 && !c.held.Before(f.queued): // A higher rate would have been used.
		rise := baseRise / math.Sqrt(c.rate)
		c.climb += rise
		c.rate *= 1 + min(rise*(1+math.Pow(c.climb/longClimb, 4)), largestRise, 2/c.rate)
		c.floor = max(c.floor, floorShare*c.rate)
	}
}

func (c *controller) endJam(now, probeSent time.Time) {
	accepted := c.accepted.rate()
	if c.rate == 0 {
		c.rate, c.climb = accepted, 1 // A first guess may be far too low, so it climbs fast.
	} else {
		c.rate, c.climb = min(c.rate, accepted), 0
	}
	if now.Sub(c.jamBegan) > 2*longestProbePause {
		c.episode.confirmed = true // That was a spent window, and a sprint would spend the next one.
	}
	c.floor = floorShare * c.rate
	c.changed, c.next = now, latest(probeSent.Add(c.turns(1)), now)
	c.jamBegan, c.pressure = time.Time{}, 0
	c.accepted.fade()
}
