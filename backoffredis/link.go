package backoffredis

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backoff/backoff"
)

const (
	defaultTimeout = 250 * time.Millisecond

	// exchangeLimit is the longest that an exchange may take. It is much longer than callers wait,
	// because a new connection can need many round trips.
	exchangeLimit = 2 * time.Second
)

// afterFailure gives the waits between exchanges while Redis is failing.
var afterFailure = backoff.Policy{Base: 500 * time.Millisecond, Cap: 2 * time.Second, Jitter: backoff.EqualJitter}

// A link runs a gate's exchanges with Redis, one at a time and in the background. It also decides whether
// Redis works well enough for the gate to use it. It has a goroutine only while an exchange is to come.
type link struct {
	name     string
	timeout  time.Duration
	observe  func(error)
	exchange func(context.Context) error

	scheduled atomic.Bool // next is not nil
	failing   atomic.Bool // Redis is slow or failing, so the gate uses its local state
	changed   chan struct{}

	mu      sync.Mutex
	next    *round
	running bool

	// Only the link's goroutine uses these fields.
	lastStart, notBefore time.Time
	failures             int
	reported             string // the message of the last error that observe got
}

// A round is one exchange. Everyone who asks for an exchange before it begins shares it.
type round struct {
	gap     time.Duration // after the start of the round before
	awaited time.Time     // when a caller began to wait for it; zero if none is waiting
	done    chan struct{}
	err     error
}

func newLink(s store, timeout time.Duration, observe func(error), exchange func(context.Context) error) *link {
	return &link{
		name: fmt.Sprintf("backoffredis: %s %q", s.kind, s.name), timeout: positiveOr(timeout, defaultTimeout),
		observe: observe, exchange: exchange, changed: make(chan struct{}, 1),
	}
}

// works reports whether the gate should use Redis. If not, it has Redis tried again in the background.
func (l *link) works() bool {
	failing := l.failing.Load()
	if failing {
		l.ensureScheduled(0)
	}
	return !failing
}

// ensureScheduled takes no lock if a round is already scheduled.
func (l *link) ensureScheduled(gap time.Duration) {
	if !l.scheduled.Load() {
		l.scheduleAfter(gap)
	}
}

// scheduleAfter asks for a round as soon as gap has passed since the last round began.
func (l *link) scheduleAfter(gap time.Duration) { l.schedule(gap, time.Time{}) }

// scheduleNow asks for a round at once, even while Redis is failing.
func (l *link) scheduleNow() *round { return l.schedule(0, time.Now()) }

func (l *link) schedule(gap time.Duration, awaited time.Time) *round {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		l.next = &round{gap: gap, done: make(chan struct{})}
		l.scheduled.Store(true)
	}
	l.next.gap, l.next.awaited = min(l.next.gap, gap), cmp.Or(l.next.awaited, awaited)
	if !l.running {
		l.running = true
		go l.run()
	}
	select {
	case l.changed <- struct{}{}:
	default:
	}
	return l.next
}

// patience returns how long a call waits for Redis: the timeout, and at most a quarter of the time to its deadline.
func (l *link) patience(now, deadline time.Time) time.Duration {
	if deadline.IsZero() {
		return l.timeout
	}
	return min(l.timeout, deadline.Sub(now)/4)
}

// await waits for a new round, for as long as the call has patience.
func (l *link) await(ctx context.Context) {
	deadline, _ := ctx.Deadline()
	select {
	case <-l.scheduleNow().done:
	case <-time.After(l.patience(time.Now(), deadline)):
	case <-ctx.Done():
	}
}

// sync waits for a round that begins after this call, and returns its error. If a round is already
// running, the two must finish within one exchangeLimit.
func (l *link) sync(ctx context.Context) error {
	limited, cancel := l.withLimit()
	defer cancel()
	r := l.scheduleNow()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return l.named(ctx.Err())
	case <-limited.Done():
		return l.named(context.Cause(limited))
	}
}

func (l *link) withLimit() (context.Context, context.CancelFunc) {
	limit := max(exchangeLimit, l.timeout)
	return context.WithTimeoutCause(context.Background(), limit, noAnswerWithin(limit))
}

func noAnswerWithin(limit time.Duration) error {
	return fmt.Errorf("no answer from Redis within %v", limit)
}

func (l *link) run() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := l.next; r != nil; r = l.next {
		if wait := max(time.Until(l.lastStart.Add(r.gap)), time.Until(l.notBefore)); wait > 0 && r.awaited.IsZero() {
			l.mu.Unlock()
			select {
			case <-l.changed:
			case <-time.After(wait):
			}
		} else {
			l.next = nil
			l.scheduled.Store(false)
			l.mu.Unlock()
			l.perform(r)
		}
		l.mu.Lock()
	}
	l.running = false
}

func (l *link) perform(r *round) {
	first := l.lastStart.IsZero()
	l.lastStart = time.Now()

	// A late answer is reported before it arrives, so that further retries do not wait for Redis too.
	tooSlow := l.named(noAnswerWithin(l.timeout))
	flagged := make(chan struct{})
	watchdog := time.AfterFunc(l.timeout-time.Since(cmp.Or(r.awaited, l.lastStart)), func() {
		defer close(flagged)
		if !l.failing.Load() {
			l.report(tooSlow)
		}
	})

	ctx, cancel := l.withLimit()
	r.err = l.named(l.exchange(ctx))
	cancel()

	problem := r.err
	if !watchdog.Stop() {
		<-flagged
		// A slow first round is forgiven, because a short-lived process may never make a second one.
		if problem == nil && !first {
			problem = tooSlow
		}
	}
	l.report(problem)
	if problem == nil {
		l.failures, l.notBefore = 0, time.Time{}
	} else {
		l.failures++
		l.notBefore = time.Now().Add(afterFailure.Delay(l.failures))
	}
	close(r.done)
}

// report records whether Redis is failing, and tells the observer if the problem has changed.
func (l *link) report(problem error) {
	l.failing.Store(problem != nil)
	var text string
	if problem != nil {
		text = problem.Error()
	}
	if text != l.reported && l.observe != nil {
		l.observe(problem)
	}
	l.reported = text
}

func (l *link) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.name, err)
}
