package backoffredis

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backoff/backoff"
)

// patience is how long an exchange may go on, well after callers have stopped waiting for it:
// a new connection can take many round trips.
const patience = 2 * time.Second

// probes spaces out the exchanges that follow a failed one.
var probes = backoff.Policy{Base: 500 * time.Millisecond, Cap: 2 * time.Second, Jitter: backoff.EqualJitter}

// A link runs a gate's exchanges with Redis, one at a time and in the background, and judges whether
// Redis is fit to share through. Between exchanges it holds a timer at most.
type link struct {
	name     string
	timeout  time.Duration
	observe  func(error)
	exchange func(context.Context) error

	booked  atomic.Bool // next is set
	failing atomic.Bool // the gate is on its own

	mu        sync.Mutex
	next      *round
	running   bool
	timer     *time.Timer
	lastStart time.Time
	failures  int
	probeAt   time.Time

	// Only the running round touches these.
	reported string // the trouble that observe last heard of
	warm     bool   // a round has ended
}

// A round is one exchange, shared by all who asked for one before it began.
type round struct {
	due     time.Time
	awaited time.Time // when someone first waited for it, if anyone does
	done    chan struct{}
	err     error
}

func newLink(kind, key string, timeout time.Duration, observe func(error), exchange func(context.Context) error) *link {
	return &link{
		name:     fmt.Sprintf("backoffredis: %s %q", kind, key),
		timeout:  positiveOr(timeout, defaultTimeout),
		observe:  observe,
		exchange: exchange,
	}
}

// keepUp is book for the path of a successful call: it is content with any round that is yet to begin.
func (l *link) keepUp(gap time.Duration) {
	if !l.booked.Load() {
		l.book(gap)
	}
}

// book asks for a round as soon as gap has passed since the last one began.
func (l *link) book(gap time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.schedule(l.lastStart.Add(gap))
	l.arm()
}

// demand asks for a round at once, even while Redis is failing.
func (l *link) demand() *round {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.schedule(now)
	if l.next.awaited.IsZero() {
		l.next.awaited = now
		l.arm()
	}
	return l.next
}

// await holds a retry for a round, but no longer than the timeout, and leaves it most of its own time.
func (l *link) await(ctx context.Context) {
	limit := l.timeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/4)
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-l.demand().done:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// sync waits for a round that begins after this call, and returns its error. A round that is under
// way comes first, and out of the same patience.
func (l *link) sync(ctx context.Context) error {
	patient, cancel := l.withPatience()
	defer cancel()
	r := l.demand()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return l.named(ctx.Err())
	case <-patient.Done():
		return l.named(context.Cause(patient))
	}
}

func (l *link) withPatience() (context.Context, context.CancelFunc) {
	limit := max(patience, l.timeout)
	return context.WithTimeoutCause(context.Background(), limit, noAnswerWithin(limit))
}

func noAnswerWithin(limit time.Duration) error {
	return fmt.Errorf("no answer from Redis within %v", limit)
}

func (l *link) schedule(due time.Time) {
	if l.next == nil {
		l.next = &round{due: due, done: make(chan struct{})}
		l.booked.Store(true)
	} else if due.Before(l.next.due) {
		l.next.due = due
	}
}

// untilNext returns the time left before the next round may begin.
func (l *link) untilNext() time.Duration {
	if !l.next.awaited.IsZero() {
		return 0
	}
	return max(time.Until(l.next.due), time.Until(l.probeAt), 0)
}

func (l *link) arm() {
	switch {
	case l.running || l.next == nil:
	case l.timer == nil:
		l.timer = time.AfterFunc(l.untilNext(), l.run)
	default:
		l.timer.Reset(l.untilNext())
	}
}

func (l *link) run() {
	r, began := l.begin()
	if r == nil {
		return
	}

	// Lateness is reported as it happens, so that further retries do not wait too.
	tooSlow := l.named(noAnswerWithin(l.timeout))
	flagged := make(chan struct{})
	watchdog := time.AfterFunc(l.timeout-time.Since(began), func() {
		defer close(flagged)
		if !l.failing.Load() {
			l.report(tooSlow)
		}
	})

	ctx, cancel := l.withPatience()
	r.err = l.named(l.exchange(ctx))
	cancel()

	trouble := r.err
	if !watchdog.Stop() {
		<-flagged
		// The first round may have had to connect, and a short-lived process would not see the next probe.
		if trouble == nil && l.warm {
			trouble = tooSlow
		}
	}
	l.warm = true
	l.report(trouble)
	l.end(trouble)
	close(r.done)
}

// begin takes the next round, and returns it with the time from which its lateness counts.
// It returns nil to a timer that fired just as it was being reset.
func (l *link) begin() (*round, time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running || l.next == nil || l.untilNext() > 0 {
		l.arm()
		return nil, time.Time{}
	}
	r := l.next
	l.next, l.running, l.lastStart = nil, true, time.Now()
	l.booked.Store(false)
	if r.awaited.IsZero() {
		return r, l.lastStart
	}
	return r, r.awaited
}

func (l *link) end(trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if trouble == nil {
		l.failures, l.probeAt = 0, time.Time{}
	} else {
		l.failures++
		l.probeAt = time.Now().Add(probes.Delay(l.failures))
	}
	l.running = false
	l.arm()
}

// report puts the gate on its own or back in the fleet, and tells the observer if that is news.
func (l *link) report(trouble error) {
	l.failing.Store(trouble != nil)
	var text string
	if trouble != nil {
		text = trouble.Error()
	}
	if text != l.reported && l.observe != nil {
		l.observe(trouble)
	}
	l.reported = text
}

func (l *link) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", l.name, err)
}
