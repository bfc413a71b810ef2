package backoffgrpc_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

// A rateLimit is a server's token bucket.
type rateLimit struct {
	mu        sync.Mutex
	emptyAt   time.Time
	throttles atomic.Int64
}

// step answers 50 attempts a second, with bursts of 10, and lets throttle answer the others.
func (l *rateLimit) step(throttle step) step {
	const interval, burst = 20 * time.Millisecond, 10
	return func(ctx context.Context, send func()) error {
		time.Sleep(5 * time.Millisecond)
		l.mu.Lock()
		defer l.mu.Unlock()
		if full := time.Now().Add(-burst * interval); l.emptyAt.Before(full) {
			l.emptyAt = full
		}
		if time.Since(l.emptyAt) < interval {
			l.throttles.Add(1)
			return throttle(ctx, send)
		}
		l.emptyAt = l.emptyAt.Add(interval)
		return answer(ctx, send)
	}
}

func TestDefaultPacerFindsTheServersLimit(t *testing.T) {
	const workers, each = 20, 50
	for kind, throttle := range map[string]step{"no hint": fail(errExhausted), "pushback": fail(errExhausted, "20")} {
		for _, name := range []string{"unary", "stream"} {
			bubble(t, kind+"/"+name, func(t *testing.T) {
				var limit rateLimit
				began := time.Now()
				r := inMemory(t, backoff.Policy{}, []step{limit.step(throttle)})
				var group sync.WaitGroup
				for range workers {
					group.Go(func() {
						for range each {
							if err := writers[name](t.Context(), r); err != nil {
								t.Error(err)
								return
							}
						}
					})
				}
				group.Wait()
				// The limit allows the calls in 19.8 s.
				took, throttles := time.Since(began), limit.throttles.Load()
				goodput, refused := 19.8/took.Seconds(), float64(throttles)/float64(throttles+workers*each)
				t.Logf("goodput %.3f, refused %.3f", goodput, refused)
				if goodput < 0.93 || refused > 0.15 {
					t.Error("want a goodput of 93% or more, and at most 15% of the attempts refused")
				}
			})
		}
	}
}
