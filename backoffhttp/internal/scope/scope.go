// Package scope has the default gates of a Transport: a budget for each host, and a pacer for each scope.
//
// A scope is the requests that share a rate limit. That is a host, a credential, and the first word of the path,
// until the server names the limit itself.
package scope

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp/internal/dialect"
	"github.com/backoff/backoff/gate"
)

// Gates holds the gates of all hosts and scopes. The zero value is ready, and is safe for concurrent use.
type Gates struct {
	hosts  Table[string, *host]
	pacers Table[key, *gate.Pacer]
}

type host struct {
	budget gate.Budget

	mu       sync.Mutex
	sections map[uint64]*section
}

type key struct {
	host                 string
	credential, name, id uint64
}

const (
	// troubleTime is how long a gate is worth keeping after a failure or a refusal.
	troubleTime = 2 * time.Minute
	longestKeep = 24 * time.Hour
)

// A Request is one request's way to its gates.
type Request struct {
	gates *Gates
	host  *entry[*host]
	key   key // if the route has no bucket
	id    uint64

	req       *http.Request
	readModel sync.Once
	model     uint64

	section *section
	route   *route // nil if the user has named the scope
	failed  bool   // The host's lock guards it, as it does the section and the route.
}

// Open finds the gates of a request to hostName. If name is not nil, it gives the scope. Close the result.
func (g *Gates) Open(hostName string, req *http.Request, name func(*http.Request) string) *Request {
	r := &Request{gates: g, req: req, key: key{host: hostName}}
	if name != nil {
		r.key.name = hash(name(req))
	}
	r.host = g.hosts.acquire(hostName, func(string) *host { return new(host) })
	if name == nil {
		p, h := readPath(req), r.host.value
		r.key.credential, r.id = credential(req), p.firstID
		h.mu.Lock()
		defer h.mu.Unlock()
		r.section, r.key.name = lookUp(&h.sections, p.word, mostSections)
		r.route, _ = lookUp(&r.section.routes, p.route, mostRoutes)
	}
	return r
}

// Close lets the host be forgotten. The gate still works afterwards.
func (r *Request) Close() {
	var keep time.Duration
	r.host.value.mu.Lock()
	if r.failed {
		keep = troubleTime
	}
	r.host.value.mu.Unlock()
	r.gates.hosts.release(r.host, keep)
}

// Gate returns the request's gate.
func (r *Request) Gate() backoff.Gate { return gate.All(&r.host.value.budget, (*pacing)(r)) }

// NameBucket notes which limit an answer says that the request's route has. The name may be empty. Quotas of
// different sizes are then different limits, and an API that has buckets may have one for each model.
func (r *Request) NameBucket(name string, perID bool, quotas []backoff.Quota) {
	if r.route == nil || name == "" && len(quotas) == 0 || dialect.AsksAboutQuota(r.req) {
		return
	}
	limit := limit{name: ^hash(name), perID: perID}
	if name == "" {
		limit.name, limit.size = ^r.key.name, uint64(quotas[0].Limit)
		limit.perModel = slices.ContainsFunc(quotas, func(q backoff.Quota) bool { return q.Refills || q.CountsCost })
	}
	r.host.value.mu.Lock()
	defer r.host.value.mu.Unlock()
	if r.route.limit.name == 0 || name != "" { // The size can differ between credentials, so the first one stands.
		r.route.limit = limit
	}
}

// pacing is the gate that leads to the pacer of the request's scope. It looks that up each time, because an answer
// can move the route to another scope.
type pacing Request

// A visit is one call's dealings with a pacer, from Admit to Record.
type visit struct {
	key   key
	pacer *entry[*gate.Pacer]
}

func (*pacing) Reserve(context.Context, time.Time, *backoff.Turn) (time.Duration, error) {
	return 0, nil
}

func (p *pacing) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	v, _ := t.Value(p).(*visit)
	if v == nil {
		v = new(visit)
		t.SetValue(p, v)
	}
	passes, scope := p.passes(), p.scope()
	if passes || scope != v.key {
		p.leave(ctx, now, t, v, backoff.Outcome{})
	}
	if passes {
		return 0, nil
	}
	delay, refusal := p.enter(v, scope).Admit(ctx, now, t)
	if refusal != nil {
		p.leave(ctx, now, t, v, backoff.Outcome{})
	}
	return delay, refusal
}

// passes reports whether the request passes its scope's pacer by, because only the routes beside it are limited.
func (p *pacing) passes() bool {
	p.host.value.mu.Lock()
	defer p.host.value.mu.Unlock()
	return p.route != nil && !p.route.limited && p.section.limitedRoutes > 0
}

func (p *pacing) scope() key {
	if p.route == nil {
		return p.key
	}
	p.host.value.mu.Lock()
	r := p.route.limit
	p.host.value.mu.Unlock()

	scope := p.key
	scope.name, scope.id = cmp.Or(r.name, scope.name), r.size
	if r.perID {
		scope.id = p.id
	} else if r.perModel {
		p.readModel.Do(func() { p.model = readModel(p.req) })
		scope.id = cmp.Or(p.model, r.size)
	}
	return scope
}

func (p *pacing) Record(ctx context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	v, _ := t.Value(p).(*visit)
	if v == nil {
		return
	}
	limited := len(o.Quotas) > 0 || o.Busy || backoff.IsThrottled(o.Err)
	p.learn(o, limited)
	if limited {
		if scope := p.scope(); v.pacer == nil || scope != v.key {
			p.leave(ctx, now, t, v, backoff.Outcome{Admitted: true, Start: o.Start}) // It did not count there.
			p.enter(v, scope)
		}
	}
	p.leave(ctx, now, t, v, o)
}

// learn notes what an outcome says of the route.
func (p *pacing) learn(o backoff.Outcome, limited bool) {
	p.host.value.mu.Lock()
	defer p.host.value.mu.Unlock()
	p.failed = p.failed || o.Err != nil && o.Verdict != backoff.Healthy
	switch {
	case p.route == nil:
	case limited:
		p.section.metLimit(p.route, o)
	case o.Verdict == backoff.Healthy:
		p.section.succeeded(p.route)
	}
}

func (p *pacing) enter(v *visit, scope key) *gate.Pacer {
	if v.pacer == nil {
		v.key, v.pacer = scope, p.gates.pacers.acquire(scope, func(key) *gate.Pacer { return new(gate.Pacer) })
	}
	return v.pacer.value
}

// leave gives o to the pacer that the call is visiting, if there is one.
func (p *pacing) leave(ctx context.Context, now time.Time, t *backoff.Turn, v *visit, o backoff.Outcome) {
	if v.pacer != nil {
		v.pacer.value.Record(ctx, now, t, o)
		p.gates.pacers.release(v.pacer, worthKeeping(o))
		v.pacer = nil
	}
}

// worthKeeping returns how long an outcome makes its pacer worth keeping in a large table. A pacer that has only
// seen successes and ample quotas loses nothing by starting again.
func worthKeeping(o backoff.Outcome) (keep time.Duration) {
	if o.Busy || backoff.IsThrottled(o.Err) {
		keep = min(o.Hint, longestKeep) + troubleTime
	}
	for _, q := range o.Quotas {
		if q.Remaining < max(q.Limit/2, 1) {
			keep = max(keep, min(q.Reset, longestKeep))
		}
	}
	return keep
}
