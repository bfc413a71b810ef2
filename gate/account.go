package gate

import (
	"math"
	"time"

	"github.com/backoff/backoff"
)

// An account estimates what is left of one quota. That is the server's newest report, plus the refill
// since, less the attempts that the report has not seen.
type account struct {
	backoff.Quota           // the newest report
	sent, at      time.Time // when the attempt that brought it was sent and answered
	ends          time.Time

	size   float64 // Limit, or else the most that has remained
	refill float64 // of a bucket, each second

	// How far the quota has lately fallen, and what this pacer has spent meanwhile.
	fallen, spent float64
	shared        bool
	misses        float64 // attempts that failed although they had waited for their turn

	bluffs int // successes in a row when nothing was said to remain
}

const (
	fading = 0.95 // of fallen and spent, with each report

	// A quota counts as shared when it falls this many times as fast as we spend it, until that drops again.
	sharedFrom, sharedUntil = 1.5, 1.2

	// sharedReserve is the part of a shared bucket that is left for what the others have already sent.
	sharedReserve = 0.5

	// While costs are guessed, a bucket keeps room for this many usual attempts. Each miss multiplies that again.
	guessReserve = 3
)

func (a *account) isFor(q backoff.Quota) bool { return a.Name == q.Name }

// units returns what an attempt counts as, by its caller's word.
func (a *account) units(cost float64) float64 {
	if a.CountsCost {
		return cost
	}
	return 1
}

// factor is how far the quota falls for each unit that we spend. It covers other processes, and costs that
// nobody has stated.
func (a *account) factor() float64 {
	if a.spent == 0 {
		return 1
	}
	return max(a.fallen/a.spent, 1)
}

// guesses reports whether the quota counts a cost that the caller has not stated.
func (a *account) guesses(cost float64) bool { return a.CountsCost && cost == 1 }

// reserve returns what to leave of a bucket. A quota that falls fast shows other processes only if the costs are
// known. Otherwise refusals must show how much is needed.
func (a *account) reserve(cost float64) float64 {
	switch {
	case !a.shared:
		return 0
	case a.guesses(cost):
		return min(math.Pow(guessReserve, 1+a.misses)*a.weight(cost), sharedReserve*a.size)
	}
	return sharedReserve * a.size
}

// weight returns how far an attempt is expected to lower the quota. A bucket has a reserve for the others' part.
func (a *account) weight(cost float64) float64 {
	if a.Refills && !a.guesses(cost) {
		return a.units(cost)
	}
	return a.units(cost) * a.factor()
}

// report takes what the answer to f has said.
func (a *account) report(now time.Time, f flight, q backoff.Quota, served bool) {
	ends := now.Add(q.Reset)
	a.size = max(a.size, q.Limit, q.Remaining+1)
	if q.Limit > 0 {
		a.size = q.Limit
	}
	if q.Refills && q.Reset > 0 {
		// Each report gives a lower bound, because the server may have counted as early as the attempt was sent.
		a.refill = max(a.refill, (a.size-q.Remaining-1)/ends.Sub(f.sent).Seconds())
	}
	if a.at.IsZero() {
		a.Quota, a.sent, a.at, a.ends = q, f.sent, now, ends
		return
	}
	if !served && f.sent.After(f.queued) {
		a.misses++
	}
	if q.Remaining > 0 {
		a.bluffs = 0
	} else if served && !q.Refills && a.Remaining <= 0 {
		a.bluffs++
	}

	// Answers can cross. Of two such reports on one window, the lower is the newer.
	expected := min(a.Remaining+a.refill*f.sent.Sub(a.sent).Seconds(), a.size)
	sameWindow := q.Refills || f.sent.Before(a.ends) && ends.Sub(a.ends).Abs() < q.Reset/2+hintRounding
	newer := f.sent.After(a.at) || sameWindow && q.Remaining < expected || !sameWindow && ends.After(a.ends)
	if sameWindow {
		a.fallen, a.spent = a.fallen*fading, a.spent*fading
		if served {
			a.spent += a.units(f.cost)
		}
		if newer {
			a.fallen += expected - q.Remaining
		}
		a.shared = a.factor() > sharedFrom || a.shared && a.factor() > sharedUntil
	}
	if !newer {
		return
	}
	if sameWindow && !q.Refills && now.Before(a.ends) && a.ends.Before(ends) {
		ends = a.ends // Resets are rounded up, so the earliest is the truest.
	}
	a.Quota, a.sent, a.at, a.ends = q, f.sent, now, ends
}

func (a *account) wait(now time.Time, cost float64, queued time.Time, unanswered *flights) time.Duration {
	if a.units(cost) > a.size {
		return 0 // It can never fit, so it must not block the queue.
	}
	// Most of the time there is room even if the report has seen none of the flights, which saves counting them.
	most := a.factor() * (a.units(cost) + 2*max(unanswered.cost*a.units(1), float64(unanswered.len())))
	if !a.shared && most <= a.Remaining {
		return 0
	}
	if a.Refills {
		return a.waitForRefill(now, cost, a.unseen(unanswered, time.Time{}))
	}
	if now.Before(a.ends) {
		if a.need(cost, a.unseen(unanswered, time.Time{})) <= a.Remaining+0.5 {
			return 0
		}
		return a.ends.Sub(now)
	}
	// Every process that waited for the new window sends one attempt first, to learn what the others have left.
	waitedForIt := !queued.IsZero() && !queued.After(a.ends)
	if unseen := a.unseen(unanswered, a.ends); unseen > 0 && (waitedForIt || a.need(cost, unseen) > a.size) {
		return untilAnswer
	}
	return 0
}

// need returns what must be left of a window for one more attempt.
func (a *account) need(cost, unseen float64) float64 {
	if a.shared {
		unseen *= 2 // The others have flights too.
	}
	return unseen + a.weight(cost)
}

func (a *account) waitForRefill(now time.Time, cost, unseen float64) time.Duration {
	need := a.weight(cost) + a.reserve(cost) + unseen
	switch {
	case unseen > 0 && (need > a.size || a.refill == 0 && need > a.Remaining):
		return untilAnswer
	case a.refill == 0:
		return 0
	}
	return a.at.Add(seconds((min(need, a.size) - a.Remaining) / a.refill)).Sub(now)
}

// unseen weighs the flights since from that the report may not include. One that was sent a little before the
// reporting attempt may still have arrived after it.
func (a *account) unseen(unanswered *flights, from time.Time) float64 {
	from = latest(from, a.sent.Add(-a.at.Sub(a.sent)/4))
	var sum float64
	for _, f := range unanswered.byTurn {
		if !f.sent.Before(from) {
			sum += a.weight(f.cost)
		}
	}
	return sum
}
