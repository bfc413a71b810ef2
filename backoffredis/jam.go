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
	// A hint is sent within sendInterval and read within pollInterval, which is under a second in all.
	sendInterval = 250 * time.Millisecond
	pollInterval = 500 * time.Millisecond

	// freshFor is how long a retry trusts the last reading of the jam, and does not ask Redis.
	freshFor = time.Second

	// idleAfter is how long a process goes on reading the jam after its last use.
	idleAfter = 30 * time.Second
)

// A Jam is a [gate.Jam] that every process with the same Key shares. When one caller gets a hint (see
// [backoff.RetryAfter]), the callers in its process wait at once. Callers in other processes wait
// within a second.
//
// A process reads the jam twice a second in the background, until it has been idle for 30 s. A first
// attempt never waits for Redis. So the first call of a new or idle process goes ahead even during a
// jam, and only its retries wait. Call [Jam.Sync] first to make that call wait too.
type Jam struct {
	// Client, Key, Timeout and Observe are as in [Budget].
	Client  redis.UniversalClient
	Key     string
	Timeout time.Duration
	Observe func(error)

	// MaxHold is the longest that one hint holds the other callers. Zero means [gate.DefaultMaxHold].
	MaxHold time.Duration

	once  sync.Once
	local gate.Jam // every hint that this process knows of
	own   gate.Jam // the hints that this process got itself; sending others back would prolong a jam for ever
	store store
	link  *link
	used  atomic.Bool               // since the last exchange
	heard atomic.Pointer[time.Time] // when Redis last answered

	// Only exchange uses these.
	lastUse time.Time
	lastEnd int64 // the end that Redis last reported, on its clock
}

var _ backoff.Gate = (*Jam)(nil)

func (j *Jam) init() {
	j.once.Do(func() {
		j.local.MaxHold, j.own.MaxHold = j.MaxHold, j.MaxHold
		j.store = newStore(j.Client, jamScript, "jam", j.Key)
		j.link = newLink(j.store, j.Timeout, j.Observe, j.exchange)
		j.heard.Store(new(time.Time))
	})
}

// Sync sends this process's hints and reads the shared jam. Call it before a short-lived process makes its first
// call, and before it exits. It takes no longer than [Budget.Sync]. After an error the jam still works.
func (j *Jam) Sync(ctx context.Context) error {
	j.init()
	j.used.Store(true)
	return j.link.sync(ctx)
}

// Remaining returns how long callers are held from now, or zero if they are not held. It does not ask
// Redis, so call [Jam.Sync] first if the process has been idle.
func (j *Jam) Remaining(now time.Time) time.Duration {
	j.init()
	return j.local.Remaining(now)
}

// Reserve delays a retry for as long as the jam is known to last.
func (j *Jam) Reserve(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	j.init()
	return j.local.Reserve(ctx, now, t)
}

// Admit delays an attempt for as long as the jam lasts. A call that has already failed or waited asks Redis,
// if the last reading is more than a second old.
func (j *Jam) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	j.init()
	if !j.used.Load() { // Busy callers must not all write to one cache line.
		j.used.Store(true)
	}
	if t.Value(j) != nil && time.Since(*j.heard.Load()) > freshFor && j.link.works() {
		asked := time.Now()
		j.link.await(ctx)
		now = now.Add(time.Since(asked))
	}
	j.link.ensureScheduled(pollInterval)
	hold := j.local.Remaining(now)
	if hold > 0 {
		t.SetValue(j, true)
	}
	return hold, nil
}

// Record starts or extends the jam as [gate.Jam.Record] does. It never waits for Redis.
func (j *Jam) Record(ctx context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	if o.Err != nil {
		t.SetValue(j, true)
	}
	if o.Hint <= 0 {
		return
	}
	j.init()
	j.local.Record(ctx, now, t, o)
	j.own.Record(ctx, now, t, o)
	if j.own.Remaining(now) > 0 {
		j.link.scheduleAfter(sendInterval)
	}
}

// exchange goes on while this process has a hint of its own, because Redis may not have it yet, or may lose it.
func (j *Jam) exchange(ctx context.Context) error {
	err := j.reconcile(ctx)
	if now := time.Now(); j.used.Swap(false) || j.own.Remaining(now) > 0 {
		j.lastUse = now
	}
	if time.Since(j.lastUse) < idleAfter && !isFinal(err) {
		j.link.ensureScheduled(pollInterval)
	}
	return err
}

// reconcile reads the shared jam, and extends it if this process's own hints reach further. The first
// command also gets the server's time. Comparing at every exchange restores a jam that Redis has lost.
func (j *Jam) reconcile(ctx context.Context) error {
	serverNow, err := j.propose(ctx, 0)
	if end := serverNow + j.own.Remaining(time.Now()).Milliseconds(); err == nil && end > max(j.lastEnd, serverNow) {
		_, err = j.propose(ctx, end)
	}
	return err
}

// propose sends Redis an end for the jam, and applies the end that Redis replies with. It returns the
// server's time. All times are milliseconds on the server's clock.
func (j *Jam) propose(ctx context.Context, end int64) (serverNow int64, err error) {
	reply, err := j.store.run(ctx, 2, end)
	if err != nil {
		return 0, err
	}
	now := time.Now()
	serverNow, end = int64(reply[0]), int64(reply[1])
	if end != j.lastEnd { // each end is recorded once, or MaxHold would start again at every reading
		hold := time.Duration(min(max(end-serverNow, 0), backoff.NoLimit.Milliseconds())) * time.Millisecond
		j.local.Record(ctx, now, new(backoff.Turn), backoff.Outcome{Hint: hold})
		j.lastEnd = end
	}
	j.heard.Store(&now)
	return serverNow, nil
}
