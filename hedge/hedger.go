package hedge

import (
	"math"
	"sync"
	"time"
)

// A Hedger decides when a call gets a hedge. Share one among all calls of the same kind to one server.
//
// The zero Hedger is ready to use, and is safe for concurrent use. Set its fields before its first use,
// and do not copy it afterwards.
type Hedger struct {
	// After is how long the first attempt may take before the hedge starts. Zero means the 95th percentile of
	// recent calls, or a higher one while the budget runs low. With zero, no hedge starts until 20 answers
	// have been measured.
	After time.Duration

	// Share is the largest share of calls that may get a hedge, in the long run. Zero means 0.1, or one call
	// in ten. A hedge that does not win counts three times, so hedges that do not help add only a third of
	// Share to the load.
	Share float64

	mu      sync.Mutex
	debt    float64 // in hedges
	answers int     // counted up to firstAnswers
	learnt  float64 // in seconds: the delay, or until firstAnswers the sum of their times
	stats   Stats
}

// Stats counts what a [Hedger] has done.
type Stats struct {
	Calls  int64 // calls that have begun
	Hedges int64 // hedges that the budget allowed
	Wins   int64 // hedges whose result was used
}

// Stats returns the counts since h's first use.
func (h *Hedger) Stats() Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stats
}

const (
	defaultShare = 0.1

	// A hedge pays for losing in advance, so that many slow calls at once cannot all start one.
	losingCost  = 3
	winningCost = 1

	// debtLimit lets about 17 slow calls in a row have a hedge before any of them has ended.
	debtLimit = 49

	// firstAnswers is enough to place the delay near the percentile, which is then tracked.
	firstAnswers = 20
	percentile   = 0.95

	// learningStep moves the delay by about 5% for each slow call. It follows a change within a few
	// dozen calls, and still holds steady.
	learningStep = 0.05

	// thrift makes a hedge that loses raise the delay more as the budget runs low. Such hedges become
	// rarer, and the budget is still there for a call that really stalls.
	thrift = 8

	// shortestDelay keeps the delay above zero, from where no factor could raise it.
	shortestDelay = time.Microsecond
)

// begin counts a call. It returns the delay of its hedge, unless that is not known yet.
func (h *Hedger) begin() (delay time.Duration, known bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stats.Calls++
	share := h.Share
	if !(share > 0) {
		share = defaultShare
	}
	h.debt = max(h.debt-share, 0)
	if h.After > 0 {
		return h.After, true
	}
	return time.Duration(h.learnt * float64(time.Second)), h.answers >= firstAnswers
}

// spend reports whether the budget allows a hedge, and if so charges for it.
func (h *Hedger) spend() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.debt > debtLimit {
		return false
	}
	h.stats.Hedges++
	h.debt += losingCost
	return true
}

func (h *Hedger) won() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stats.Wins++
	h.debt = max(h.debt-(losingCost-winningCost), 0)
}

// learn takes a call's time, whether it outlasted its delay, and whether its hedge won. The steps up and down
// cancel out when the delay is at the percentile, so no history is needed.
func (h *Hedger) learn(took time.Duration, late, won bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.After > 0:
	case h.answers < firstAnswers:
		h.learnt += took.Seconds()
		if h.answers++; h.answers == firstAnswers {
			h.learnt = max(2*h.learnt/firstAnswers, shortestDelay.Seconds())
		}
	case late && took.Seconds() < h.learnt:
		// The delay has already risen past this call. Without this, many slow calls at once would compound.
	case late && won:
		h.learnt *= math.Exp(learningStep * percentile)
	case late:
		used := min(h.debt/debtLimit, 1)
		h.learnt *= math.Exp(learningStep * percentile * (1 + thrift*used*used))
	default:
		h.learnt = max(h.learnt*math.Exp(-learningStep*(1-percentile)), shortestDelay.Seconds())
	}
}
