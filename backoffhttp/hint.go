package backoffhttp

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/backoff/backoff"
)

// Hint returns how long resp asks its client to wait, and whether it does. It takes the first of these
// that gives a time above zero:
//
//   - Retry-After-Ms, X-Ms-Retry-After-Ms or X-Amz-Retry-After, in milliseconds.
//   - Retry-After, in seconds or as a date.
//   - RateLimit: the longest t among the quotas with r=0.
//   - X-RateLimit-Reset, in Unix seconds, on a 403 or 429 with X-RateLimit-Remaining: 0.
//
// Numbers may have a fraction, and one too large for a Duration gives [backoff.NoLimit]. A moment is
// measured from the response's Date if it has one, so the two clocks need not agree. A nil resp has no hint.
func Hint(resp *http.Response) (time.Duration, bool) {
	if resp == nil {
		return 0, false
	}
	for _, read := range []func(*http.Response) time.Duration{retryAfterMs, retryAfter, rateLimit, rateLimitReset} {
		if wait := read(resp); wait > 0 {
			return wait, true
		}
	}
	return 0, false
}

func retryAfterMs(resp *http.Response) time.Duration {
	for _, name := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"} {
		if wait, _ := number(field(resp, name), "ms"); wait > 0 {
			return wait
		}
	}
	return 0
}

// retryAfter takes the longest, since a proxy may add its own to the server's.
func retryAfter(resp *http.Response) (longest time.Duration) {
	for _, value := range resp.Header.Values("Retry-After") {
		value = strings.TrimSpace(value)
		if wait, ok := number(value, "s"); ok {
			longest = max(longest, wait)
		} else if date, err := http.ParseTime(value); err == nil {
			longest = max(longest, date.Sub(serverTime(resp)))
		}
	}
	return longest
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// rateLimit reads a list like `"minute";r=0;t=50, "day";r=12;t=7200`.
func rateLimit(resp *http.Response) (longest time.Duration) {
	// A name may hold any of the separators.
	list := quoted.ReplaceAllString(strings.Join(resp.Header.Values("RateLimit"), ","), "name")
	if strings.Contains(list, `"`) {
		return 0
	}
	for quota := range strings.SplitSeq(list, ",") {
		var spent bool
		var reset time.Duration
		for _, parameter := range strings.Split(quota, ";")[1:] {
			switch key, value, _ := strings.Cut(strings.TrimSpace(parameter), "="); key {
			case "r":
				spent = value == "0"
			case "t":
				reset, _ = number(value, "s")
			}
		}
		if spent {
			longest = max(longest, reset)
		}
	}
	return longest
}

func rateLimitReset(resp *http.Response) time.Duration {
	refused := resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusTooManyRequests
	if !refused || !quotaSpent(resp) {
		return 0
	}
	sinceEpoch, _ := number(field(resp, "X-RateLimit-Reset"), "s")
	if sinceEpoch == 0 || sinceEpoch == backoff.NoLimit {
		return sinceEpoch
	}
	return time.Unix(0, 0).Add(sinceEpoch).Sub(serverTime(resp))
}

func quotaSpent(resp *http.Response) bool { return field(resp, "X-RateLimit-Remaining") == "0" }

func serverTime(resp *http.Response) time.Time {
	if date, err := http.ParseTime(field(resp, "Date")); err == nil {
		return date
	}
	return time.Now()
}

var decimal = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)$`)

// number reads an unsigned decimal as so many of a [time.ParseDuration] unit.
func number(text, unit string) (time.Duration, bool) {
	if !decimal.MatchString(text) {
		return 0, false
	}
	d, err := time.ParseDuration(text + unit)
	if err != nil { // only its size can be wrong
		return backoff.NoLimit, true
	}
	return d, true
}

func field(resp *http.Response, name string) string {
	return strings.TrimSpace(resp.Header.Get(name))
}
