package backoffhttp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp/internal/wire"
)

// An outcome is what one attempt came to.
type outcome struct {
	req        *http.Request  // as Prepare left it
	resp       *http.Response // nil if there was no response
	held       *heldBody      // resp's body, if anyone but the caller reads it
	verdict    error          // what the policy is told
	lostAnswer bool           // the server may have acted on a send that got no answer
}

func (o *outcome) hold() {
	if o.held == nil {
		o.held = hold(o.resp)
		o.resp = &o.held.resp
	}
}

// handOver takes the response out of o, for the caller.
func (o *outcome) handOver() *http.Response {
	if o.held != nil {
		o.held.handOver()
	}
	resp := o.resp
	*o = outcome{}
	return resp
}

func (o *outcome) discard() {
	if o.resp != nil {
		o.resp.Body.Close()
		o.resp, o.held = nil, nil
	}
}

// attempt sends the request and judges the result. A nil body means the request's own. It does not
// change x, so a hedge can run beside it.
func (x *exchange) attempt(ctx context.Context, body io.ReadCloser) outcome {
	req, err := x.prepare(x.req, body)
	if err != nil {
		return outcome{verdict: final(err, backoff.Abandoned)}
	}
	o := outcome{req: req}
	o.resp, o.lostAnswer, err = x.send(ctx, req) //nolint:bodyclose // closed by discard, or by the caller
	if err != nil {
		o.verdict = x.judgeError(err, o.lostAnswer)
		return o
	}
	returned := false
	defer func() {
		if !returned { // Classify panicked
			o.discard()
		}
	}()
	o.verdict, returned = x.judgeResponse(ctx, &o), true
	x.reportQuotas(ctx, o.resp, o.verdict)
	return o
}

// prepare returns the request for this attempt, which is req itself if nothing needs to change.
func (x *exchange) prepare(req *http.Request, body io.ReadCloser) (*http.Request, error) {
	hook := x.transport.Prepare
	if hook != nil && leftFirstHost(req) {
		hook = nil
	}
	if hook == nil && body == nil {
		return req, nil
	}
	next := *req
	if body != nil {
		next.Body, next.GetBody = body, x.upload.getBody()
	}
	if hook == nil {
		return &next, nil
	}
	own := next.Clone(req.Context())
	own.Trailer = req.Trailer // the caller fills it in while the body is read
	if own.Header == nil {
		own.Header = http.Header{}
	}
	err := hook(own, x.attempts)
	if err == nil && own.URL == nil {
		err = errNoURL
	}
	if err != nil {
		if next.Body != nil {
			next.Body.Close()
		}
		return nil, wire.Redact(err, own)
	}
	return own, nil
}

func (x *exchange) judgeError(err error, lostAnswer bool) error {
	switch {
	case x.upload.broken():
		return final(err, backoff.Abandoned)
	case (x.idempotent || !lostAnswer) && x.upload.repeatable():
		if _, ok := errors.AsType[wire.HeaderTimeoutError](err); ok {
			return backoff.WithVerdict(err, backoff.Failed) // even if RetryIf rejects it, as in [backoff.Policy.Do]
		}
		return err
	case errors.Is(x.req.Context().Err(), context.Canceled):
		return final(err, backoff.Abandoned)
	case Retryable(err):
		return final(err, backoff.Failed)
	}
	return backoff.Permanent(err)
}

func (x *exchange) judgeResponse(ctx context.Context, o *outcome) error {
	if o.resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	unsafe, verdict := o.judgeStatus(ctx, x.idempotent)
	if x.transport.Classify != nil && !x.resumes {
		verdict = x.classify(ctx, o, verdict)
	}
	switch {
	case verdict == nil:
	case backoff.IsPermanent(verdict) && unsafe:
		return backoff.WithVerdict(verdict, backoff.Failed)
	case backoff.IsPermanent(verdict):
	case x.upload.repeatable():
		o.hold()
		o.held.startDrain()
	case backoff.IsThrottled(verdict):
		return final(verdict, backoff.Abandoned)
	default:
		return final(verdict, backoff.Failed)
	}
	return verdict
}

// classify asks [Transport.Classify], and adds what the response itself says to the answer.
func (x *exchange) classify(ctx context.Context, o *outcome, own error) (verdict error) {
	o.hold()
	hook := x.transport.Classify
	o.held.peek(ctx, func(view *http.Response) { verdict = hook(view, own) })
	verdict = wire.Redact(verdict, cmp.Or(o.resp.Request, o.req))
	switch {
	case backoff.IsPermanent(verdict) && backoff.IsThrottled(own):
		return backoff.Permanent(finalRefusal{verdict, newStatusError(o.req, o.resp)})
	case verdict == nil, backoff.IsPermanent(verdict):
		return verdict
	}
	verdict = wire.Passing(verdict)
	hint, hinted := backoff.Hint(own)
	if !hinted {
		// A throttle is as good as a 429, so the end of a spent quota counts whatever the status.
		like := http.Response{StatusCode: o.resp.StatusCode, Header: o.resp.Header}
		if backoff.IsThrottled(verdict) {
			like.StatusCode = http.StatusTooManyRequests
		}
		hint, hinted = Hint(&like)
	}
	if _, hasOwn := backoff.Hint(verdict); hinted && !hasOwn {
		verdict = backoff.RetryAfter(hint, verdict)
	}
	if backoff.IsThrottled(own) {
		verdict = backoff.Throttled(verdict)
	}
	return verdict
}

// A finalRefusal is a throttle that Classify called permanent. It hides the marks inside that verdict, which would
// slow other callers down.
type finalRefusal struct {
	error
	status *StatusError
}

func (e finalRefusal) Is(target error) bool { return errors.Is(e.error, target) }
func (e finalRefusal) Unwrap() error        { return e.status }
