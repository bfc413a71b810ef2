package backoffgrpc_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffgrpc"
)

// idleConn returns a connection that only names a target. It never dials.
func idleConn(t *testing.T, target string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// spendLimit makes an interceptor meet a limit, which holds the metadata key=spent for an hour.
// It returns a function that reports whether a call is sent at once.
func spendLimit(t *testing.T, key string) (passes func(method, value string) bool) {
	intercept, conn := backoffgrpc.UnaryClientInterceptor(backoff.Policy{}), idleConn(t, "limited")
	call := func(method, value string, answer error) error {
		ctx := metadata.AppendToOutgoingContext(t.Context(), key, value)
		return intercept(ctx, method, nil, nil, conn, answering(answer))
	}
	for range 20 {
		_ = call("/s/Get", "spent", withRetryInfo(codes.ResourceExhausted, time.Hour))
	}
	return func(method, value string) bool {
		began := time.Now()
		return call(method, value, nil) == nil && time.Since(began) == 0
	}
}

func TestEachCredentialHasItsOwnLimit(t *testing.T) {
	for key, isCredential := range map[string]bool{
		"authorization": true, "x-api-key": true, "x-goog-api-key": true, "x-request-id": false,
	} {
		bubble(t, key, func(t *testing.T) {
			passes := spendLimit(t, key)
			if passes("/s/Get", "spent") {
				t.Error("the limit does not hold its own calls")
			}
			if got := passes("/s/Get", "other"); got != isCredential {
				t.Errorf("another value passes: got %v, want %v", got, isCredential)
			}
		})
	}
}

func TestLimitInUseIsKeptAmongManyScopes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passes := spendLimit(t, "authorization")
		for i := range 20_000 {
			passes(strconv.Itoa(i), "other")
			if i%1000 == 0 && passes("/s/Get", "spent") {
				t.Fatalf("the limit was forgotten after %d other scopes", i)
			}
		}
	})
}

func TestEachTargetHasItsOwnBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		intercept := backoffgrpc.UnaryClientInterceptor(backoff.Policy{Attempts: 2, Growth: backoff.Steps{0}})
		dead, other := idleConn(t, "dead"), idleConn(t, "other")
		// retries makes calls that fail together, and counts their retries.
		retries := func(conn *grpc.ClientConn, method string, calls int) int {
			var attempts atomic.Int64
			fail := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
				attempts.Add(1)
				time.Sleep(time.Millisecond)
				return errUnavailable
			}
			var group sync.WaitGroup
			for range calls {
				group.Go(func() { _ = intercept(t.Context(), method, nil, nil, conn, fail, backoffgrpc.Idempotent()) })
			}
			group.Wait()
			return int(attempts.Load()) - calls
		}
		retries(dead, "/s/Get", 100)
		if same, elsewhere := retries(dead, "/s/List", 10), retries(other, "/s/Get", 10); same > 1 || elsewhere != 10 {
			t.Errorf("10 calls made %d retries at the dead target and %d at another, want at most 1, and 10",
				same, elsewhere)
		}
	})
}
