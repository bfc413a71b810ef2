package gate

import "time"

// A width notices a limit on attempts at once, which no rate describes.
type width struct {
	proven float64 // a high number of attempts at once that has succeeded
	limit  int
	lasts  int // the successes for which limit still holds

	suspected int // the fewest attempts at once in the latest refusals
	suspicion int // the rounds of answers that have had such a refusal, less the successes with so many at once
	round     int // the successes that are left of this round
}

const (
	enoughSuspicion, mostSuspicion = 5, 10

	// A limit that rests on suspicion holds long enough for the refused calls to come back, and is then tried again.
	suspectedTime, suspectedRounds = 10 * time.Second, 200
)

func (w *width) holds() bool              { return w.lasts > 0 }
func (w *width) full(unanswered int) bool { return w.holds() && unanswered >= w.limit }
func (w *width) lift()                    { w.lasts = 0 }

// succeeded takes the numbers of attempts at once when a success was sent, and when it came.
func (w *width) succeeded(atStart, atEnd int) {
	w.lasts, w.round = max(w.lasts-1, 0), max(w.round-1, 0)
	if atStart >= w.suspected {
		w.suspicion = max(w.suspicion-1, 0)
	}
	if more := float64(min(atStart, atEnd)) - w.proven; more > 0 {
		w.proven += more / 4
	} else {
		w.proven += more / 100
	}
}

// unproven reports whether so many attempts at once are more than are known to work.
func (w *width) unproven(atOnce int) bool { return float64(atOnce) > max(w.proven, 1)+0.5 }

// suspect takes a refusal that came with no pacing. If several have come with a number of attempts at once
// that hardly ever succeeds, it allows fewer.
func (w *width) suspect(atOnce int) (limited bool) {
	if !w.unproven(atOnce) {
		return false // Attempts can overtake each other, so this is no proof of the opposite.
	}
	if w.suspicion == 0 || atOnce < w.suspected {
		w.suspected = atOnce
	}
	if w.round == 0 { // An answer takes a round, so a shorter time could not have shown a success.
		w.suspicion, w.round = min(w.suspicion+1, mostSuspicion), w.suspected
	}
	if w.suspicion < enoughSuspicion {
		return false
	}
	w.limit, w.lasts = w.suspected-1, suspectedRounds*w.suspected
	return true
}

// blame reports whether a refusal came with an unproven number of attempts at once, and then allows fewer.
func (w *width) blame(atOnce int) bool {
	if !w.unproven(atOnce) {
		return false
	}
	if !w.holds() {
		w.limit, w.lasts = atOnce, max(recentSuccesses, 5*atOnce)
	}
	w.limit = min(w.limit, atOnce-1)
	return true
}
