package backoffgrpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/backoff/backoff"
)

var errNoAnswer = timedOut(status.Error(codes.DeadlineExceeded, "no answer within the attempt timeout"))

// splitTimeout takes AttemptTimeout out of a policy. The loop would count it by the clock, and tell the
// gate that an answer which was only read late had timed out.
func splitTimeout(policy backoff.Policy) (backoff.Policy, time.Duration) {
	timeout := policy.AttemptTimeout
	if timeout > 0 && policy.Gate != nil {
		policy.AttemptTimeout, policy.Gate = 0, timeoutGate{policy.Gate}
	}
	return policy, timeout
}

// A timeoutGate hears of a real timeout as a failure, even if RetryIf refused it.
type timeoutGate struct{ backoff.Gate }

func (g timeoutGate) Record(ctx context.Context, now time.Time, o backoff.Outcome) {
	if errors.Is(o.Err, errNoAnswer) {
		o.Verdict = backoff.Failed
	}
	g.Gate.Record(ctx, now, o)
}

// A streamAttempt is one try at a server stream. Its timeout is a timer and not a deadline, since a
// deadline could not be lifted once the server has answered.
type streamAttempt struct {
	grpc.ClientStream
	ctx    context.Context
	cancel context.CancelCauseFunc
	header func() (metadata.MD, error)

	limited bool
	left    time.Duration // of the timeout

	receiving sync.Mutex // Header also receives, to learn why a stream ended
	ended     error
}

func openAttempt(ctx context.Context, timeout time.Duration, open func(context.Context) (grpc.ClientStream, error)) (*streamAttempt, error) {
	a := &streamAttempt{limited: timeout > 0, left: timeout}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.header = sync.OnceValues(func() (header metadata.MD, err error) {
		if a.timed(func() { header, err = a.Header() }); a.expired() {
			return nil, nil
		}
		return header, err
	})

	var err error
	if a.timed(func() { a.ClientStream, err = open(a.ctx) }); a.expired() {
		return nil, errNoAnswer
	}
	if err != nil {
		a.cancel(nil)
		return nil, withHints(err, nil)
	}
	return a, nil
}

// timed runs a step that waits for the server. The timeout counts only during such steps: between them,
// an answer may be waiting unread.
func (a *streamAttempt) timed(step func()) {
	if !a.limited {
		step()
		return
	}
	began := time.Now()
	timer := time.AfterFunc(a.left, func() { a.cancel(errNoAnswer) })
	step()
	if !timer.Stop() {
		a.cancel(errNoAnswer) // now, lest the timer's goroutine end a stream that has since been handed over
	}
	a.left -= time.Since(began)
}

func (a *streamAttempt) expired() bool { return errors.Is(context.Cause(a.ctx), errNoAnswer) }

// receiveFirst is receive for the first message, with an error that is ready to be judged.
func (a *streamAttempt) receiveFirst(m any) error {
	if a.limited {
		_, _ = a.header() // only to wait under the timeout; receive tells how that went
	}
	switch err := a.receive(m); {
	case a.expired() && (err == nil || statusOf(err).Code() == codes.Canceled):
		return errNoAnswer
	case failed(err):
		return withHints(err, a.Trailer())
	default:
		return err
	}
}

func (a *streamAttempt) receive(m any) error {
	a.receiving.Lock()
	defer a.receiving.Unlock()
	if a.ended == nil {
		a.ended = a.RecvMsg(m)
	}
	return a.ended
}
