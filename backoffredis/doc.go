// Package backoffredis has gates that a fleet of processes shares through Redis.
//
//	policy := backoff.Policy{Attempts: 4, Gate: &backoffredis.Budget{Client: rdb, Key: "payments"}}
//
// A [Budget] and a [Jam] mean what they do in package [github.com/backoff/backoff/gate], across
// every process that uses the same key. Redis, Valkey, Sentinel and Cluster all serve.
//
// # Waiting for Redis
//
// A call that succeeds at its first attempt never waits for Redis. A retry may, for at most the gate's
// Timeout. All else is sent and read in the background, so a short-lived process calls [Jam.Sync]
// before its first call, and each gate's Sync before it exits.
//
// # When Redis fails
//
// Trouble with Redis never fails a call. The gate tells its Observe function, goes on as a gate of this
// process alone, and shares again by itself once Redis answers in time.
//
// # Lifetime
//
// Make one gate for each key and keep it. Set its fields before its first use, and do not copy it
// afterwards. A field that is negative counts as zero. A gate is safe for concurrent use and needs no
// closing: it runs goroutines only during an exchange with Redis, and stops those when it is left idle.
// These gates keep real time, so the now that their methods take is [time.Now].
package backoffredis
