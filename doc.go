// Package backoff retries what fails, with exponential backoff and jitter.
//
//	var policy = backoff.Policy{Attempts: 4, Base: 100 * time.Millisecond}
//
//	err := policy.Do(ctx, func(ctx context.Context) error { return ping(ctx) })
//
// A [Policy] is a plain value. Its zero value works, any number of goroutines can share one, and it
// can be written as text for flags and config files (see [Parse]).
//
// # Ways in
//
// [Policy.Do] retries a function, [Value] one that has a result, and [Until] one whose result may not
// be ready. [Decorate] builds the retries into a function. For a loop of your own there is [Call], the
// state machine behind them all, and for a queue that counts failures itself, [Policy.Delay].
//
// # The schedule
//
// After the nth failure, the policy's [Growth] gives a window. The window is capped, the [Jitter]
// draws the wait from it, and the wait is rounded down to whole slots, if there are any. Because the
// cap comes before the draw, no wait exceeds it and callers stay spread out when they reach it.
// [Ethernet] and [Squares] are two classic schedules.
//
// # When a call stops
//
// Each attempt's outcome is judged in this order:
//
//  1. A success is returned, even if the context has ended meanwhile.
//  2. A [Permanent] error is returned as it is.
//  3. If the context has ended, the call gives up.
//  4. An error that [Policy.RetryIf] rejects is returned as it is.
//  5. The call gives up if no attempts are left, if a hint (see [RetryAfter]) is too long, if
//     [Policy.MaxElapsed] is used up, if the wait would pass the context's deadline, or if the
//     [Gate] refuses.
//
// Giving up is immediate, never after a wait that could lead nowhere. It returns an [*Error], in which
// [errors.Is] and [errors.As] find both the reason and the last error.
//
// # Many callers
//
// Backoff spreads retries out, but does not make them fewer, and enough of them keep a server down.
// A [Gate] is state that callers share to prevent that; package gate has the usual ones.
//
// # Testing
//
// The package starts no goroutines and uses only package time's clock and timers, so under
// [testing/synctest] an hour of waits takes no time. [Policy.Rand] makes the waits repeatable.
package backoff
