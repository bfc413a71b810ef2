package backoff

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Turn is one call's standing with its gates. A gate reads from it what the call needs, and says on it
// what a delay alone cannot say.
//
// Queue, TakeThrottle and TakeBusy are for use in Admit, and LimitWait is for use in Reserve. The other methods
// are safe on any goroutine. The zero Turn belongs to a call under the zero [Policy], so a test can pass new(Turn).
type Turn struct {
	policy   Policy
	claim    claim
	deadline time.Time
	attempt  attemptContext

	// What the gates have said in answer to the latest question.
	queued       bool
	expected     time.Duration
	why          error
	tookThrottle bool
	tookBusy     bool
	waitLimit    time.Duration

	mu     sync.Mutex
	values []turnValue

	makeBell sync.Once
	bell     chan struct{}
	onWake   func()
	asleep   atomic.Bool // Next has returned a wait in a queue, so onWake is of use.
}

type turnValue struct{ key, value any }

func newTurn(ctx context.Context, p *Policy, onWake func()) *Turn {
	t := &Turn{policy: *p, claim: claimIn(ctx), onWake: onWake}
	t.deadline, _ = ctx.Deadline()
	t.attempt.Context = ctx
	return t
}

// Cost returns what [WithCost] stated, or 1.
func (t *Turn) Cost() float64 {
	if !t.claim.hasCost {
		return 1
	}
	return t.claim.cost
}

// Priority returns what [WithPriority] stated, or 0.
func (t *Turn) Priority() int { return t.claim.priority }

// Deadline returns the deadline of the call's context, if it has one.
func (t *Turn) Deadline() (deadline time.Time, ok bool) { return t.deadline, !t.deadline.IsZero() }

// Patience returns the sum of the whole windows in the call's schedule, which is the longest that it
// could wait with no gate. It is 15.5 s under the zero Policy, and [NoLimit] if the attempts have no limit.
func (t *Turn) Patience() time.Duration { return t.policy.patience() }

// LimitWait shortens the schedule's wait before this retry to at most limit, which must be above zero.
// It never shortens a hint. Call it in Reserve, if your gate may have to end the call at that time.
func (t *Turn) LimitWait(limit time.Duration) {
	if limit > 0 {
		t.waitLimit = min(t.waitLimit, limit)
	}
}

// Policy returns the call's policy, as it was written.
func (t *Turn) Policy() Policy { return t.policy }

// Queue says that the call is in the gate's queue, and will probably wait for expected. Pass zero if you
// cannot tell. Call Queue in Admit, each time that you return a delay.
//
// The call then asks again after that delay exactly, or as soon as [Turn.Wake] is called. It gives up if
// the wait would pass its deadline, or a limit that its policy sets. A MaxHint that is not set does not
// apply. If the call gives up in the queue, Record is called, and the call's error matches why. That may
// be nil, and its text follows the word "while".
func (t *Turn) Queue(expected time.Duration, why error) {
	t.queued, t.expected, t.why = true, max(expected, 0), why
}

// Wake makes a call that waits in a queue ask again now. It never blocks.
func (t *Turn) Wake() {
	select {
	case t.woken() <- struct{}{}:
		if t.onWake != nil && t.asleep.Load() {
			t.onWake()
		}
	default:
	}
}

// woken is made on first use, so that a call which never waits does not pay for it.
func (t *Turn) woken() chan struct{} {
	t.makeBell.Do(func() { t.bell = make(chan struct{}, 1) })
	return t.bell
}

// TakeThrottle says that the gate slows the callers down if this attempt is [Throttled]. The retry then
// costs no budget, and the attempt does not count unless the policy sets [Policy.Attempts]. So a gate
// that takes throttles must also end a call that has no hope, by a refusal or by not taking the next one.
//
// Call it in Admit, when you grant. Every gate then hears such an attempt as [Abandoned] and [Outcome.Paced].
func (t *Turn) TakeThrottle() { t.tookThrottle = true }

// TakeBusy is like [Turn.TakeThrottle], for an attempt that is marked by [Busy].
func (t *Turn) TakeBusy() { t.tookBusy = true }

// Value returns what [Turn.SetValue] has stored under key, or nil.
func (t *Turn) Value(key any) any {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, v := range t.values {
		if v.key == key {
			return v.value
		}
	}
	return nil
}

// SetValue keeps a gate's own notes on this call until the call ends. The key is usually the gate's pointer.
func (t *Turn) SetValue(key, value any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.values {
		if t.values[i].key == key {
			t.values[i].value = value
			return
		}
	}
	t.values = append(t.values, turnValue{key, value})
}

// OnClose arranges for f to run once, when the answer of an [Outcome.Open] attempt has ended. It gets the
// error that cut the answer short, or nil. If the answer has already ended, f runs before OnClose returns.
func (t *Turn) OnClose(f func(error)) { t.attempt.onClose(f) }

// A claim is what a caller has stated about its calls.
type claim struct {
	priority int
	cost     float64
	hasCost  bool
}

type claimKey struct{}

func claimIn(ctx context.Context) claim {
	c, _ := ctx.Value(claimKey{}).(claim)
	return c
}

// WithPriority returns a context whose calls go before calls of a lower priority, wherever a gate makes
// calls wait. The default is 0.
func WithPriority(ctx context.Context, priority int) context.Context {
	c := claimIn(ctx)
	c.priority = priority
	return context.WithValue(ctx, claimKey{}, c)
}

// WithCost returns a context whose attempts each count as cost against a pacer's Max, and against quotas
// of tokens. The default is 1. A cost that is negative, infinite or not a number counts as the default.
func WithCost(ctx context.Context, cost float64) context.Context {
	c := claimIn(ctx)
	c.cost, c.hasCost = cost, finiteFrom(0, cost)
	return context.WithValue(ctx, claimKey{}, c)
}
