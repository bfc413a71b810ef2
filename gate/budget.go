package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/backoff/backoff"
)

// ErrBudgetEmpty means that a call ran out of time while its retry waited for a [Budget].
var ErrBudgetEmpty = errors.New("the retry budget is empty")

// A Budget limits retries. It never limits first attempts. A retry costs one token. If it succeeds, it gets
// that token back, and one more. Tokens are also earned by other successes and, slowly, by time. A budget
// starts with Burst tokens, and holds at most Burst + PerSuccess × recent successes.
//
// A retry with no token waits in a [Queue], for as long as its whole schedule could have lasted: see
// [backoff.Turn.Patience]. So a dead server gets few retries, and after a short outage the first success lets
// all the waiting retries go. This is Ethernet's rule: defer while the wire is busy, and do not drop the frame.
//
// Three kinds of retry need no token. One is the retry of a caller that is alone. One is a probe, when nothing
// has been sent for a while. The third is a last try before a call gives up, if the server has just been well.
type Budget struct {
	// Burst is the number of tokens at the start, and the most that an idle budget holds. Zero means 20.
	Burst int

	// PerSuccess is the tokens earned by a healthy answer, unless that attempt was a retry. Zero means 0.1.
	PerSuccess float64

	// PerSecond is the tokens earned each second. Zero means 0.1.
	PerSecond float64

	// Memory is how long a success counts as recent. It fades gradually, and counts for 37% after this time.
	// Zero means 20 s.
	Memory time.Duration

	// Bank, if set, keeps the tokens. The other fields then have no effect.
	Bank Bank

	purse purse

	mu      sync.Mutex
	queue   Queue
	health  health
	cash    int       // tokens that are out of the bank, on their way to waiting retries
	askBank time.Time // when the bank may have a token again
	grants  int       // that are yet to be recorded
	crowded time.Time // when a call last began beside another
}

var _ backoff.Gate = (*Budget)(nil)

// A debt is what a Budget knows of a call that has had to retry.
type debt struct {
	owed     bool          // The next attempt needs a token.
	whole    time.Duration // the call's patience, which takes a loop to work out
	patience time.Duration // what is left of it
	since    time.Time     // Patience has been running out since then. It is zero while something else holds the call.
	waited   bool          // It has spent some patience in the queue, so the rest of its schedule may not fit.

	granted, paid bool
	sentBefore    time.Time // to undo a probe that is not made

	failed           time.Time // when the last attempt did
	hinted, timedOut bool
	hadLastTry       bool
}

func (b *Budget) debtOf(t *backoff.Turn) *debt {
	d, _ := t.Value(b).(*debt)
	if d == nil {
		whole := t.Patience()
		d = &debt{whole: whole, patience: whole}
		t.SetValue(b, d)
	}
	return d
}

func (b *Budget) bank() Bank {
	if b.Bank != nil {
		return b.Bank
	}
	return b
}

// Reserve takes no token, because that happens when the retry is due. It refuses with [ErrBudgetEmpty] only
// if the call has already waited for tokens, and its time is over.
func (b *Budget) Reserve(_ context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := b.debtOf(t)
	switch {
	case d.hinted: // The server's wait costs no patience.
	case !d.waited:
		d.since = now
	case d.patience > 0:
		d.since = now
		t.LimitWait(d.patience)
	default:
		return b.untilRetry(now), ErrBudgetEmpty
	}
	b.grants++
	d.owed = true
	return 0, nil
}

// Admit holds a retry until it has a token. It refuses with [ErrBudgetEmpty] when the call's time is over.
func (b *Budget) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if d, _ := t.Value(b).(*debt); d == nil || !d.owed {
		b.health.sent = now
		if b.grants > 0 {
			b.crowded = now
		}
	} else if delay, refusal := b.admitRetry(ctx, now, t, d); delay > 0 {
		return delay, refusal
	}
	b.grants++
	return 0, nil
}

func (b *Budget) admitRetry(ctx context.Context, now time.Time, t *backoff.Turn, d *debt) (time.Duration, error) {
	if !d.since.IsZero() && d.patience < backoff.NoLimit {
		d.patience -= max(now.Sub(d.since), 0)
	}
	d.since = time.Time{}
	b.health.retrying(now)
	if !d.granted {
		b.withdraw(ctx, now)
	}

	delay, refusal := b.queue.Admit(now, t, b.take)
	defer b.serve(now)
	switch {
	case delay == 0 && refusal == nil:
		return 0, nil
	case refusal == nil && d.patience > 0:
		d.since, d.waited = now, true
		t.Queue(0, ErrBudgetEmpty)
		return min(delay, d.patience), nil
	}
	b.queue.leave(t)
	nearDeadline, wellMeanwhile := refusal != nil, b.health.well.After(d.failed) && !b.health.wary(now)
	if !d.timedOut && !d.hadLastTry && b.health.wellLately(now) && (nearDeadline || wellMeanwhile) {
		d.hadLastTry = true
		return 0, nil
	}
	return b.untilRetry(now), ErrBudgetEmpty
}

// withdraw fetches one token for the first retry in the queue. The bank may be slow, so it lets go of the lock.
func (b *Budget) withdraw(ctx context.Context, now time.Time) {
	b.mu.Unlock()
	wait, contested := b.bank().Withdraw(ctx, now)
	b.mu.Lock()
	if contested {
		b.crowded, b.health.sent = now, now
	}
	b.askBank = now.Add(wait)
	if wait == 0 {
		b.cash++
	}
}

func (b *Budget) take(now time.Time, t *backoff.Turn) time.Duration {
	paid := b.cash > 0
	if paid {
		b.cash--
	} else if !b.alone(now) && b.health.untilProbe(now) > 0 {
		return b.untilRetry(now)
	}
	d := b.debtOf(t)
	d.granted, d.paid, d.sentBefore, b.health.sent = true, paid, b.health.sent, now
	return 0
}

// alone reports whether calls come one at a time. A call that only happens to have no company does not count:
// in a fleet, such retries add up to a storm.
func (b *Budget) alone(now time.Time) bool { return b.grants == 1 && now.Sub(b.crowded) > waryTime }

func (b *Budget) untilRetry(now time.Time) time.Duration {
	return max(min(b.askBank.Sub(now), b.health.untilProbe(now)), 1)
}

// serve passes the cash to the waiting retries, and what is left to the bank.
func (b *Budget) serve(now time.Time) {
	b.queue.Serve(now, b.take)
	if b.cash > 0 && b.queue.Len() == 0 {
		b.bank().Deposit(now, b.cash, 0)
		b.cash = 0
	}
}

// Record gives back the token of a retry that did not fail, and adds what a healthy answer earns.
func (b *Budget) Record(_ context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.serve(now)
	if o.Verdict == backoff.Failed {
		d := b.debtOf(t)
		d.failed, d.hinted, d.timedOut = now, o.Hint > 0, o.TimedOut
	}
	earns := b.health.record(now, o, b.queue.Len())
	if o.Reserved {
		b.grants--
	}
	if o.Admitted {
		b.grants--
	}

	d, _ := t.Value(b).(*debt)
	if d != nil && o.Verdict == backoff.Healthy { // If the call goes on, as after progress, its trouble is over.
		d.patience, d.waited, d.hadLastTry = d.whole, false, false
	}
	isRetry := d != nil && d.owed
	if isRetry || !o.Unsent() {
		b.queue.Record(now, t, o)
	}
	switch {
	case isRetry:
		b.settle(d, o, earns)
	case earns:
		b.bank().Deposit(now, 0, 1)
		b.askBank = now
	}
}

func (b *Budget) settle(d *debt, o backoff.Outcome, earns bool) {
	if d.paid && (earns || o.Verdict == backoff.Abandoned) {
		b.cash++
	}
	if earns {
		b.cash++
	}
	if d.granted && o.Unsent() {
		b.health.sent = d.sentBefore
	}
	d.owed, d.granted, d.paid, d.since = !o.Reserved, false, false, time.Time{}
}
