package backoffhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
	"github.com/backoff/backoff/gate"
	"github.com/backoff/backoff/internal/testserver"
)

// answering is a server in memory that takes 10 ms.
func answering(answer func(*http.Request, http.Header) (status int)) http.RoundTripper {
	var mu sync.Mutex
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		defer time.Sleep(10 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		header := http.Header{}
		return &http.Response{StatusCode: answer(req, header), Header: header, Body: http.NoBody, Request: req}, nil
	})
}

// statusOf returns zero for an error.
func statusOf(ctx context.Context, transport http.RoundTripper, url string, header ...string) int {
	resp, err := transport.RoundTrip(newRequest(ctx, "GET", url, nil, header...))
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

func atOnce(n int, f func(i int)) {
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { f(i) })
	}
	calls.Wait()
}

func TestZeroTransportStartsNoStorm(t *testing.T) {
	for _, test := range []struct {
		hostGate    func(string) backoff.Gate
		least, most int
	}{{nil, 1000, 1200}, {noGate, 6000, 6000}} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			base := answering(func(*http.Request, http.Header) int { requests++; return 503 })
			transport := &backoffhttp.Transport{Base: base, HostGate: test.hostGate}
			ctx := backoffhttp.WithPolicy(t.Context(), backoff.Policy{})
			atOnce(1000, func(i int) { equal(t, "status", statusOf(ctx, transport, "http://a.test/"+strconv.Itoa(i)), 503) })
			if requests < test.least || requests > test.most {
				t.Errorf("%d requests, want %d to %d", requests, test.least, test.most)
			}
		})
	}
}

func TestALimitHoldsOnlyItsScope(t *testing.T) {
	const limited = "https://a.test/v1/search/7"
	signed := func(key string, signature int) []string {
		return []string{"Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/s3, Signature=%d", key, signature)}
	}
	tenant := func(req *http.Request) string { return req.Header.Get("Tenant") }
	for name, test := range map[string]struct {
		scope  func(*http.Request) string
		url    string
		header []string
		held   bool
	}{
		"another id and signature": {nil, "https://A.test:443/v1/search/8", signed("a", 99), true},
		"another credential":       {nil, limited, signed("b", 0), false},
		"another key in a header":  {nil, limited, append(signed("a", 0), "X-Api-Key", "b"), false},
		"another key in the query": {nil, limited + "?api_key=b", signed("a", 0), false},
		"another page":             {nil, limited + "?page_token=b", append(signed("a", 0), "Idempotency-Key", "b"), true},
		"another route":            {nil, "https://a.test/v1/items/7", signed("a", 0), false},
		"a route below it":         {nil, limited + "/status", signed("a", 0), false},
		"another host":             {nil, "https://b.test/v1/search/7", signed("a", 0), false},
		"the user's scope":         {tenant, "https://a.test/v1/items/7", signed("b", 0), true},
		"another of the user's":    {tenant, limited, append(signed("a", 0), "Tenant", "b"), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			refusing := true
			transport := &backoffhttp.Transport{Scope: test.scope, Base: answering(func(_ *http.Request, h http.Header) int {
				if !refusing {
					return 200
				}
				h.Set("Retry-After", "3600")
				return 429
			})}
			atOnce(20, func(i int) { equal(t, "status", statusOf(t.Context(), transport, limited, signed("a", i)...), 429) })
			refusing = false
			for range 10 {
				equal(t, name+" is held", statusOf(t.Context(), transport, test.url, test.header...) == 0, test.held)
			}
		})
	}
}

func TestTheServersNameForALimitJoinsAndSplitsScopes(t *testing.T) {
	for header, test := range map[string]struct {
		urls     []string
		quotaOf  func(path string) string
		duration time.Duration
	}{
		"X-RateLimit-Resource": {[]string{"/repos/a", "/users/a"}, func(string) string { return "" }, 90 * time.Second},
		"X-RateLimit-Bucket":   {[]string{"/channels/1", "/channels/2"}, func(path string) string { return path }, 40 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, used, refused := time.Now(), map[string]int{}, 0
			transport := &backoffhttp.Transport{Base: answering(func(req *http.Request, h http.Header) int {
				window := time.Now().Truncate(10 * time.Second)
				quota := test.quotaOf(req.URL.Path) + window.String()
				used[quota]++
				h.Set(header, "core")
				h.Set("X-RateLimit-Limit", "20")
				h.Set("X-RateLimit-Remaining", strconv.Itoa(max(20-used[quota], 0)))
				h.Set("X-RateLimit-Reset", strconv.FormatInt(window.Unix()+10, 10))
				if used[quota] > 20 {
					refused++
					return 429
				}
				return 200
			})}
			atOnce(10, func(worker int) {
				for range 20 {
					equal(t, "status", statusOf(t.Context(), transport, "https://a.test"+test.urls[worker%2]), 200)
				}
			})
			if took := time.Since(began); refused > 2 || took > test.duration+time.Second {
				t.Errorf("%s: %d refusals in %v", header, refused, took)
			}
		})
	}
}

func TestWithPolicyKeepsTheTransportsGate(t *testing.T) {
	for own, want := range map[backoff.Gate]time.Duration{nil: 4 * time.Second, gate.All(): 0} {
		synctest.Test(t, func(t *testing.T) {
			transport := &backoffhttp.Transport{Base: answering(func(*http.Request, http.Header) int { return 200 })}
			transport.Policy.Gate = &gate.Pacer{Max: 1}
			ctx, began := backoffhttp.WithPolicy(t.Context(), backoff.Policy{Attempts: 2, Gate: own}), time.Now()
			atOnce(5, func(int) { statusOf(ctx, transport, "http://a.test") })
			equal(t, "time", time.Since(began).Truncate(time.Second), want)
		})
	}
}

func TestAnAttemptHoldsItsPlaceUntilItsBodyEnds(t *testing.T) {
	for name, end := range map[string]func(io.ReadCloser, context.CancelFunc){
		"closed":    func(body io.ReadCloser, _ context.CancelFunc) { body.Close() },
		"read":      func(body io.ReadCloser, _ context.CancelFunc) { _, _ = io.ReadAll(body) },
		"cancelled": func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() },
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := &backoffhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("ok"))}, nil
			})}
			transport.Policy.Gate = &gate.Concurrency{Max: 1}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			resp, err := transport.RoundTrip(newRequest(ctx, "GET", "http://a.test", nil))
			must(t, err)
			defer resp.Body.Close()
			began := time.Now()
			time.AfterFunc(time.Minute, func() { end(resp.Body, cancel) })
			statusOf(t.Context(), transport, "http://a.test")
			equal(t, name+": the next request's wait", time.Since(began), time.Minute)
		})
	}
}

func TestMemoryFollowsTheScopesInUse(t *testing.T) {
	transport := &backoffhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		quota := http.Header{"X-Ratelimit-Limit": {"5000"}, "X-Ratelimit-Remaining": {"4999"}, "X-Ratelimit-Reset": {"3600"}}
		return &http.Response{StatusCode: http.StatusOK, Header: quota, Body: http.NoBody}, nil
	})}
	before := liveHeap()
	for i := range setting("BACKOFF_TEST_SCOPES", 20_000) {
		word := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
		statusOf(t.Context(), transport, "https://a.test/"+word+"/"+word, "Authorization", "Bearer "+word)
	}
	if kept := liveHeap() - before; kept > 4<<20 {
		t.Errorf("%d bytes are kept", kept)
	}
	runtime.KeepAlive(transport)
}

func TestNginxsDefaultLimit(t *testing.T) {
	t.Parallel()
	nginx := testserver.Nginx(t, `
		limit_req_zone $server_port zone=api:1m rate=50r/s;
		server { listen {{addr}}; location / { limit_req zone=api; limit_req_log_level info; empty_gif; } }`, testserver.Options{})
	var transport backoffhttp.Transport
	var lost atomic.Int32
	atOnce(200, func(int) {
		if statusOf(t.Context(), &transport, "http://"+nginx.Addr) != http.StatusOK {
			lost.Add(1)
		}
	})
	equal(t, "lost calls", lost.Load(), 0)
}

func TestASpentQuotaHoldsNoOtherRouteOrModel(t *testing.T) {
	type call struct{ path, body string }
	for name, test := range map[string]struct {
		spent, other call
		suffix       string
	}{
		"a route with another size": {call{"/2/users/1/followers", ""}, call{"/2/users/1/tweets", ""}, ""},
		"a method with a dot":       {call{"/api/chat.post", ""}, call{"/api/users.list", ""}, ""},
		"a model":                   {call{"/v1/chat", `{"messages":[],"model":"a"}`}, call{"/v1/chat", `{"model":"b"}`}, "-Tokens"},
		"a model with no tokens":    {call{"/v1/images", `{"model":"a"}`}, call{"/v1/images", `{"model":"b"}`}, "-Requests"},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := &backoffhttp.Transport{Base: answering(func(req *http.Request, h http.Header) int {
				body, _ := io.ReadAll(req.Body)
				status, limit, remaining := 200, "1500", "1400"
				if (call{req.URL.Path, strings.TrimSpace(string(body))}) == test.spent {
					status, limit, remaining = 429, "15", "0"
					h.Set("Retry-After", "900")
				}
				h.Set("X-RateLimit-Limit"+test.suffix, limit)
				h.Set("X-RateLimit-Remaining"+test.suffix, remaining)
				h.Set("X-RateLimit-Reset"+test.suffix, "900")
				return status
			})}
			isSent := func(c call) bool {
				req := newRequest(t.Context(), "POST", "https://a.test"+c.path, strings.NewReader(c.body+" "), "Content-Type", "application/json")
				resp, err := transport.RoundTrip(req)
				return err == nil && resp.Body.Close() == nil
			}
			isSent(test.spent)
			for range 10 {
				equal(t, name+" is sent", isSent(test.other), true)
				equal(t, name+": the spent one is sent", isSent(test.spent), false)
			}
		})
	}
}

func TestABucketWhoseAnswersAreDatedLaterThanTheirQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		used, updated, served, refused := 0.0, time.Now(), 0, 0
		server := roundTripFunc(func(*http.Request) (*http.Response, error) {
			resp := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{}, Body: http.NoBody}
			mu.Lock()
			used, updated = max(used-time.Since(updated).Seconds(), 0), time.Now()
			if used+1 <= 60 {
				resp.StatusCode, used, served = 200, used+1, served+1
			} else {
				refused++
			}
			takes := time.Duration(1+served*7%10) * time.Second
			full := updated.Add(time.Duration(used * float64(time.Second)))
			resp.Header.Set("Anthropic-RateLimit-Requests-Limit", "60")
			resp.Header.Set("Anthropic-RateLimit-Requests-Remaining", strconv.Itoa(int(60-used)))
			resp.Header.Set("Anthropic-RateLimit-Requests-Reset", full.UTC().Format(time.RFC3339))
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			if resp.StatusCode == http.StatusOK {
				time.Sleep(takes)
			}
			resp.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
			return resp, nil
		})
		processes, began := make([]backoffhttp.Transport, 5), time.Now()
		for i := range processes {
			processes[i].Base = server
		}
		atOnce(25, func(worker int) {
			for time.Since(began) < 10*time.Minute {
				equal(t, "status", statusOf(t.Context(), &processes[worker%5], "https://a.test/v1/messages"), 200)
			}
		})
		if served < 630 || refused > 13 {
			t.Errorf("%d of 660 calls were served, and %d attempts refused", served, refused)
		}
	})
}
