package backoffredis

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
)

const (
	// batchInterval is how long credits are gathered, and how long word of an empty budget is trusted.
	batchInterval = time.Second

	// maxRefusal is the longest that a refused caller stays away: successes may earn a token before time does.
	maxRefusal = 10 * time.Second

	// The bounds on how long an idle budget's record lasts.
	minLifetime, maxLifetime = time.Minute, 30 * 24 * time.Hour

	// maxRate keeps an infinite setting from being stored, where it would read as junk.
	maxRate = 1e15

	// wholeToken is what counts as a token, since ten deposits of 0.1 fall just short of 1.
	wholeToken = 1 - 1e-9
)

// rules are a budget's settings with the defaults filled in.
type rules struct {
	burst                 int
	perSuccess, perSecond float64
	memory                time.Duration
}

func newRules(b *Budget) rules {
	return rules{
		burst:      positiveOr(b.Burst, 20),
		perSuccess: min(positiveOr(b.PerSuccess, 0.1), maxRate),
		perSecond:  min(positiveOr(b.PerSecond, 0.1), maxRate),
		memory:     positiveOr(b.Memory, 20*time.Second),
	}
}

// lifetime is how long an idle budget takes to become as good as new, after which its record can go.
func (r rules) lifetime() time.Duration {
	seconds := max(float64(r.burst)/r.perSecond, 10*r.memory.Seconds(), minLifetime.Seconds())
	return time.Duration(min(seconds, maxLifetime.Seconds()) * float64(time.Second))
}

// An answer is what the shared budget says to a request for a token.
type answer uint8

const (
	unanswered answer = iota
	granted
	refused
)

type request struct {
	answer    answer
	withdrawn bool // its caller has stopped waiting
}

// An account is one process's dealings with the shared budget: what it has yet to send, and what it last heard.
type account struct {
	rules
	store store

	successes atomic.Int64

	mu          sync.Mutex
	refunds     int
	requests    []*request
	localGrants int // retries under way whose tokens did not come from Redis
	sequence    int64
	tokens      float64
	heard       time.Time // when tokens was asked for; zero if it is unknown
	written     time.Time // when a batch last renewed the record; zero if that may have gone since
}

// A batch is what one exchange sends.
type batch struct {
	sequence int64
	earned   float64
	refunds  int
	requests []*request
	sent     time.Time
}

func newAccount(client redis.UniversalClient, key string, r rules) *account {
	return &account{rules: r, store: newStore(client, budgetScript, "budget", key, ":from:"+rand.Text())}
}

// credit notes what an outcome earns the shared budget, and reports whether it earns anything.
func (a *account) credit(o backoff.Outcome) bool {
	if !o.Reserved {
		if o.Verdict == backoff.Healthy {
			a.successes.Add(1)
		}
		return o.Verdict == backoff.Healthy
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// An outcome does not say whose token it had. Counting keeps Redis from getting back more than it gave.
	if a.localGrants > 0 {
		a.localGrants--
		return false
	}
	if o.Verdict != backoff.Failed {
		a.refunds++
	}
	return o.Verdict != backoff.Failed
}

func (a *account) noteLocalGrant() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.localGrants++
}

// owes reports whether tokens are waiting to be given back.
func (a *account) owes() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refunds > 0
}

// request asks for a token in the next batch.
func (a *account) request() *request {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := new(request)
	a.requests = append(a.requests, r)
	return r
}

// collect returns the answer to a request, which is withdrawn if it has none yet.
func (a *account) collect(r *request) answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	r.withdrawn = true
	return r.answer
}

// estimate returns what Redis last reported plus what time and this process have earned since.
func (a *account) estimate(now time.Time) (tokens float64, known bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tokensAt(now), !a.heard.IsZero()
}

// knownEmpty reports whether a request is not worth sending. That is what spares Redis in an outage.
func (a *account) knownEmpty(now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return now.Sub(a.heard) < batchInterval && a.tokensAt(now) < wholeToken
}

// untilToken returns how long time alone takes to earn the next token, up to maxRefusal.
func (a *account) untilToken(now time.Time) time.Duration {
	tokens, _ := a.estimate(now)
	seconds := min(max(1-tokens, 0)/a.perSecond, maxRefusal.Seconds())
	return max(time.Duration(math.Ceil(seconds*float64(time.Second))), 1)
}

func (a *account) tokensAt(now time.Time) float64 {
	tokens := a.tokens + a.perSecond*max(now.Sub(a.heard), 0).Seconds() + float64(a.refunds)
	return min(tokens, max(a.tokens, float64(a.burst))) + a.perSuccess*float64(a.successes.Load())
}

// exchange sends a batch. One that fails is dropped: the local budget has its credits, and a backlog
// of them would flood the shared budget when Redis came back.
func (a *account) exchange(ctx context.Context) error {
	b := a.takeBatch()
	reply, err := a.store.run(ctx, 3, b.sequence, b.earned, b.refunds, len(b.requests),
		a.burst, a.perSecond, a.memory.Seconds(), a.lifetime().Milliseconds())

	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.heard, a.written = time.Time{}, time.Time{}
		return err
	}
	grants, tokens, found := int(reply[0]), reply[1], reply[2] == 1
	lost := !found && time.Since(a.written) < minLifetime
	if b.earned > 0 || b.refunds > 0 || len(b.requests) > 0 {
		a.written = b.sent
	} else if !found {
		a.written = time.Time{}
	}
	a.tokens, a.heard = tokens, b.sent
	a.refunds += distribute(grants, b.requests)
	if lost {
		return errLost
	}
	return nil
}

func (a *account) takeBatch() batch {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sequence++
	b := batch{
		sequence: a.sequence,
		earned:   a.perSuccess * float64(a.successes.Swap(0)),
		refunds:  a.refunds,
		requests: slices.DeleteFunc(a.requests, func(r *request) bool { return r.withdrawn }),
		sent:     time.Now(),
	}
	a.refunds, a.requests = 0, nil
	a.tokens += b.earned + float64(b.refunds) // they still count while they are on their way
	return b
}

// distribute answers requests in order, and returns the number of grants that nobody is left to take.
func distribute(grants int, requests []*request) (unclaimed int) {
	for _, r := range requests {
		switch {
		case r.withdrawn:
		case grants > 0:
			r.answer = granted
			grants--
		default:
			r.answer = refused
		}
	}
	return grants
}
