package backoffgrpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/backoff/backoff"
)

// UnaryClientInterceptor returns an interceptor that retries unary calls. It is safe for concurrent use.
// The policy's AttemptTimeout, if set, is each attempt's deadline, and the server is told of it.
func UnaryClientInterceptor(policy backoff.Policy) grpc.UnaryClientInterceptor {
	policy = withDefaults(policy)
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		opts, onFinish := splitOnFinish(opts)
		attempts := 0
		err := withStatus(policy.Do(ctx, func(ctx context.Context) error {
			var trailer metadata.MD
			attempts++
			err := invoke(withAttempt(ctx, attempts), method, req, reply, cc, append(slices.Clip(opts), grpc.Trailer(&trailer))...)
			if status.Code(err) == codes.DeadlineExceeded && pastDeadline(ctx) {
				err = timedOut(err)
			}
			return withHints(err, trailer)
		}))
		onFinish(err)
		return err
	}
}

// pastDeadline asks the clock, since the server's answer to a deadline can come before ctx.Err is set.
func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}
