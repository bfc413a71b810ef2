package backoffgrpc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/backoff/backoff"
)

const pushbackKey = "grpc-retry-pushback-ms"

// Retryable reports whether the interceptors retry err by default: it has the code Unavailable, or
// ResourceExhausted with a hint from the server, or it ended an attempt that they timed out. To retry
// other codes too, call it from a [backoff.Policy.RetryIf] of your own.
func Retryable(err error) bool {
	if backoff.IsPermanent(err) {
		return false
	}
	switch st := status.Convert(err); st.Code() {
	case codes.Unavailable:
		return true
	case codes.ResourceExhausted: // without a hint, it may be a message that will always be too large
		_, hinted := backoff.Hint(err)
		_, informed := retryDelay(st)
		return hinted || informed
	default:
		_, timeout := errors.AsType[*timeoutError](err)
		return timeout
	}
}

// withHints marks an attempt's error with what the server said about retrying. If the server said
// nothing, it returns err itself.
func withHints(err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	st := statusOf(err)
	if delay, ok := retryDelay(st); ok {
		err = &statusError{backoff.RetryAfter(delay, err), st}
	}
	pushback := trailer.Get(pushbackKey)
	if len(pushback) == 0 {
		return err
	}
	millis, syntaxErr := strconv.ParseInt(pushback[0], 10, 64)
	if syntaxErr != nil || millis < 0 || len(pushback) > 1 {
		return &statusError{backoff.Permanent(err), st}
	}
	delay := time.Duration(min(millis, backoff.NoLimit.Milliseconds())) * time.Millisecond
	return &statusError{backoff.RetryAfter(delay, err), st}
}

func retryDelay(st *status.Status) (longest time.Duration, found bool) {
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok && info.GetRetryDelay() != nil {
			longest, found = max(longest, info.GetRetryDelay().AsDuration()), true
		}
	}
	return longest, found
}

// withStatus gives the error of a call that gave up the status that its caller expects of gRPC.
func withStatus(err error) error {
	gaveUp, ok := err.(*backoff.Error) //nolint:errorlint // one that is wrapped is an attempt's own error
	if !ok {
		return err
	}
	var st *status.Status
	switch {
	case errors.Is(gaveUp.Reason, context.Canceled):
		st = status.FromContextError(gaveUp.Reason)
	case gaveUp.Err != nil:
		st = statusOf(gaveUp.Err)
	case errors.Is(gaveUp.Reason, context.DeadlineExceeded):
		st = status.New(codes.DeadlineExceeded, err.Error())
	default: // the gate allowed no attempt
		st = status.New(codes.Unavailable, err.Error())
	}
	return &statusError{err, st}
}

// statusOf also knows a context's own errors, which a later interceptor may return as they are.
func statusOf(err error) *status.Status {
	if st, ok := status.FromError(err); ok {
		return st
	}
	return status.FromContextError(err)
}

// A statusError keeps a status as the server sent it. Of an error that merely wraps one,
// [status.FromError] replaces the message with the whole error's text.
type statusError struct {
	error
	status *status.Status
}

func (e *statusError) GRPCStatus() *status.Status { return e.status }
func (e *statusError) Unwrap() error              { return e.error }

// A timeoutError is our own deadline, as opposed to one that the server met further on.
type timeoutError struct{ statusError }

func timedOut(err error) error { return &timeoutError{statusError{err, statusOf(err)}} }

func (*timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }
