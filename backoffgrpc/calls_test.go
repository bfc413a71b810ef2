package backoffgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffgrpc"
)

// A caller makes one whole call, and fails unless the server echoes the request once.
type caller func(context.Context, *rig, ...grpc.CallOption) error

func callUnary(ctx context.Context, r *rig, opts ...grpc.CallOption) error {
	reply, err := r.client.UnaryCall(ctx, &pb.SimpleRequest{Payload: hello()}, opts...)
	if err == nil && !proto.Equal(reply.GetPayload(), hello()) {
		return fmt.Errorf("the reply is %v", reply)
	}
	return err
}

func streamCaller(headerFirst bool) caller {
	return func(ctx context.Context, r *rig, opts ...grpc.CallOption) error {
		stream, err := r.client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{Payload: hello()}, opts...)
		if err == nil && headerFirst {
			_, err = stream.Header()
		}
		if err != nil {
			return err
		}
		reply, err := stream.Recv()
		if err != nil {
			return err
		}
		if _, err := stream.Recv(); !errors.Is(err, io.EOF) || !proto.Equal(reply.GetPayload(), hello()) {
			return errors.Join(fmt.Errorf("the reply is %v", reply), err)
		}
		return nil
	}
}

func idempotent(call caller) caller {
	return func(ctx context.Context, r *rig, opts ...grpc.CallOption) error {
		return call(ctx, r, append(opts, backoffgrpc.Idempotent())...)
	}
}

// These are the ways to make a call. Those of writers are not safe to repeat.
var (
	writers = map[string]caller{
		"unary":              callUnary,
		"stream":             streamCaller(false),
		"stream with header": streamCaller(true),
	}
	callers = map[string]caller{
		"unary":              idempotent(callUnary),
		"stream":             idempotent(streamCaller(false)),
		"stream with header": idempotent(streamCaller(true)),
	}
)

func TestWhatIsRetried(t *testing.T) {
	exhausted := status.Error(codes.ResourceExhausted, "over quota")
	for _, test := range []struct {
		name     string
		first    step
		attempts string
		want     codes.Code
	}{
		{"success", answer, "-", codes.OK},
		{"unavailable", fail(errUnavailable), "- 1", codes.OK},
		{"exhausted", fail(exhausted), "- 1", codes.OK},
		{"exhausted with pushback", fail(exhausted, "0"), "- 1", codes.OK},
		{"exhausted with RetryInfo", fail(withRetryInfo(codes.ResourceExhausted, time.Millisecond)), "- 1", codes.OK},
		{"a hint forces nothing", fail(withRetryInfo(codes.Aborted, 0), "1"), "-", codes.Aborted},
		{"the server's own deadline", fail(status.Error(codes.DeadlineExceeded, "slow disk")), "-", codes.DeadlineExceeded},
		{"negative pushback", fail(errUnavailable, "-1"), "-", codes.Unavailable},
		{"empty pushback", fail(errUnavailable, ""), "-", codes.Unavailable},
		{"unparsable pushback", fail(errUnavailable, "1.5"), "-", codes.Unavailable},
		{"repeated pushback", fail(errUnavailable, "1", "1"), "-", codes.Unavailable},
		{"pushback that overflows", fail(errUnavailable, "9223372036854775807"), "-", codes.Unavailable},
		{"refusal outranks RetryInfo", fail(withRetryInfo(codes.Unavailable, 0), "-1"), "-", codes.Unavailable},
	} {
		for name, call := range callers {
			t.Run(test.name+"/"+name, func(t *testing.T) {
				r := onLoopback(t, quick, []step{test.first, answer})
				err := call(t.Context(), r)
				if st := status.Convert(err); st.Code() != test.want || strings.Contains(st.Message(), "rpc error") {
					t.Errorf("got %v, want %v and the server's message", st, test.want)
				}
				r.wantAttempts(test.attempts)
				if ends := r.ends(); len(ends) != 1 {
					t.Errorf("the observer heard of the end %d times", len(ends))
				}
			})
		}
	}
}

func TestRetryable(t *testing.T) {
	for code := range codes.Unauthenticated + 1 {
		plain, want := status.Error(code, ""), code == codes.Unavailable || code == codes.ResourceExhausted
		if got := backoffgrpc.Retryable(fmt.Errorf("get: %w", plain)); got != want {
			t.Errorf("%v: got %v", code, got)
		}
		if backoffgrpc.Retryable(backoff.Permanent(plain)) {
			t.Errorf("%v, permanent: got true", code)
		}
	}
	if backoffgrpc.Retryable(status.Error(codes.ResourceExhausted, "daily quota exceeded")) {
		t.Error("a daily quota: got true")
	}
}

func TestOtherCodesByChoice(t *testing.T) {
	policy := quick
	policy.RetryIf = func(err error) bool { return status.Code(err) == codes.Aborted }
	for name, call := range callers {
		t.Run(name, func(t *testing.T) {
			r := onLoopback(t, policy, []step{fail(status.Error(codes.Aborted, "")), fail(errUnavailable)})
			if err := call(t.Context(), r); status.Code(err) != codes.Unavailable {
				t.Errorf("got %v, want Unavailable", err)
			}
			r.wantAttempts("- 1")
		})
	}
}

func TestHintsAreObeyed(t *testing.T) {
	for hint, first := range map[string]step{
		"pushback":             fail(errUnavailable, "10000"),
		"RetryInfo":            fail(withRetryInfo(codes.Unavailable, 10*time.Second)),
		"Envoy's reset":        envoyLimit("x-ratelimit-reset", "10"),
		"the longer pushback":  fail(withRetryInfo(codes.Unavailable, time.Second), "10000"),
		"the longer RetryInfo": fail(withRetryInfo(codes.Unavailable, 10*time.Second), "1000"),
	} {
		for name, call := range callers {
			bubble(t, hint+"/"+name, func(t *testing.T) {
				// The second failure has no hint, and must not inherit one.
				r, began := inMemory(t, quick, []step{first, fail(errUnavailable), answer}), time.Now()
				must(t, call(t.Context(), r))
				if waited := time.Since(began) - 2*quick.Base; waited < 10*time.Second || waited > 11*time.Second {
					t.Errorf("waited %v, want 10s to 11s", waited)
				}
			})
		}
	}
}

func TestAttemptTimeout(t *testing.T) {
	policy := quick
	policy.AttemptTimeout = time.Second
	for name, call := range callers {
		bubble(t, "then an answer/"+name, func(t *testing.T) {
			r, began := inMemory(t, policy, []step{hang, answer}), time.Now()
			must(t, call(t.Context(), r))
			if took := time.Since(began); took != time.Second+policy.Base {
				t.Errorf("took %v, want one timeout and one wait", took)
			}
			r.wantAttempts("- 1")
		})
		bubble(t, "every time/"+name, func(t *testing.T) {
			r := inMemory(t, policy, []step{hang})
			err := call(t.Context(), r)
			if status.Code(err) != codes.DeadlineExceeded || !errors.Is(err, backoff.ErrAttempts) ||
				!errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want to give up with DeadlineExceeded", err)
			}
			r.wantAttempts("- 1 2")
		})
	}
}

func TestCallersContext(t *testing.T) {
	slow := backoff.Policy{Base: time.Minute, Jitter: backoff.NoJitter}
	for _, test := range []struct {
		name   string
		step   step
		cancel bool
		want   codes.Code
	}{
		{"cancelled in an attempt", hang, true, codes.Canceled},
		{"cancelled in a wait", fail(errUnavailable), true, codes.Canceled},
		{"deadline in an attempt", hang, false, codes.DeadlineExceeded},
		{"deadline before the next attempt", fail(errUnavailable), false, codes.Unavailable},
	} {
		for name, call := range callers {
			bubble(t, test.name+"/"+name, func(t *testing.T) {
				r, began := inMemory(t, slow, []step{test.step}), time.Now()
				timeout := time.Second
				if test.cancel {
					timeout = time.Hour
				}
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer time.AfterFunc(2*time.Second, cancel).Stop()
				if err := call(ctx, r); status.Code(err) != test.want || time.Since(began) > 2*time.Second {
					t.Errorf("got %v after %v, want %v at once", err, time.Since(began), test.want)
				}
				r.wantAttempts("-")
			})
		}
	}
}

func TestInvalidPolicy(t *testing.T) {
	for name, call := range callers {
		r := onLoopback(t, backoff.Policy{Base: -1}, []step{answer})
		if err := call(t.Context(), r); err == nil || !strings.Contains(err.Error(), "Base is negative") {
			t.Errorf("%s: got %v, want a complaint about Base", name, err)
		}
	}
}

func TestServerComesUpLate(t *testing.T) {
	for name, call := range writers {
		bubble(t, name, func(t *testing.T) {
			r := inMemory(t, backoff.Policy{MaxElapsed: time.Minute}, []step{answer})
			r.upAt = time.Now().Add(3 * time.Second)
			must(t, call(t.Context(), r))
			if attempts := r.ends()[0].Attempt; attempts < 2 {
				t.Errorf("made %d attempts, want a retry", attempts)
			}
		})
	}
}

func TestLaterInterceptorsRunOnEveryAttempt(t *testing.T) {
	for name, call := range callers {
		t.Run(name, func(t *testing.T) {
			var runs int
			sign := func(ctx context.Context) context.Context {
				runs++
				return metadata.AppendToOutgoingContext(ctx, "token", fmt.Sprint(runs))
			}
			check := func(ctx context.Context, send func()) error {
				if md, _ := metadata.FromIncomingContext(ctx); fmt.Sprint(md["user"], md["token"]) != "[ada] [3]" {
					return status.Error(codes.InvalidArgument, fmt.Sprint(md["user"], md["token"]))
				}
				return answer(ctx, send)
			}
			r := onLoopback(
				t,
				quick,
				[]step{fail(errUnavailable), fail(errUnavailable), check},
				grpc.WithChainUnaryInterceptor(
					func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
						return next(sign(ctx), method, req, reply, cc, opts...)
					},
				),
				grpc.WithChainStreamInterceptor(
					func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
						return next(sign(ctx), desc, cc, method, opts...)
					},
				),
			)
			// The count is one that a proxy copied from its own caller.
			must(
				t,
				call(
					metadata.AppendToOutgoingContext(t.Context(), "user", "ada", "grpc-previous-rpc-attempts", "7"),
					r,
				),
			)
			r.wantAttempts("- 1 2")
		})
	}
}

func TestCallOptionsSeeTheLastAttempt(t *testing.T) {
	for last, want := range map[string]error{"answer": nil, "failure": errUnavailable} {
		for name, call := range callers {
			t.Run(last+"/"+name, func(t *testing.T) {
				final := answer
				if want != nil {
					final = fail(want)
				}
				r := onLoopback(
					t,
					quick,
					[]step{afterHeader("first", fail(errUnavailable)), afterHeader("last", final)},
				)
				var header, trailer metadata.MD
				var finishes atomic.Int32
				err := call(
					t.Context(),
					r,
					grpc.Header(&header),
					grpc.Trailer(&trailer),
					grpc.OnFinish(func(err error) {
						finishes.Add(1)
						if !errors.Is(err, want) {
							t.Errorf("OnFinish got %v, want %v", err, want)
						}
					}),
				)
				if got := fmt.Sprint(
					header["from"],
					trailer["from"],
					finishes.Load(),
				); got != "[last] [last] 1" ||
					!errors.Is(err, want) {
					t.Errorf("got header, trailer and finishes %s, and %v", got, err)
				}
			})
		}
	}
}
