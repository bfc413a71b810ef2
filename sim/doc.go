// Package sim shows what a retry policy does before it is shipped. It drives the real [backoff.Call]
// and the real gates on a virtual clock, so minutes of a fleet's life take a fraction of a second.
//
// # Models
//
// [Outage] is a fleet of clients whose server stalls, [Contention] is clients racing to write one
// row, and [Ethernet] is stations sharing a wire. Start from [NewOutage], [NewContention] or
// [NewEthernet], change the fields that differ for you, and call Run. A zero in a field is a zero,
// not a default.
//
// # One call
//
// [Plan] lists a policy's waits, how long it keeps trying, and its chance of outlasting an outage.
// [Tune] searches for the policy that outlasts one with the fewest attempts.
//
// # Runs
//
// The same value and the same seed give the same result. A run uses only the calling goroutine and
// changes nothing in its receiver, so any number can run at once. It returns the context's error
// soon after the context ends; the context's deadline is real time, which simulated calls never see.
//
// A policy's RetryIf, Observe, Rand and Gate belong to the real world, and are left out: every
// simulated failure is worth a retry, nothing is logged, and the seed makes the draws. For gates, see
// [Outage.NewGate].
//
// A run of a model may cost a billion steps, where a step is an attempt or the wait before one. More is refused
// with [ErrTooLarge]: at once where the model's Cost method foresees it, and otherwise as soon as it shows.
package sim
