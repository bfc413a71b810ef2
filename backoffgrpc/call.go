package backoffgrpc

import (
	"context"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/backoff/backoff"
)

const previousAttemptsKey = "grpc-previous-rpc-attempts"

// untilCommitted returns the policy for one call, which retries nothing once committed is set. Permanent
// would do that too, but would also stop the application's own loops.
func untilCommitted(policy backoff.Policy, committed *bool) backoff.Policy {
	retryIf := policy.RetryIf
	if retryIf == nil {
		retryIf = Retryable
	}
	policy.RetryIf = func(err error) bool { return !*committed && retryIf(err) }
	return policy
}

// withAttempt tells the server how many attempts came before this one, which counts from 1. It replaces
// any count that a proxy has copied from its own caller.
func withAttempt(ctx context.Context, attempt int) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx) // a copy
	switch {
	case attempt > 1:
		md = metadata.Join(md) // never nil
		md.Set(previousAttemptsKey, strconv.Itoa(attempt-1))
	case md[previousAttemptsKey] != nil:
		md.Delete(previousAttemptsKey)
	default:
		return ctx
	}
	return metadata.NewOutgoingContext(ctx, md)
}

// splitOnFinish takes the [grpc.OnFinish] callbacks out of opts: they are promised one call, and gRPC
// would make one for each attempt.
func splitOnFinish(opts []grpc.CallOption) (others []grpc.CallOption, onFinish func(error)) {
	for _, opt := range opts {
		if _, ok := opt.(grpc.OnFinishCallOption); !ok {
			others = append(others, opt)
		}
	}
	return others, func(err error) {
		for _, opt := range opts {
			if callback, ok := opt.(grpc.OnFinishCallOption); ok {
				callback.OnFinish(err)
			}
		}
	}
}
