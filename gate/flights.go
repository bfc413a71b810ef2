package gate

import (
	"time"

	"github.com/backoff/backoff"
)

// A flight is an attempt that a Pacer has let go, and that has no answer yet.
type flight struct {
	sent   time.Time
	queued time.Time // when it began to wait, or sent if it did not wait
	cost   float64
	atOnce int // the flights when it was sent, itself included
}

type flights struct {
	byTurn   map[*backoff.Turn]flight
	cost     float64 // of them all
	lastSent time.Time
}

func (fs *flights) len() int { return len(fs.byTurn) }

func (fs *flights) add(t *backoff.Turn, now, queued time.Time) {
	if fs.byTurn == nil {
		fs.byTurn = make(map[*backoff.Turn]flight)
	}
	if queued.IsZero() {
		queued = now
	}
	fs.byTurn[t] = flight{sent: now, queued: queued, cost: t.Cost(), atOnce: fs.len() + 1}
	fs.cost, fs.lastSent = fs.cost+t.Cost(), now
}

// begin notes that t's attempt starts now, and returns how long after its turn that is.
func (fs *flights) begin(t *backoff.Turn, now time.Time) (late time.Duration) {
	f := fs.byTurn[t]
	if late = now.Sub(f.sent); late > 0 {
		f.sent = now
		fs.byTurn[t] = f
	}
	return late
}

func (fs *flights) remove(t *backoff.Turn) (f flight, found bool) {
	f, found = fs.byTurn[t]
	delete(fs.byTurn, t)
	fs.cost -= f.cost
	if fs.len() == 0 {
		fs.cost = 0 // Rounding errors must not add up.
	}
	return f, found
}
