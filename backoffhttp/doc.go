// Package backoffhttp retries HTTP requests that are safe to repeat.
//
//	client := &http.Client{Transport: &backoffhttp.Transport{}}
//
// # What is retried
//
// A request is idempotent if its method is GET, HEAD, OPTIONS, TRACE, PUT, DELETE or QUERY, if it has
// an Idempotency-Key or X-Idempotency-Key header, or if its context comes from [WithIdempotent]. It is
// retried after 408, 500, 502, 503 and 504, and after any error that [Retryable] accepts. With a key,
// it is retried after 409 too.
//
// Every request is retried when the server cannot have acted on it: if it was never sent, or was
// refused by HTTP/2, or was answered 425, 429 or a 403 that reports a rate limit. On a status of 400 or
// more, X-Should-Retry or Stripe-Should-Retry overrides all of this, and [Transport.Classify] has the
// last word. The wait follows the server's [Hint], within the policy's limits.
//
// # What comes back
//
// If the last attempt got a response, that is the result, with its body whole and a nil error, whatever
// ended the retries. The exception is a context that ends during a wait, which is an error.
//
// # Bodies
//
// A request's body streams from the start. It is sent again from [http.Request.GetBody], or from its
// first offset if it is a regular [os.File] that has not changed, or else from a record of its first
// MiB. Once more than that has been read, the request is not repeated.
//
// A GET whose body breaks off is resumed with Range and If-Range, provided that it has a strong
// validator and was not decompressed on the way. If the server cannot send exactly the rest, Read
// returns an error.
package backoffhttp
