package backoffredis

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

const (
	// A hint waits at most announceGap to be sent and pollInterval to be read: under a second in all.
	announceGap  = 250 * time.Millisecond
	pollInterval = 500 * time.Millisecond

	// freshFor is how long word of the jam spares a retry from asking.
	freshFor = time.Second
)

// A Jam is a [gate.Jam] that every process with the same Key shares. When one caller gets a hint (see
// [backoff.RetryAfter]), callers in its process hold at once, and those in the others within a second.
//
// A process reads the jam twice a second in the background, from its first use until it has been idle
// for 30 s. No first attempt waits for that. So the first call of a new or idle process goes ahead even
// during a jam, though its retries obey. Call [Jam.Sync] before it to have it obey too.
type Jam struct {
	// Client reaches Redis. If it is nil the jam is not shared, and says so as it does any trouble.
	Client redis.UniversalClient

	// Key names the jam, usually after the service that gives the hints. An empty one is not shared.
	Key string

	// MaxHold is the longest that one hint holds the other callers. Zero means 1 minute.
	MaxHold time.Duration

	// Timeout is the longest that a retry waits for Redis, and a slower answer is trouble. Zero means 250 ms.
	Timeout time.Duration

	// Observe, if set, is called with the cause when the jam falls back on this process's own or the
	// cause changes, and with nil when sharing resumes. Calls come one at a time from a goroutine of the
	// gate's, so it should return promptly and must not call Sync.
	Observe func(error)

	once     sync.Once
	local    gate.Jam // every hint that this process knows of
	own      gate.Jam // only those that it got itself, so that the fleet does not echo a jam for ever
	store    store
	link     *link
	interest interest
	heard    atomic.Pointer[time.Time]
	lastEnd  int64 // the end that Redis last reported, on its clock; only exchange touches it
}

var _ backoff.Gate = (*Jam)(nil)

func (j *Jam) init() {
	j.once.Do(func() {
		j.local.MaxHold, j.own.MaxHold = j.MaxHold, j.MaxHold
		j.store = newStore(j.Client, jamScript, "jam", j.Key)
		j.link = newLink("jam", j.Key, j.Timeout, j.Observe, j.exchange)
		j.heard.Store(new(time.Time))
	})
}

// Sync sends this process's hints and reads the shared jam. Call it before a short-lived process makes
// its first call, and before it exits. It returns within 2 s, or Timeout if that is longer.
// An error means that the jam is this process's own for now; it remains usable.
func (j *Jam) Sync(ctx context.Context) error {
	j.init()
	j.interest.touch()
	return j.link.sync(ctx)
}

// Remaining returns how long callers are held from now, or zero if they are not, as far as this process
// knows without asking Redis: if it has been idle, call [Jam.Sync] first.
func (j *Jam) Remaining(now time.Time) time.Duration {
	j.init()
	return j.local.Remaining(now)
}

// Reserve delays a retry for as long as the jam lasts. If Redis has not been heard from in the last
// second it asks, and waits no longer than Timeout, nor than a quarter of the time left to ctx.
func (j *Jam) Reserve(ctx context.Context, now time.Time) (time.Duration, error) {
	j.init()
	j.interest.touch()
	j.interest.retries.Add(1)
	if asked := time.Now(); asked.Sub(*j.heard.Load()) > freshFor && !j.link.failing.Load() {
		j.link.await(ctx)
		now = now.Add(time.Since(asked))
	}
	return j.Admit(ctx, now)
}

// Admit delays an attempt for as long as the jam is known to last. It never waits for Redis.
func (j *Jam) Admit(ctx context.Context, now time.Time) (time.Duration, error) {
	j.init()
	j.interest.touch()
	j.link.keepUp(pollInterval)
	return j.local.Admit(ctx, now)
}

// Record starts or extends the jam if the attempt got a hint. Nothing shortens a jam.
// It never waits for Redis.
func (j *Jam) Record(ctx context.Context, now time.Time, o backoff.Outcome) {
	if o.Reserved {
		j.interest.retries.Add(-1)
	}
	if o.Hint <= 0 {
		return
	}
	j.init()
	j.local.Record(ctx, now, o)
	j.own.Record(ctx, now, o)
	j.interest.touch()
	j.link.book(announceGap)
}

func (j *Jam) exchange(ctx context.Context) error {
	err := j.reconcile(ctx)
	if now := time.Now(); j.interest.lasts(now, j.local.Remaining(now)) && !isFinal(err) {
		j.link.keepUp(pollInterval)
	}
	return err
}

// reconcile reads the shared jam, and extends it if this process's own hints reach further. The reading
// supplies the server's time, and comparing every time restores a jam that Redis has lost or never got.
func (j *Jam) reconcile(ctx context.Context) error {
	known := j.lastEnd
	serverNow, err := j.propose(ctx, 0)
	if err != nil {
		j.lastEnd = 0
		return err
	}
	lost := known > serverNow+freshFor.Milliseconds() && j.lastEnd == 0
	if end := serverNow + j.own.Remaining(time.Now()).Milliseconds(); end > max(j.lastEnd, serverNow) {
		if _, err := j.propose(ctx, end); err != nil {
			return err
		}
	}
	if lost {
		return errLost
	}
	return nil
}

// propose offers Redis an end for the jam, obeys the one that it has then, and returns its time.
// Times are milliseconds on the server's clock.
func (j *Jam) propose(ctx context.Context, end int64) (serverNow int64, err error) {
	reply, err := j.store.run(ctx, 2, end)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	serverNow, end = int64(reply[0]), int64(reply[1])
	if end != j.lastEnd { // one jam is one hint, or MaxHold would start again at every reading
		millis := min(end-serverNow, backoff.NoLimit.Milliseconds())
		j.local.Record(ctx, now, backoff.Outcome{Hint: time.Duration(max(millis, 0)) * time.Millisecond})
		j.lastEnd = end
	}
	j.heard.Store(&now)
	return serverNow, nil
}
