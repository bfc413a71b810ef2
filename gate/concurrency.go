package gate

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/backoff/backoff"
)

// A Concurrency finds how many attempts at once a server can bear. It is for a server that refuses nothing,
// and gets slower under load until every attempt times out. So the attempts need a timeout or a deadline.
//
// It holds nobody back until three quarters of the attempts time out. It then allows only a few at once, and
// raises that limit for as long as answers stay quick. The other calls wait in a [Queue]. When nobody has had
// to wait for 10 s, the limit is lifted.
//
// An attempt holds its place until its answer has been read: see [backoff.KeepOpen]. Over HTTP, that is until
// the body is closed or has ended.
type Concurrency struct {
	// Max is the most attempts at once, for a limit that you know. Zero means no maximum.
	Max int

	mu    sync.Mutex
	queue Queue
	out   int

	limit      float64 // zero for none
	timeouts   float64 // their share of the recent attempts
	cut, full  time.Time
	timeLimit  float64 // the seconds after which the attempt that caused the cut timed out
	samples    float64 // since the cut
	mean, best float64 // the recent time of an answer, and the lowest that has been since the cut
}

var _ backoff.Gate = (*Concurrency)(nil)

const (
	overloadShare  = 0.75
	timeoutSamples = 64
	timeSamples    = 32
	leastLimit     = 4
	calmTime       = 10 * time.Second
)

// Limit returns the number of attempts that may be out at once, or zero while there is no limit.
func (c *Concurrency) Limit() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allowed()
}

func (c *Concurrency) allowed() int {
	found, most := int(math.Ceil(c.limit)), max(c.Max, 0)
	if found == 0 || most == 0 {
		return max(found, most)
	}
	return min(found, most)
}

// Reserve always grants.
func (c *Concurrency) Reserve(context.Context, time.Time, *backoff.Turn) (time.Duration, error) {
	return 0, nil
}

// Admit holds an attempt until there is a place for it.
func (c *Concurrency) Admit(_ context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queue.Admit(now, t, c.take)
}

func (c *Concurrency) take(now time.Time, _ *backoff.Turn) time.Duration {
	if c.limit > 0 && c.queue.Len() == 0 && now.Sub(c.full) > calmTime {
		c.limit = 0
	}
	if allowed := c.allowed(); allowed > 0 && c.out >= allowed {
		c.full = now
		return untilAnswer
	}
	c.out++
	return 0
}

// Record frees the attempt's place, and learns from the time that it took.
func (c *Concurrency) Record(_ context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	if !o.Open {
		c.finish(now, t, o)
		return
	}
	whole := o // A copy, so that only open answers allocate.
	t.OnClose(func(err error) {
		if err != nil {
			whole.Verdict, whole.Err, whole.TimedOut = backoff.Failed, err, errors.Is(err, context.DeadlineExceeded)
		}
		c.finish(time.Now(), t, whole)
	})
}

func (c *Concurrency) finish(now time.Time, t *backoff.Turn, o backoff.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue.Record(now, t, o) {
		c.out--
		if (o.TimedOut || o.Verdict == backoff.Healthy) && !o.Start.Before(c.cut) {
			c.learn(now, now.Sub(o.Start).Seconds(), o.TimedOut)
		}
	}
	c.queue.Serve(now, c.take)
}

func (c *Concurrency) learn(now time.Time, took float64, timedOut bool) {
	c.timeouts *= 1 - 1.0/timeoutSamples
	if timedOut {
		c.timeouts += 1.0 / timeoutSamples
	}
	if c.timeouts > overloadShare {
		c.limit, c.timeouts, c.samples, c.timeLimit, c.cut, c.full = leastLimit, 0, 0, took, now, now
		return
	}
	if c.limit == 0 {
		return
	}
	c.samples = min(c.samples+1, timeSamples)
	c.mean += (took - c.mean) / c.samples
	if c.samples < timeSamples || c.limit == leastLimit || c.mean < c.best {
		c.best = c.mean
	}
	// Some queueing keeps the server busy, but the answers must stay well within their time limit.
	target := min(3*c.best, max((c.best+c.timeLimit)/2, 1.2*c.best))
	if step := max(1-c.mean/max(target, 1e-9), -0.5); c.queue.Len() > 0 && (step < 0 || !timedOut) {
		c.limit = max(c.limit+step, leastLimit)
	}
}
