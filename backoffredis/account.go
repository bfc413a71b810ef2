package backoffredis

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/backoff/backoff/gate"
)

const (
	// batchInterval is the time between batches of deposits, and between a process's requests to an empty budget.
	batchInterval = time.Second

	// fleetInterval is the time between all the requests of a small fleet, which can afford to ask more often.
	fleetInterval = 100 * time.Millisecond

	// assumedFleet is the number of processes that a share allows for, until the first exchange has ended.
	assumedFleet = 10
)

// An answer is what Redis says to a request for a token.
type answer uint8

const (
	unanswered answer = iota
	granted
	probe // There is no token, but this retry may find out for the fleet whether the server is back.
	refused
)

type request struct {
	answer    answer
	withdrawn bool // Its caller has stopped waiting.
}

// An account is the [gate.Bank] of one process: what it has yet to send to Redis, what Redis last reported,
// and what it may spend without Redis.
type account struct {
	settings budgetSettings
	store    store
	link     *link

	mu sync.Mutex

	// The next batch takes these.
	tokens, successes int
	requests          []*request

	sequence   int64         // the number of the latest batch
	heard      time.Time     // when the last answered batch was sent; zero after a failed exchange
	trustedFor time.Duration // how long that answer stands, if it said that the budget is empty
	processes  int

	fleet    *gate.Budget // what Redis last reported, plus what time and this process have earned since
	share    *gate.Budget // this process's part of that, for the retries that Redis does not answer
	rounding float64      // is random, so that when 100 processes share 20 tokens, about 20 of them get one
}

func (a *account) Withdraw(ctx context.Context, now time.Time) (wait time.Duration, contested bool) {
	answer := a.ask(ctx, now)
	if answer == granted || answer == probe {
		return 0, false
	}
	a.mu.Lock()
	share, processes, wait := a.share, a.processes, a.emptyFor(now)
	a.mu.Unlock()
	if answer == unanswered {
		wait, _ = share.Withdraw(ctx, now)
		return min(wait, batchInterval), false
	}
	return max(wait, 1), processes > 1
}

func (a *account) ask(ctx context.Context, now time.Time) answer {
	if !a.link.works() {
		return unanswered
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.emptyFor(now) > 0 {
		return refused
	}
	r := new(request)
	a.requests = append(a.requests, r)
	a.mu.Unlock()
	a.link.await(ctx)
	a.mu.Lock()
	r.withdrawn = true
	return r.answer
}

// emptyFor returns how much longer the budget is taken to be empty. This spares Redis during an outage.
func (a *account) emptyFor(now time.Time) time.Duration {
	if a.heard.IsZero() || a.fleet.Tokens(now) >= 1-1e-9 {
		return 0
	}
	return a.trustedFor - now.Sub(a.heard)
}

func (a *account) Deposit(now time.Time, tokens, successes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if tokens > 0 && a.emptyFor(now) > 0 {
		a.link.scheduleAfter(0) // Other processes are waiting for these.
	}
	a.tokens, a.successes = a.tokens+tokens, a.successes+successes
	a.fleet.Deposit(now, tokens, successes)
	a.share.Deposit(now, tokens, successes)
	a.link.ensureScheduled(batchInterval)
}

// exchange sends a batch. A batch that fails is dropped. The share has already got what was in it,
// and a backlog of successes would flood the shared budget when Redis came back.
func (a *account) exchange(ctx context.Context) error {
	s, sent := a.settings, time.Now()
	a.mu.Lock()
	earned, deposited := s.perSuccess*float64(a.successes), a.tokens
	requests := slices.DeleteFunc(a.requests, func(r *request) bool { return r.withdrawn })
	a.sequence, a.tokens, a.successes, a.requests = a.sequence+1, 0, 0, nil
	a.mu.Unlock()

	reply, processes, err := a.store.runCounted(ctx, 3, a.sequence, earned, deposited, len(requests),
		s.burst, s.perSecond, s.memory.Seconds(), s.lifetime().Milliseconds())

	a.mu.Lock()
	defer a.mu.Unlock()
	a.resizeShare(processes)
	if err != nil {
		a.heard = time.Time{}
		return err
	}
	grants, probes, tokens := int(reply[0]), int(reply[1]), reply[2]
	if unclaimed := distribute(requests, grants, probes); unclaimed > 0 {
		a.tokens += unclaimed
		a.link.ensureScheduled(batchInterval)
	}
	a.learn(sent, tokens+s.perSuccess*float64(a.successes)+float64(a.tokens)) // Redis has not seen these yet.
	return nil
}

func (a *account) resizeShare(processes int) {
	if processes == a.processes {
		return
	}
	share := a.settings.budgetForOneOf(processes)
	if a.processes > 0 {
		now := time.Now()
		share.SetTokens(now, a.share.Tokens(now))
	}
	a.share, a.processes = share, processes
}

// learn notes the fleet's tokens. It never raises the share. Otherwise a Redis that always answers late would
// refill the share with each answer, although no retry ever takes a token from the fleet.
func (a *account) learn(at time.Time, tokens float64) {
	// Processes that fail together must not go on asking together.
	interval := min(time.Duration(a.processes)*fleetInterval, batchInterval)
	a.heard, a.trustedFor = at, interval/2+rand.N(interval)
	a.fleet.SetTokens(at, tokens)
	now := time.Now()
	a.share.SetTokens(now, min(a.share.Tokens(now), math.Floor(tokens/float64(a.processes)+a.rounding)))
}

// distribute answers requests in order. It returns the number of grants whose callers have stopped waiting.
func distribute(requests []*request, grants, probes int) (unclaimed int) {
	for _, r := range requests {
		switch {
		case r.withdrawn:
		case grants > 0:
			r.answer, grants = granted, grants-1
		case probes > 0:
			r.answer, probes = probe, probes-1
		default:
			r.answer = refused
		}
	}
	return grants
}
