// Package gate has state that callers share, so that their retries together cannot keep a server down.
//
//	var policy = backoff.Policy{Attempts: 4, Gate: &gate.Budget{}}
//
// A [Budget] bounds the number of retries, a [Jam] makes everyone obey a hint that one caller got, and
// a [Breaker] stops calls to a server that is failing. [All] combines them. Use one gate for each
// server or service, shared by everything that calls it.
//
// Every gate has a working zero value, is safe for concurrent use and starts no goroutine. Set its
// fields before its first use, and do not copy it afterwards. A field that is negative counts as zero.
package gate
