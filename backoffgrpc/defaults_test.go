package backoffgrpc_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffgrpc"
	"github.com/backoff/backoff/gate"
)

var ungated = backoff.Policy{Gate: gate.All()}

// A tally is what became of a load.
type tally struct {
	attempts, lost int
	meanTime       time.Duration
}

// load starts 50 calls a second for 20 s. The server takes 5 ms, and fails the attempts that fails picks.
func load(t *testing.T, policy backoff.Policy, call caller, fails func(since time.Duration) error) (result tally) {
	const calls = 1000
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		r := inMemory(t, policy, []step{func(ctx context.Context, send func()) error {
			time.Sleep(5 * time.Millisecond)
			if err := fails(time.Since(began)); err != nil {
				return err
			}
			return answer(ctx, send)
		}})
		var lost, total atomic.Int64
		var group sync.WaitGroup
		for range calls {
			group.Go(func() {
				start := time.Now()
				if call(t.Context(), r) != nil {
					lost.Add(1)
				}
				total.Add(int64(time.Since(start)))
			})
			time.Sleep(20 * time.Millisecond)
		}
		group.Wait()
		result = tally{len(r.previous), int(lost.Load()), time.Duration(total.Load() / calls)}
	})
	return result
}

func TestDefaultGatesBesideNone(t *testing.T) {
	outage := func(length time.Duration) func(time.Duration) error {
		return func(since time.Duration) error {
			if since > 5*time.Second && since < 5*time.Second+length {
				return errUnavailable
			}
			return nil
		}
	}
	// With or without gates, an unlucky call uses up its six attempts within a blip.
	noHarm := func(ours, none tally) bool { return ours.lost <= none.lost+3 && ours.meanTime <= none.meanTime*3/2 }
	var answers atomic.Int64
	for name, test := range map[string]struct {
		fails func(time.Duration) error
		good  func(ours, none tally) bool
	}{
		"healthy":       {outage(0), func(ours, none tally) bool { return ours == none }},
		"a short blip":  {outage(time.Second), noHarm},
		"a longer blip": {outage(3 * time.Second), noHarm},
		"stray throttles": {func(time.Duration) error {
			if answers.Add(1)%30 == 0 {
				return errExhausted
			}
			return nil
		}, noHarm},
		"dead": {outage(time.Hour), func(ours, none tally) bool { return ours.attempts < none.attempts/3 }},
	} {
		for _, kind := range []string{"unary", "stream"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				ours := load(t, backoff.Policy{}, callers[kind], test.fails)
				none := load(t, ungated, callers[kind], test.fails)
				t.Logf("%v with the default gates, %v with none", ours, none)
				if !test.good(ours, none) {
					t.Fail()
				}
			})
		}
	}
}

func TestLimitHoldsOnlyItsOwnScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		intercept := backoffgrpc.UnaryClientInterceptor(backoff.Policy{})
		limited := inMemory(t, quick, nil).conn
		elsewhere, err := grpc.NewClient(
			"passthrough:///elsewhere",
			grpc.WithTransportCredentials(insecure.NewCredentials()),
		)
		must(t, err)
		defer elsewhere.Close()
		took := func(conn *grpc.ClientConn, method, token string, answer error) time.Duration {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			began := time.Now()
			_ = intercept(
				metadata.AppendToOutgoingContext(ctx, "Authorization", token),
				method,
				nil,
				nil,
				conn,
				answering(answer),
			)
			return time.Since(began)
		}
		var group sync.WaitGroup
		defer group.Wait()
		for range 20 {
			group.Go(func() { took(limited, "/s/Get", "ada", withRetryInfo(codes.ResourceExhausted, 20*time.Second)) })
		}
		time.Sleep(30 * time.Second)
		held := took(
			limited,
			"/s/List",
			"ada",
			nil,
		) + took(
			limited,
			"/s/Get",
			"bob",
			nil,
		) + took(
			elsewhere,
			"/s/Get",
			"ada",
			nil,
		)
		if own := took(limited, "/s/Get", "ada", nil); own == 0 || held != 0 {
			t.Errorf("the limit held its own scope for %v and the others for %v, want only its own held", own, held)
		}
	})
}

func answering(err error) grpc.UnaryInvoker {
	return func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return err }
}

func TestDefaultGatesKeepLittleMemory(t *testing.T) {
	intercept, conn := backoffgrpc.UnaryClientInterceptor(backoff.Policy{}), onLoopback(t, quick, nil).conn
	heapAfter := func(from, to int) int64 {
		for i := from; i < to; i++ {
			must(t, intercept(t.Context(), strconv.Itoa(i), nil, nil, conn, answering(nil)))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(0, 0)
	if grown := heapAfter(0, 100_000) - before; grown > 20<<20 {
		t.Errorf("100,000 methods keep %d bytes, want at most 20 MiB", grown)
	} else {
		t.Logf("100,000 methods keep %d bytes", grown)
	}
	runtime.KeepAlive(intercept)
}

func TestOpenStreamKeepsItsPlace(t *testing.T) {
	type stream = pb.TestService_StreamingOutputCallClient
	for ending, end := range map[string]func(r *rig, s stream, cancel func()){
		"read to its end":   func(_ *rig, s stream, _ func()) { _, _ = drain(s) },
		"cancelled":         func(_ *rig, _ stream, cancel func()) { cancel() },
		"connection closed": func(r *rig, _ stream, _ func()) { r.conn.Close() },
	} {
		bubble(t, ending, func(t *testing.T) {
			policy := backoff.Policy{Gate: &gate.Concurrency{Max: 1}}
			r := inMemory(t, policy, []step{fail(errUnavailable), answer})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			first := r.watch(ctx)
			_, err := first.Recv()
			must(t, err)

			next := inMemory(t, policy, []step{answer})
			result := make(chan error)
			go func() { result <- callers["stream"](t.Context(), next) }()
			time.Sleep(time.Minute)
			next.wantAttempts("")
			end(r, first, cancel)
			synctest.Wait()
			next.wantAttempts("-")
			must(t, <-result)
		})
	}
}
