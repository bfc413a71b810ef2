package backoff

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// Forever lifts the limit of [Policy.Attempts]. It also turns a [Gate]'s refusal into a wait.
	Forever = math.MaxInt

	// NoLimit lifts [Policy.Cap] or [Policy.MaxHint].
	NoLimit time.Duration = math.MaxInt64
)

const (
	defaultAttempts = 6
	defaultBase     = 500 * time.Millisecond
	defaultCap      = 30 * time.Second
	defaultCapBases = 16 // a long Base still gets room to grow
	defaultMaxHint  = 2 * time.Minute

	// spinFloor is the shortest wait that is safe to repeat without end.
	spinFloor = time.Millisecond
)

// A Policy says how often to try and how long to wait in between. It is a plain value that holds no
// state, so any number of goroutines can share one.
//
// The zero Policy makes 6 attempts, with waits drawn from zero up to 0.5, 1, 2, 4 and 8 seconds.
type Policy struct {
	// Attempts is the number of calls in all, the first included: 1 never retries.
	// Zero means 6, or no limit if MaxElapsed is set. See also [Forever].
	Attempts int

	// Base is the first window. Zero means 500 ms, or Cap if that is less.
	Base time.Duration

	// Cap bounds every wait of the schedule, jitter included; only a hint can ask for more.
	// Zero means the larger of 30 s and 16 × Base, and no cap for [Steps] or a Growth of your own.
	Cap time.Duration

	// Growth gives the window after the nth failure. Nil means Exponential(2).
	Growth Growth

	// Jitter draws the wait from the window. Zero means [FullJitter], and ±10% for [Steps] and [Constant].
	Jitter Jitter

	// Slot, if set, rounds the schedule's waits down to whole slots.
	Slot time.Duration

	// MaxElapsed, if set, is how long to keep trying, counted from the start of the call. It never
	// interrupts an attempt. The wait that would pass it is shortened, once, to end in the last
	// tenth of the time left.
	MaxElapsed time.Duration

	// AttemptTimeout, if set, gives each attempt a context with a deadline of its own. That context
	// ends when the function returns, so nothing that the function returns may depend on it.
	AttemptTimeout time.Duration

	// ResetAfter, if set, makes an attempt that ran at least this long count as the first failure of
	// a new schedule, with Attempts and MaxElapsed starting again. It suits reconnect loops.
	// An attempt that timed out resets nothing: one that reached AttemptTimeout, or whose error
	// matches [context.DeadlineExceeded]. A Gate hears of an attempt only when it ends, so put the
	// gate around the connecting and not around the connection's life.
	ResetAfter time.Duration

	// MaxHint is the longest hint (see [RetryAfter]) to wait for; a longer one ends the call at once.
	// Zero means MaxElapsed if that is set, otherwise no limit under Forever, otherwise 2 minutes.
	MaxHint time.Duration

	// RetryIf reports whether an error is worth a retry, attempt timeouts included. Nil retries every
	// error. It is not asked about a [Permanent] error, or once the context has ended.
	RetryIf func(error) bool

	// Gate, if set, is state shared with other callers that can delay or refuse attempts.
	Gate Gate

	// Observe, if set, is called before each retry's wait and once when the call ends, on the
	// calling goroutine. [Log] makes one.
	Observe func(context.Context, Event)

	// Rand makes waits repeatable. Nil means the global source of math/rand/v2. A source must be safe
	// for all who share the policy, which those of math/rand/v2 are not. A draw takes one number
	// from it, and a larger number never gives a shorter wait.
	Rand rand.Source
}

// The methods below give each field's value in force, which is where the defaults live.

func (p *Policy) attempts() int {
	switch {
	case p.Attempts != 0:
		return p.Attempts
	case p.MaxElapsed > 0:
		return Forever
	}
	return defaultAttempts
}

func (p *Policy) base() time.Duration {
	switch {
	case p.Base > 0:
		return p.Base
	case p.Cap > 0:
		return min(p.Cap, defaultBase)
	}
	return defaultBase
}

func (p *Policy) cap() time.Duration {
	if p.Cap > 0 {
		return p.Cap
	}
	return p.impliedCap()
}

func (p *Policy) impliedCap() time.Duration {
	if p.Growth != nil && (p.steps() != nil || p.hasOwnGrowth()) {
		return NoLimit
	}
	return max(defaultCap, times(p.base(), defaultCapBases))
}

func (p *Policy) growth() Growth {
	if p.Growth == nil || p.Jitter == Decorrelated {
		return doubling
	}
	return p.Growth
}

// steps returns the growth in force if that is Steps, and otherwise nil.
func (p *Policy) steps() Steps {
	steps, _ := p.growth().(Steps)
	return steps
}

func (p *Policy) hasOwnGrowth() bool {
	switch p.growth().(type) {
	case Exponential, Polynomial, fibonacci, Steps:
		return false
	}
	return true
}

// jitter is not for Decorrelated. It also gives the default for an invalid one, which only Delay meets.
func (p *Policy) jitter() Jitter {
	if p.Jitter&ranged != 0 {
		return p.Jitter
	}
	switch growth := p.Growth.(type) {
	case Steps:
		return tenPercent
	case Polynomial:
		if growth == Constant {
			return tenPercent
		}
	}
	return FullJitter
}

func (p *Policy) maxHint() time.Duration {
	switch {
	case p.MaxHint > 0:
		return p.MaxHint
	case p.MaxElapsed > 0:
		return p.MaxElapsed
	case p.Attempts == Forever:
		return NoLimit
	}
	return defaultMaxHint
}
