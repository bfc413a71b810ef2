package backoffredis

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

const (
	// stretch is how far ahead a busy fleet keeps the quota booked, unless round trips to Redis need more.
	// It is 1% of a second, so the attempts of one booking bunch by no more than that.
	stretch = 10 * time.Millisecond

	// staleAfter is how late a booking may be used. After a stall, all the processes would otherwise go together.
	staleAfter = 3 * stretch

	// recentUse is how long an attempt counts towards the rate that a process keeps without Redis.
	recentUse = 2 * time.Second
)

// A quota is the gate that keeps to a Pacer's Max. An attempt's price is the time that Max allows for its cost.
// A process books time in Redis, and books again only when it has spent that. So the processes take turns.
type quota struct {
	perSecond float64
	store     store
	link      *link

	mu          sync.Mutex
	queue       gate.Queue
	credit      time.Duration // booked and not yet spent
	from        time.Time     // when the credit may be spent
	asked       time.Time     // when the booking that is under way was asked for, or zero
	least, most time.Duration // of that booking
	rebooked    bool          // A process that is always late must still get a turn.
	roundTrip   time.Duration

	// These set the pace without Redis.
	processes        int
	usedPart         float64 // of the quota, lately
	usedAt, nextTurn time.Time
}

func newQuota(p *Pacer) *quota {
	q := &quota{perSecond: p.Max, store: newStore(p.Client, pacerScript, "pacer", p.Key, ":fleet"), processes: 1}
	q.link = newLink(q.store, p.Timeout, func(problem error) {
		q.mu.Lock()
		q.queue.Serve(time.Now(), q.take) // The waiting calls now have another source.
		q.mu.Unlock()
		if p.Observe != nil {
			p.Observe(problem)
		}
	}, q.book)
	return q
}

func (q *quota) Reserve(context.Context, time.Time, *backoff.Turn) (time.Duration, error) {
	return 0, nil
}

func (q *quota) Admit(_ context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delay, refusal := q.queue.Admit(now, t, q.take)
	if delay > 0 && refusal == nil {
		t.Queue(q.from.Sub(now), nil)
	}
	return delay, refusal
}

func (q *quota) Record(_ context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queue.Record(now, t, o) && o.Unsent() {
		q.credit += q.price(t.Cost())
	}
	q.queue.Serve(now, q.take)
}

func (q *quota) price(cost float64) time.Duration {
	return time.Duration(math.Ceil(min(cost/q.perSecond*float64(time.Second), float64(maxLifetime))))
}

func (q *quota) take(now time.Time, t *backoff.Turn) time.Duration {
	price := q.price(t.Cost())
	if q.credit >= price && now.Sub(q.from) > staleAfter && !q.rebooked {
		q.credit, q.rebooked = 0, true
	}
	if q.credit >= price {
		return q.takeCredit(now, t, price)
	}
	if !q.link.works() {
		return q.takeShare(now, t)
	}
	q.least, q.most = price-q.credit, q.price(t.Cost()*float64(q.queue.Len()))-q.credit
	if q.asked.IsZero() {
		q.asked = now
		q.link.scheduleNow()
	}
	deadline, _ := t.Deadline()
	wait := q.link.patience(q.asked, deadline) - now.Sub(q.asked)
	if wait <= 0 {
		if wait = q.takeShare(now, t); wait == 0 {
			q.credit -= price // The booking will pay for it.
		}
	}
	return wait
}

func (q *quota) takeCredit(now time.Time, t *backoff.Turn, price time.Duration) time.Duration {
	if wait := q.from.Sub(now); wait > 0 {
		return wait
	}
	q.credit, q.rebooked = q.credit-price, false
	q.usedPart *= math.Exp(-max(now.Sub(q.usedAt), 0).Seconds() / recentUse.Seconds())
	q.usedAt, q.nextTurn = now, now.Add(q.sharePrice(t))
	q.usedPart += price.Seconds() / recentUse.Seconds()
	return 0
}

func (q *quota) takeShare(now time.Time, t *backoff.Turn) time.Duration {
	wait := q.nextTurn.Sub(now)
	if wait <= 0 {
		q.nextTurn = now.Add(max(wait, -stretch) + q.sharePrice(t))
	}
	return max(wait, 0)
}

func (q *quota) sharePrice(t *backoff.Turn) time.Duration {
	// The latest attempt is left out of the rate, or a single costly one would look like a high rate.
	recent := q.usedPart - q.price(t.Cost()).Seconds()/recentUse.Seconds()
	return q.price(t.Cost() / max(min(recent, 1), 1/float64(q.processes)))
}

// book is the exchange with Redis. With nothing asked for, it only finds out whether Redis works.
func (q *quota) book(ctx context.Context) error {
	q.mu.Lock()
	least, most, ahead := q.least, q.most, max(2*q.roundTrip, stretch)
	q.mu.Unlock()

	sent := time.Now()
	reply, processes, err := q.store.runCounted(ctx, 2, int64(least), int64(most), int64(ahead))

	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.processes = processes
	if least > 0 {
		q.asked, q.least, q.most = time.Time{}, 0, 0
	}
	if err != nil || least == 0 {
		return err
	}
	q.from = now.Add(time.Duration(min(reply[0], float64(maxLifetime))))
	q.credit += time.Duration(reply[1])
	q.roundTrip = min(now.Sub(sent), q.roundTrip*5/4+stretch/10) // One late answer must not cause a burst.
	q.queue.Serve(now, q.take)
	return nil
}
