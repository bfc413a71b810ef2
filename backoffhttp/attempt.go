package backoffhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// An attempt is one use of Base, watched through httptrace.
type attempt struct {
	req    http.Request
	trace  httptrace.ClientTrace
	sends  sendLog
	body   attemptBody
	fuse   fuse
	cancel context.CancelCauseFunc // nil if the fuse is enough

	withheld func() (io.ReadCloser, error) // the request's GetBody, if Base is not to have it
}

// send makes one attempt. With an error, it reports whether the server certainly did not process req.
func (x *exchange) send(ctx context.Context, req *http.Request) (resp *http.Response, unprocessed bool, err error) {
	base, timeout := x.transport.base(), x.policy.AttemptTimeout
	_, direct := base.(*http.Transport)
	direct = direct && (req.URL.Scheme == "http" || req.URL.Scheme == "https") // others have a RoundTripper of their own
	a := new(attempt)
	if direct && timeout == 0 && !x.transport.fuseBlew.Load() {
		a.fuse.Context = ctx
		ctx = &a.fuse
	} else {
		ctx, a.cancel = context.WithCancelCause(ctx)
	}
	a.trace.GotConn = a.gotConn
	if !direct {
		a.trace.GotFirstResponseByte = a.sends.gotAnswer
	}
	if !x.idempotent {
		a.trace.GetConn = a.sends.getConn
	}
	x.upload.interruptOn(ctx)
	a.req = *req.WithContext(httptrace.WithClientTrace(ctx, &a.trace))

	// Given GetBody, HTTP/2 resends after PROTOCOL_ERROR just as after GOAWAY, and never says which it
	// was. Without, it returns the cause. HTTP/1 uses GetBody only if no byte was written, so it may have it.
	var http1 *atomic.Bool
	if !x.idempotent && hasBody(req) && req.GetBody != nil {
		http1 = x.transport.speaksHTTP1.get(origin{req.URL.Scheme, req.URL.Host}, func(origin) *atomic.Bool { return new(atomic.Bool) })
		if !http1.Load() {
			a.withheld, a.req.GetBody = req.GetBody, nil
		}
	}

	resp, err = a.roundTrip(base, timeout)
	if http1 != nil {
		http1.Store(err == nil && resp.ProtoMajor == 1)
	}
	if a.fuse.blown.Load() {
		x.transport.fuseBlew.Store(true)
	}
	if err != nil {
		a.release()
		return nil, a.sends.unprocessed(err), redact(withoutAdvice(err), req)
	}
	a.releaseAfter(resp)
	return resp, false, nil
}

func (a *attempt) roundTrip(base http.RoundTripper, timeout time.Duration) (*http.Response, error) {
	var timer *time.Timer
	if timeout > 0 {
		timer = time.AfterFunc(timeout, func() { a.cancel(headerTimeoutError(timeout)) })
	}
	resp, err := a.callBase(base)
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

// callBase makes up for a GetBody that was withheld. Like net/http, it resends a refused stream at once,
// so that a routine GOAWAY costs no attempt, wait or budget.
func (a *attempt) callBase(base http.RoundTripper) (*http.Response, error) {
	resp, err := base.RoundTrip(&a.req)
	if err == nil || a.withheld == nil || !a.sends.strike(err) {
		return resp, err
	}
	again := a.req
	if again.Body, err = a.withheld(); err != nil {
		return nil, fmt.Errorf("the request was refused, and its body cannot be sent again: %w", err)
	}
	return base.RoundTrip(&again)
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	if a.sends.add(info) {
		return
	}
	a.fuse.blown.Store(true)
	if a.cancel != nil {
		a.cancel(errResends)
	}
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
