package backoffhttp_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
	"github.com/backoff/backoff/internal/limiter"
)

func spendQuota(h http.Header) {
	h.Set("X-RateLimit-Limit", "60")
	h.Set("X-RateLimit-Remaining", "0")
	h.Set("X-RateLimit-Reset", "3600")
	h.Set("X-RateLimit-Resource", "core")
}

func TestABurstOnANewRouteDoesNotWaitBehindALimitedOne(t *testing.T) {
	type route struct{ path, target string }
	for limited, other := range map[route]route{
		{"/users/search", ""}:              {"/users/profile", ""},
		{"/", "DynamoDB_20120810.PutItem"}: {"/", "DynamoDB_20120810.GetItem"},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport := &backoffhttp.Transport{Base: answering(func(req *http.Request, h http.Header) int {
				if (route{req.URL.Path, req.Header.Get("X-Amz-Target")}) != limited {
					return 200
				}
				h.Set("Retry-After", "3600")
				return 429
			})}
			burst := func(r route, want int) {
				atOnce(20, func(int) {
					got := statusOf(t.Context(), transport, "https://a.test"+r.path, "X-Amz-Target", r.target)
					equal(t, fmt.Sprint("status of ", r), got, want)
				})
			}
			burst(limited, 429)
			burst(other, 200)
			burst(limited, 0)
		})
	}
}

func TestGitHubsQuotaCanBeReadWhileItIsSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &backoffhttp.Transport{Base: answering(func(req *http.Request, h http.Header) int {
			spendQuota(h)
			if req.URL.Path == "/rate_limit" {
				return 200
			}
			return 403
		})}
		equal(t, "the quota", statusOf(t.Context(), transport, "https://a.test/rate_limit"), 200)
		equal(t, "the first call", statusOf(t.Context(), transport, "https://a.test/repos/a"), 403)
		atOnce(5, func(int) {
			equal(t, "the quota", statusOf(t.Context(), transport, "https://a.test/rate_limit"), 200)
			equal(t, "a later call", statusOf(t.Context(), transport, "https://a.test/repos/a"), 0)
		})
	})
}

func TestTheQuotaOfAFinalRefusalSlowsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := 429
		transport := &backoffhttp.Transport{
			Classify: func(_ *http.Response, verdict error) error { return backoff.Permanent(verdict) },
			Base: answering(func(_ *http.Request, h http.Header) int {
				if status == 429 {
					spendQuota(h)
				}
				return status
			}),
		}
		equal(t, "status", statusOf(t.Context(), transport, "https://a.test/items"), 429)
		status = 200
		began := time.Now()
		atOnce(20, func(int) { equal(t, "status", statusOf(t.Context(), transport, "https://a.test/items"), 200) })
		equal(t, "the time", time.Since(began), 10*time.Millisecond)
	})
}

// successesIn runs workers for two minutes, and counts the successes of the second minute.
func successesIn(t *testing.T, transport http.RoundTripper, workers int, url func(worker int) string) []atomic.Int64 {
	began, successes := time.Now(), make([]atomic.Int64, workers)
	atOnce(workers, func(worker int) {
		for time.Since(began) < 2*time.Minute {
			status := statusOf(t.Context(), transport, url(worker))
			if at := time.Since(began); status == 200 && time.Minute < at && at < 2*time.Minute {
				successes[worker].Add(1)
			}
		}
	})
	return successes
}

func sum(counts []atomic.Int64) (total int64) {
	for i := range counts {
		total += counts[i].Load()
	}
	return total
}

// limitReq answers as nginx does when it has a bucket for each path.
func limitReq(bucketOf func(path string) *limiter.Bucket) http.RoundTripper {
	began := time.Now()
	return answering(func(req *http.Request, _ http.Header) int {
		if ok, _ := bucketOf(req.URL.Path).Take(time.Since(began)); !ok {
			return 503
		}
		return 200
	})
}

func TestStrayRefusalsDoNotTieARouteToItsLimitedSibling(t *testing.T) {
	for name, isStray := range map[string]func(n int) bool{
		"the first answer": func(n int) bool { return n == 1 },
		"one in 500":       func(n int) bool { return n%500 == 0 },
		"a blip":           func(n int) bool { return 100 < n && n < 105 },
	} {
		synctest.Test(t, func(t *testing.T) {
			search, began, reads := &limiter.Bucket{Rate: 5, Burst: 5}, time.Now(), 0
			transport := &backoffhttp.Transport{Base: answering(func(req *http.Request, _ http.Header) int {
				var ok bool
				if req.URL.Path == "/users/search" {
					ok, _ = search.Take(time.Since(began))
				} else {
					reads++
					ok = !isStray(reads)
				}
				if !ok {
					return 503
				}
				return 200
			})}
			successes := successesIn(t, transport, 5, func(worker int) string {
				return "https://a.test/users/" + []string{"17", "search"}[min(worker, 1)]
			})
			if got := successes[0].Load(); got < 4800 {
				t.Errorf("%s: %d of 6,000 reads succeeded", name, got)
			}
		})
	}
}

func TestRoutesThatShareALimitShareAPacer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := &limiter.Bucket{Rate: 20, Burst: 1}
		transport := &backoffhttp.Transport{Base: limitReq(func(string) *limiter.Bucket { return site })}
		successes := successesIn(t, transport, 18, func(worker int) string {
			return "https://a.test/users/" + []string{"17", "search", "me"}[worker%3]
		})
		if got := sum(successes); got < 700 { // With a pacer each, they would get a third.
			t.Errorf("%d of 1,200 calls succeeded", got)
		}
	})
}

func TestLimitsForTwoLocationsStayApart(t *testing.T) {
	const runs = 8
	var items, exports int64
	for range runs {
		synctest.Test(t, func(t *testing.T) {
			buckets := map[string]*limiter.Bucket{"/items": {Rate: 50, Burst: 20}, "/export": {Rate: 2, Burst: 2}}
			base := limitReq(func(path string) *limiter.Bucket { return buckets[path] })
			successes := successesIn(t, &backoffhttp.Transport{Base: base}, 32, func(worker int) string {
				return "https://a.test" + []string{"/items", "/export"}[worker/16]
			})
			items, exports = items+sum(successes[:16]), exports+sum(successes[16:])
		})
	}
	if items/runs < 2400 || exports/runs < 96 {
		t.Errorf("%d of 3,000 and %d of 120 calls succeeded", items/runs, exports/runs)
	}
}
