package backoffgrpc

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/backoff/backoff"
)

// StreamClientInterceptor returns an interceptor that retries server streams. It does not retry client
// streams or bidirectional streams. It is safe for concurrent use.
//
// A stream is opened when its request is sent, and is retried until its first message arrives. So headers that its
// Header method returns before then may be those of an attempt that fails. The attempts run on another goroutine.
//
// The policy's AttemptTimeout limits only the wait for the server's headers, which arrive with the first message
// at the latest. It never ends a stream that the server has answered. A stream keeps its place in a gate that
// limits concurrency until it ends.
func StreamClientInterceptor(policy backoff.Policy) grpc.StreamClientInterceptor {
	// The attempts apply the timeout, since a deadline could not be lifted once the server has answered.
	timeout := policy.AttemptTimeout
	policy.AttemptTimeout = min(timeout, 0) // a negative one stays, for the loop to reject
	var gates defaultGates
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string,
		streamer grpc.Streamer, opts ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		if desc.ClientStreams || !desc.ServerStreams {
			return streamer(ctx, desc, cc, method, opts...)
		}
		s := &retryingStream{
			call: newCall(gates.fill(ctx, policy, cc, method), cc, method, opts),
			ctx:  ctx, timeout: timeout, desc: desc, streamer: streamer,
			request: newPromise[any](), sent: newPromise[error](), header: newPromise[metadata.MD](),
			headerWanted: newPromise[bool](), firstMessage: newPromise[any](), settled: make(chan struct{}),
		}
		go s.run()
		return s, nil
	}
}

var errPanicked = status.Error(codes.Internal, "backoffgrpc: an attempt did not return")

// A retryingStream passes its caller's operations to a goroutine that makes attempts, until one brings a message.
type retryingStream struct {
	call     *call
	ctx      context.Context
	timeout  time.Duration
	desc     *grpc.StreamDesc
	streamer grpc.Streamer
	current  atomic.Pointer[streamAttempt] // the latest attempt that was opened

	request      *promise[any]
	sent         *promise[error] // nil as soon as an attempt has sent the request
	header       *promise[metadata.MD]
	headerWanted *promise[bool]
	firstMessage *promise[any] // where the caller wants it

	settled  chan struct{} // closed when the attempts are over, and the two fields below are set
	err      error         // why the stream ended without a message
	panicked any
	ended    sync.Once
}

func (s *retryingStream) run() {
	defer func() {
		s.panicked = recover()
		if s.err != nil {
			s.end(s.err)
		}
		s.sent.set(s.err)
		s.header.set(nil)
		close(s.settled)
	}()
	s.err = errPanicked
	select {
	case <-s.request.ready:
	case <-s.ctx.Done():
	}
	if err := s.call.do(s.ctx, s.attempt); err != nil {
		s.err = err
		return
	}
	s.call.maybeApplied = true
	// A caller who cancels need never read the stream again.
	context.AfterFunc(s.current.Load().ctx, func() { s.end(status.FromContextError(s.ctx.Err()).Err()) })
}

// wait waits until the attempts are over. It raises their panic again, where the caller can recover.
func (s *retryingStream) wait() error {
	<-s.settled
	if s.panicked != nil {
		panic(s.panicked)
	}
	return s.err
}

// end releases the stream.
func (s *retryingStream) end(err error) {
	s.ended.Do(func() {
		if !failed(err) {
			err = nil
		}
		if attempt := s.current.Load(); attempt != nil {
			attempt.release(err)
		}
		s.call.finish(err)
	})
}

func (s *retryingStream) SendMsg(m any) error {
	if message, ok := m.(proto.Message); ok {
		m = proto.Clone(message) // callers reuse a request once the stub has returned
	}
	if !s.request.set(m) {
		return status.Error(codes.Internal, "SendMsg called after the request was sent")
	}
	if s.sent.get() != nil {
		return s.wait()
	}
	return nil
}

func (s *retryingStream) CloseSend() error {
	s.request.set(nil)
	return nil
}

func (s *retryingStream) Header() (metadata.MD, error) {
	s.headerWanted.set(true)
	return s.header.get(), nil // as in gRPC, RecvMsg has any error
}

func (s *retryingStream) RecvMsg(m any) error {
	first := s.firstMessage.set(m)
	if err := s.wait(); first || err != nil {
		return err
	}
	err := s.current.Load().RecvMsg(m)
	if failed(err) {
		err = s.call.result(err)
	}
	if err != nil {
		s.end(err)
	}
	return err
}

func (s *retryingStream) Trailer() metadata.MD {
	if attempt := s.current.Load(); attempt != nil {
		return attempt.Trailer()
	}
	return nil
}

func (s *retryingStream) Context() context.Context {
	if attempt := s.current.Load(); attempt != nil {
		return attempt.Context()
	}
	return s.ctx
}

// failed reports whether an operation on a stream met an error other than the stream's end.
func failed(err error) bool {
	return err != nil && err != io.EOF //nolint:errorlint // a wrapped io.EOF is a real error
}

// A promise holds the first value that it is given.
type promise[T any] struct {
	once  sync.Once
	ready chan struct{}
	value T
}

func newPromise[T any]() *promise[T] { return &promise[T]{ready: make(chan struct{})} }

func (p *promise[T]) set(value T) (first bool) {
	p.once.Do(func() {
		p.value, first = value, true
		close(p.ready)
	})
	return first
}

func (p *promise[T]) get() T {
	<-p.ready
	return p.value
}
