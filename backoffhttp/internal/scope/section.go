package scope

import (
	"time"

	"github.com/backoff/backoff"
)

// A section is the routes of one host whose paths begin with the same word. They share a pacer, because most
// limits cover several routes. But while some are limited, the others pass that pacer by.
type section struct {
	routes        map[uint64]*route
	limitedRoutes int
}

// A route is what is known of one kind of request.
type route struct {
	limited             bool
	refusals, successes int // in a row
	clearAfter          int // the successes that show it to be outside its section's limit after all

	limit limit
}

const (
	// Beside a limited route, it takes a run of refusals to count as limited too. Fewer may be strays.
	limitingRun = 3

	// A route that proves to be limited again needs more successes each time.
	leastToClear, mostToClear, clearGrowth = 30, 2000, 4
)

// metLimit takes a refusal, or an answer that states a quota.
func (s *section) metLimit(r *route, o backoff.Outcome) {
	r.refusals, r.successes = r.refusals+1, 0
	stated := len(o.Quotas) > 0 || o.Hint > time.Second
	if !r.limited && (s.limitedRoutes == 0 || stated || r.refusals >= limitingRun) {
		r.limited, r.clearAfter = true, min(max(clearGrowth*r.clearAfter, leastToClear), mostToClear)
		s.limitedRoutes++
	}
}

// succeeded never clears the last limited route, because the others would then wait in its pacer.
func (s *section) succeeded(r *route) {
	r.refusals, r.successes = 0, min(r.successes+1, mostToClear)
	if r.limited && s.limitedRoutes > 1 && r.successes >= r.clearAfter {
		r.limited = false
		s.limitedRoutes--
	}
}

// A limit is what the server has said of a route's limit.
type limit struct {
	name, size      uint64
	perID, perModel bool // Each first id in the path, or each model in the body, has its own.
}

// Names without digits look like words, so a crawler could make up any number. Those past these limits share one.
const mostSections, mostRoutes = 32, 32

// lookUp returns the entry for key, or the shared one at key zero if the map is full.
func lookUp[V any](entries *map[uint64]*V, key uint64, most int) (*V, uint64) {
	if len(*entries) >= most && (*entries)[key] == nil {
		key = 0
	}
	v := (*entries)[key]
	if v == nil {
		v = new(V)
		if *entries == nil {
			*entries = make(map[uint64]*V)
		}
		(*entries)[key] = v
	}
	return v, key
}
