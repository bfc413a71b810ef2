package gate

import "time"

// This file has the things that a controller watches besides the pressure of refusals.

// A drip follows refusals that are too few for a jam. They may come from a limit or at random, and only a trial
// can tell: pacing stops those of a limit.
type drip struct {
	level     float64 // refusals, less what successes have forgiven
	onTrial   bool
	nextTrial time.Time
}

const (
	// The level rises while more than this share of the attempts is refused.
	dripShare, trialShare = 0.08, 0.03

	trialStarts, trialFails = 15, 10
)

func (d *drip) succeeded() {
	if d.onTrial {
		d.level = max(d.level-trialShare, 0)
	} else {
		d.level = max(d.level-dripShare, 0)
	}
}

// startsTrial counts a refusal that came with no pacing.
func (d *drip) startsTrial(now time.Time) bool {
	if d.level = min(d.level+1, trialStarts); d.level == trialStarts && !now.Before(d.nextTrial) {
		*d = drip{onTrial: true}
	}
	return d.onTrial
}

// failsTrial counts a refusal that came in spite of pacing.
func (d *drip) failsTrial(now time.Time) bool {
	if d.level++; !d.onTrial || d.level < trialFails {
		return false
	}
	*d = drip{nextTrial: now.Add(offTime)}
	return true
}

// recentSuccesses is the number of successes that count as recent.
const recentSuccesses = 30

// An acceptance measures the rate at which the server has accepted attempts, while there were any to accept.
type acceptance struct {
	count, seconds float64
	gap            float64 // the mean time between recent successes, in seconds
	last           time.Time
}

// benefit is added to the count of successes. It lifts a process that the others have starved.
const benefit = 3

func (a *acceptance) add(now, workSince time.Time) {
	if a.seconds > idleTime.Seconds() {
		a.fade()
	}
	// A very long gap counts as less, so that an hour of refusals is not slow to recover from.
	gap := min(max(now.Sub(latest(a.last, workSince)), time.Microsecond), longestSilence).Seconds()
	a.count, a.seconds, a.last = a.count+1, a.seconds+gap, now
	a.gap += (gap - a.gap) / min(a.count, recentSuccesses)
}

func (a *acceptance) fade()         { a.count, a.seconds = a.count/2, a.seconds/2 }
func (a *acceptance) rate() float64 { return max((a.count+benefit)/a.seconds, 1/a.gap) }

// cautiousRate allows for the noise in the recent gaps.
func (a *acceptance) cautiousRate() float64 { return max(a.count/a.seconds, floorShare/a.gap) }
