package gate

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/backoff/backoff"
)

// A place is one call's standing in one queue. It lasts as long as the call.
type place struct {
	turn     *backoff.Turn
	number   uint64 // in the order of first arrival
	joined   time.Time
	state    placeState
	atRisk   bool   // Its time may be too short for the attempt.
	refusals int    // that no quota explained
	index    [2]int // in the heap of each order
}

type placeState uint8

const (
	outside placeState = iota
	waiting
	due     // The gate has granted its attempt, and it is yet to ask again.
	tooLate // It was passed over, and it is yet to ask again.
)

// A line holds the waiting calls in two orders at once.
type line struct {
	byDeadline, byArrival order
	arrivals, served      uint64
	dropped               uint64 // the calls that left because they could no longer finish

	cost           float64 // of all that wait
	lowestPriority int     // of those that have waited since the line was empty
}

// fairTurn is how often the longest waiter goes, whatever the deadlines are.
const fairTurn = 10

func (l *line) len() int { return len(l.byArrival.places) }

func (l *line) first() *place {
	urgent, oldest := l.byDeadline.places[0], l.byArrival.places[0]
	_, hasDeadline := urgent.turn.Deadline()
	// The server may never accept a call that it has refused, so such calls yield to the others.
	// One refusal says little, and costs only every other turn.
	if l.served%fairTurn == fairTurn-1 || !hasDeadline && oldest.refusals == 1 && l.served%2 == 1 {
		return oldest
	}
	return urgent
}

func (l *line) add(p *place) {
	if p.number == 0 {
		l.arrivals++
		p.number = l.arrivals
	}
	if l.len() == 0 {
		l.cost, l.lowestPriority = 0, p.turn.Priority()
	}
	l.cost, l.lowestPriority = l.cost+p.turn.Cost(), min(l.lowestPriority, p.turn.Priority())
	p.state, l.byDeadline.kind = waiting, deadlineOrder
	heap.Push(&l.byDeadline, p)
	heap.Push(&l.byArrival, p)
}

func (l *line) remove(p *place, next placeState) {
	heap.Remove(&l.byDeadline, p.index[deadlineOrder])
	heap.Remove(&l.byArrival, p.index[arrivalOrder])
	l.cost -= p.turn.Cost()
	p.state = next
	switch next {
	case due:
		l.served++
	case tooLate:
		l.dropped++
	}
}

func (l *line) demote(p *place) {
	p.atRisk = true
	heap.Fix(&l.byDeadline, p.index[deadlineOrder])
	heap.Fix(&l.byArrival, p.index[arrivalOrder])
}

// costAhead returns the cost of the calls before p, if p is surely the last. Otherwise it returns zero.
func (l *line) costAhead(p *place) float64 {
	_, hasDeadline := p.turn.Deadline()
	if hasDeadline || p.number != l.arrivals || p.turn.Priority() > l.lowestPriority {
		return 0
	}
	return l.cost - p.turn.Cost()
}

// An order is a heap of places.
type order struct {
	kind   int
	places []*place
}

const (
	arrivalOrder = iota
	deadlineOrder
)

func (o *order) Len() int { return len(o.places) }

func (o *order) Less(i, j int) bool {
	a, b := o.places[i], o.places[j]
	rank := cmp.Compare(b.turn.Priority(), a.turn.Priority())
	switch {
	case rank != 0:
	case o.kind == deadlineOrder:
		rank = compareDeadlines(a, b)
	case a.atRisk != b.atRisk:
		return b.atRisk
	}
	return rank < 0 || rank == 0 && a.number < b.number
}

// compareDeadlines puts the earliest deadline first, among the calls that were refused least. Calls at risk
// follow, those with the best chance first. Calls with no deadline come last.
func compareDeadlines(a, b *place) int {
	first, hasFirst := a.turn.Deadline()
	second, hasSecond := b.turn.Deadline()
	switch {
	case hasFirst != hasSecond, a.atRisk && b.atRisk:
		return second.Compare(first) // The zero time stands for no deadline.
	case a.atRisk:
		return 1
	case b.atRisk:
		return -1
	case a.refusals != b.refusals:
		return cmp.Compare(a.refusals, b.refusals)
	}
	return first.Compare(second)
}

func (o *order) Swap(i, j int) {
	o.places[i], o.places[j] = o.places[j], o.places[i]
	o.places[i].index[o.kind], o.places[j].index[o.kind] = i, j
}

func (o *order) Push(x any) {
	p := x.(*place)
	p.index[o.kind], o.places = len(o.places), append(o.places, p)
}

func (o *order) Pop() any {
	last := len(o.places) - 1
	o.places[last] = nil
	o.places = o.places[:last]
	if last == 0 {
		o.places = nil // This frees the array that a long queue has left.
	}
	return nil
}
