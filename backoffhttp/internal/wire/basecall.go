package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// A baseCall is one call of Base's RoundTrip, watched through httptrace. Its parts are fields, so that
// they take one allocation.
type baseCall struct {
	req        http.Request
	ctx        baseCallContext
	cancel     context.CancelCauseFunc
	trace      httptrace.ClientTrace
	sends      sendLog
	handshakes openHandshakes
	answered   atomic.Bool
	body       responseBody
}

// An Interruptible is a request's body that can stop a Read when its call ends. net/http waits for that Read.
type Interruptible interface{ InterruptOn(done <-chan struct{}) }

type baseCallKey struct{}

// A baseCallContext is a context with one more value, the call, for the dials of [NewBase].
type baseCallContext struct {
	context.Context
	call *baseCall
}

func (c *baseCallContext) Value(key any) any {
	if key == (baseCallKey{}) {
		return c.call
	}
	return c.Context.Value(key)
}

func newBaseCall(ctx context.Context, req *http.Request, rules sendRules) *baseCall {
	c := &baseCall{sends: sendLog{rules: rules}}
	c.ctx.call = c
	c.ctx.Context, c.cancel = context.WithCancelCause(ctx)

	// Each hook costs an allocation, so only those that matter to this request are set.
	c.trace.GotConn = c.gotConn
	if !rules.bareBase {
		c.trace.GotFirstResponseByte = c.sends.gotAnswer
	}
	if rules.trackDelivery {
		c.trace.GetConn, c.trace.WroteHeaders = c.sends.getConn, c.sends.wroteHeaders
	}
	if HasBody(req) {
		c.trace.WroteRequest = c.awaitEarlyAnswer
	}
	if rules.endsHandshakes {
		c.trace.TLSHandshakeDone = func(tls.ConnectionState, error) { c.handshakes.finish() }
	}
	if body, ok := req.Body.(Interruptible); ok {
		body.InterruptOn(c.ctx.Done())
	}
	c.req = *req.WithContext(httptrace.WithClientTrace(&c.ctx, &c.trace))
	return c
}

func (c *baseCall) gotConn(info httptrace.GotConnInfo) {
	if !info.Reused {
		c.handshakes.finish()
	}
	if reason := c.sends.gotConn(info); reason != nil {
		c.cancel(reason) // HTTP/2 checks the context before it writes
	}
}

// run calls base. The attempt's timeout, if it has one, counts from began.
func (c *baseCall) run(base http.RoundTripper, timeout time.Duration, began time.Time) (*http.Response, error) {
	var timer *time.Timer
	if timeout > 0 {
		timer = time.AfterFunc(timeout-time.Since(began), func() { c.cancel(HeaderTimeoutError(timeout)) })
	}
	resp, err := base.RoundTrip(&c.req)
	if err == nil && resp == nil {
		err = fmt.Errorf("backoffhttp: %T returned neither a response nor an error", base)
	}
	if err == nil && resp.Body == nil { // http.Client allows this of a test double
		resp.Body = http.NoBody
	}

	cutOff := c.sends.stopReason()
	if timer != nil && !timer.Stop() {
		cutOff = HeaderTimeoutError(timeout)
	}
	if cutOff != nil {
		if err == nil {
			resp.Body.Close() // it came too late, and its context is ending
		}
		err = cutOff
	}
	if err != nil {
		c.cancel(nil)
		return nil, err
	}
	c.answered.Store(true)
	c.endWith(resp)
	return resp, nil
}

// endWith keeps the call's context alive for as long as resp's body needs it. After a 101 the
// connection is the caller's, and the body must keep its own type.
func (c *baseCall) endWith(resp *http.Response) {
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		c.cancel(nil)
		return
	}
	c.body.source, c.body.cancel = resp.Body, c.cancel
	resp.Body = &c.body
}

// interruptTime is how long Close waits for a cancelled Read to return.
const interruptTime = 100 * time.Millisecond

// A responseBody cancels its call's context when it has been read or closed.
type responseBody struct {
	source io.ReadCloser
	cancel context.CancelCauseFunc

	mu           sync.Mutex
	reading      bool
	closed       bool
	readReturned chan struct{} // set while Close waits for a Read
}

// CancelAfter returns a body that calls cancel when it has been read or closed.
func CancelAfter(body io.ReadCloser, cancel context.CancelCauseFunc) io.ReadCloser {
	return &responseBody{source: body, cancel: cancel}
}

func (b *responseBody) Read(p []byte) (int, error) {
	if !b.setReading(true) {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.source.Read(p)
	open := b.setReading(false)
	if err == nil {
		return n, nil
	}
	b.cancel(nil)
	if !open {
		err = http.ErrBodyReadAfterClose
	}
	return n, err
}

func (b *responseBody) setReading(reading bool) (open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading = reading && !b.closed
	if !reading && b.readReturned != nil {
		close(b.readReturned)
		b.readReturned = nil
	}
	return !b.closed
}

// Close first ends a Read that is under way, by cancelling it. Not every Base lets Close interrupt a
// Read, and since Go 1.27 net/http would try to drain the body behind that Read.
func (b *responseBody) Close() error {
	defer b.cancel(nil)
	var readReturned chan struct{}
	b.mu.Lock()
	if b.reading && !b.closed {
		readReturned = make(chan struct{})
		b.readReturned = readReturned
	}
	b.closed = true
	b.mu.Unlock()

	if readReturned != nil {
		b.cancel(nil)
		select {
		case <-readReturned:
		case <-time.After(interruptTime):
		}
	}
	return b.source.Close()
}
