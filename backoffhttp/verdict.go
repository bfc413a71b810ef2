package backoffhttp

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/backoff/backoff"
)

func isIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete, "QUERY":
		return true
	}
	return hasIdempotencyKey(req) || req.Context().Value(idempotentKey{}) != nil
}

// followsUnsafe reports whether req fetches the result of a request that is not safe to repeat, so that an
// outer loop must not start again. A 307 or 308 passes a request on without acting on it.
func followsUnsafe(req *http.Request) bool {
	for resp := req.Response; resp != nil && resp.Request != nil; resp = resp.Request.Response {
		passedOn := resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
		if !passedOn && !isIdempotent(resp.Request) {
			return true
		}
	}
	return false
}

// hasIdempotencyKey takes a blank key for an accident. One with no values is net/http's way to mark a
// request without sending anything.
func hasIdempotencyKey(req *http.Request) bool {
	for name, values := range req.Header {
		isKey := strings.EqualFold(name, "Idempotency-Key") || strings.EqualFold(name, "X-Idempotency-Key")
		if isKey && (len(values) == 0 || strings.TrimSpace(values[0]) != "") {
			return true
		}
	}
	return false
}

// statusVerdict returns nil for a response that is an answer, and otherwise an error with its hint.
// Unsafe reports that the error is permanent only because the server may have acted on the request.
func statusVerdict(req *http.Request, resp *http.Response, idempotent bool) (unsafe bool, verdict error) {
	if resp.StatusCode < http.StatusBadRequest {
		return false, nil
	}
	var transient, unprocessed bool
	switch resp.StatusCode {
	case http.StatusForbidden:
		unprocessed = rateLimited(resp)
	case http.StatusConflict:
		transient = hasIdempotencyKey(req)
	default:
		transient, unprocessed = isTransient(resp.StatusCode), isTurnedAway(resp.StatusCode)
	}
	advice := strings.ToLower(cmp.Or(field(resp, "X-Should-Retry"), field(resp, "Stripe-Should-Retry")))
	if !transient && !unprocessed && advice != "true" {
		return false, nil
	}

	verdict = withHint(&StatusError{cmp.Or(req.Method, http.MethodGet), req.URL.Host, resp.StatusCode}, resp)
	switch {
	case advice == "false":
		return false, backoff.Permanent(verdict)
	case advice == "true", unprocessed, idempotent:
		return false, verdict
	}
	return true, backoff.Permanent(verdict)
}

func isTransient(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// isTurnedAway reports whether status says that the server did not act on the request, but may later.
func isTurnedAway(status int) bool {
	return status == http.StatusTooEarly || status == http.StatusTooManyRequests
}

// rateLimited tells GitHub's "slow down" from "forbidden", even when the time to wait is unusable.
func rateLimited(resp *http.Response) bool {
	_, hinted := Hint(resp)
	return hinted || field(resp, "Retry-After") != "" || quotaSpent(resp)
}

func withHint(err error, resp *http.Response) error {
	if hint, ok := Hint(resp); ok {
		return backoff.RetryAfter(hint, err)
	}
	return err
}
