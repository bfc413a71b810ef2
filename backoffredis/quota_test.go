//go:build unix

package backoffredis_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
	"github.com/backoff/backoff/backoffredis"
)

// A bucket is a server's rate limit.
type bucket struct {
	perSecond, burst float64

	mu      sync.Mutex
	level   float64
	updated time.Time
	served  []time.Time
	refused int
}

func (b *bucket) attempt(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.level, b.updated = max(b.level-now.Sub(b.updated).Seconds()*b.perSecond, 0), now
	if b.level+1 > b.burst {
		b.refused++
		return backoff.Throttled(errDown)
	}
	b.level, b.served = b.level+1, append(b.served, now)
	return nil
}

// crawl is one process of a fleet. It calls a server with 4 to 40 workers until the server says that all is done,
// and returns its successes. The order is the quota and the server's address.
func crawl(rdb *redis.Client, order string) int64 {
	quota, url, _ := strings.Cut(order, " ")
	perSecond, err := strconv.ParseFloat(quota, 64)
	check(err)
	pacer := &backoffredis.Pacer{Client: rdb, Key: "k", Max: perSecond, Timeout: ample}
	client := &http.Client{Transport: &backoffhttp.Transport{Policy: backoff.Policy{Gate: pacer}}}
	var successes atomic.Int64
	var workers sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for range 4 + rand.IntN(37) {
		workers.Go(func() {
			for ctx.Err() == nil {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
				resp, err := client.Do(req)
				if errors.Is(err, context.Canceled) {
					return
				}
				check(err)
				resp.Body.Close()
				if resp.StatusCode == http.StatusGone {
					stop()
				} else {
					successes.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return successes.Load()
}

// crawlTogether has ten processes make about calls calls, and returns the successes of each.
func crawlTogether(t testing.TB, limit *bucket, calls int) []int {
	var requests atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > int64(calls) {
			w.WriteHeader(http.StatusGone)
		} else if limit.attempt(r.Context()) != nil {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer api.Close()
	f := startFleet(t, startServer(t), 10)
	defer f.exit(t)
	f.tell(t, "admit") // Every process has now started.
	return f.ask(t, fmt.Sprint("crawl ", limit.perSecond, " ", api.URL))
}

func TestTenProcessesTakeTurnsWithinOneQuota(t *testing.T) {
	t.Parallel()
	limit := &bucket{perSecond: 50, burst: 25} // The burst allows for a machine that stalls.
	shares := crawlTogether(t, limit, 300)
	if limit.refused > 0 || slices.Min(shares) < 24 || slices.Max(shares) > 36 {
		t.Errorf("%d refusals and the shares %v, want none and about 30 each", limit.refused, shares)
	}
}

// BenchmarkQuota runs ten processes against a loopback HTTP server whose limit is a bucket of 0.1 s.
// An op is a second's quota, so run it with -benchtime 30x.
func BenchmarkQuota(b *testing.B) {
	for _, perSecond := range []float64{100, 1000} {
		b.Run(fmt.Sprint(perSecond), func(b *testing.B) {
			limit := &bucket{perSecond: perSecond, burst: perSecond / 10}
			shares := crawlTogether(b, limit, b.N*int(perSecond))
			took := limit.served[len(limit.served)-1].Sub(limit.served[0])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*float64(len(limit.served)-1)/took.Seconds()/perSecond, "%used")
			b.ReportMetric(float64(limit.refused), "refusals")
			b.ReportMetric(float64(slices.Min(shares)), "least-share")
			b.ReportMetric(float64(slices.Max(shares)), "most-share")
		})
	}
}
