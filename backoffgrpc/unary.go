package backoffgrpc

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/backoff/backoff"
)

// UnaryClientInterceptor returns an interceptor that retries unary calls. It is safe for concurrent use.
// The policy's AttemptTimeout, if set, is each attempt's deadline, and the server is told of it.
//
// Once the response's headers have arrived, the call is retried only if the server gives a hint.
func UnaryClientInterceptor(policy backoff.Policy) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		opts, onFinish := splitOnFinish(opts)
		attempts, committed := 0, false
		err := withStatus(untilCommitted(policy, &committed).Do(ctx, func(ctx context.Context) error {
			var header, trailer metadata.MD
			attempts++
			err := invoke(withAttempt(ctx, attempts), method, req, reply, cc, append(slices.Clip(opts), grpc.Header(&header), grpc.Trailer(&trailer))...)
			if statusOf(err).Code() == codes.DeadlineExceeded && pastDeadline(ctx) {
				err = timedOut(err)
			}
			err = withHints(err, trailer)
			_, invited := backoff.Hint(err)
			committed = header != nil && !invited
			return err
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
