package backoffhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"reflect"
	"sync"
	"time"
)

// maxSends bounds how often Base may send a request in one attempt. Left alone, net/http redials and
// resends without end when an HTTP/2 server resets every stream with PROTOCOL_ERROR.
const maxSends = 3

var errResends = fmt.Errorf("the server reset or refused the request %d times in a row", maxSends)

// An attempt is one call of Base, watched through httptrace.
type attempt struct {
	req    http.Request
	trace  httptrace.ClientTrace
	body   attemptBody
	fuse   fuse
	cancel context.CancelCauseFunc // nil if the fuse is enough

	mu         sync.Mutex
	sought     bool     // Base has asked for a connection, so it does fire the hooks
	conn       net.Conn // the latest that it got
	sends      int
	unanswered int  // the sends that count against maxSends
	doubtful   bool // a send before the latest may have been processed
}

// send makes one attempt. With an error, it reports whether the server certainly did not process req.
func (x *exchange) send(ctx context.Context, req *http.Request) (resp *http.Response, unprocessed bool, err error) {
	base, timeout := x.transport.base(), x.policy.AttemptTimeout
	a := new(attempt)
	if _, std := base.(*http.Transport); !std || timeout > 0 || x.transport.fuseBlew.Load() {
		ctx, a.cancel = context.WithCancelCause(ctx)
	} else {
		a.fuse.Context = ctx
		ctx = &a.fuse
	}
	a.trace.GotConn, a.trace.GotFirstResponseByte = a.gotConn, a.gotAnswer
	if !x.idempotent {
		a.trace.GetConn = a.getConn
	}
	x.upload.interruptOn(ctx)
	a.req = *req.WithContext(httptrace.WithClientTrace(ctx, &a.trace))

	resp, err = a.roundTrip(base, timeout)
	if a.fuse.blown.Load() {
		x.transport.fuseBlew.Store(true)
	}
	if err != nil {
		a.release()
		return nil, a.unprocessed(err), redact(err, req.URL)
	}
	a.releaseAfter(resp)
	return resp, false, nil
}

func (a *attempt) roundTrip(base http.RoundTripper, timeout time.Duration) (*http.Response, error) {
	var timer *time.Timer
	if timeout > 0 {
		timer = time.AfterFunc(timeout, func() { a.cancel(headerTimeoutError(timeout)) })
	}
	resp, err := base.RoundTrip(&a.req)
	if err == nil && resp == nil {
		err = fmt.Errorf("backoffhttp: %T returned neither a response nor an error", base)
	}
	if err == nil && resp.Body == nil { // as http.Client allows of a test double
		resp.Body = http.NoBody
	}

	var cutOff error
	switch {
	case timer != nil && !timer.Stop():
		cutOff = headerTimeoutError(timeout)
	case a.fuse.blown.Load():
		cutOff = errResends
	default:
		return resp, err
	}
	if err == nil {
		resp.Body.Close() // it came too late, and its context is ending
	}
	return nil, cutOff
}

func (a *attempt) getConn(string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sought = true
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Only after REFUSED_STREAM does net/http send a request again on the same connection.
	moved := a.sends > 0 && (!reflect.ValueOf(info.Conn).Comparable() || info.Conn != a.conn)
	a.sends++
	a.conn, a.doubtful = info.Conn, a.doubtful || moved
	if moved && info.WasIdle {
		return // working through a pool of stale connections comes to an end by itself
	}
	if a.unanswered++; a.unanswered > maxSends {
		a.fuse.blown.Store(true)
		if a.cancel != nil {
			a.cancel(errResends)
		}
	}
}

// gotAnswer lets a Base make requests of its own, say for a token, without their counting as resends.
func (a *attempt) gotAnswer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unanswered, a.doubtful = 0, true
}

// unprocessed does not trust the error alone: a dial can fail after a send on an older connection.
func (a *attempt) unprocessed(err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sends == 0 {
		return a.sought
	}
	return !a.doubtful && (errors.Is(err, errResends) || refusedByHTTP2(err))
}

func (a *attempt) release() {
	if a.cancel != nil {
		a.cancel(nil)
	}
}

// releaseAfter keeps the attempt's context alive for as long as resp's body needs it. After a
// 101 the connection is the caller's, and its body must keep its own type.
func (a *attempt) releaseAfter(resp *http.Response) {
	if a.cancel == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		a.release()
		return
	}
	a.body = attemptBody{resp.Body, a}
	resp.Body = &a.body
}

// An attemptBody ends its attempt's context when it ends itself.
type attemptBody struct {
	source  io.ReadCloser
	attempt *attempt
}

func (b *attemptBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		b.attempt.release()
	}
	return n, err
}

func (b *attemptBody) Close() error {
	defer b.attempt.release()
	return b.source.Close()
}
