package backoffhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/errtree"
)

// An exchange is one call of RoundTrip, with all its attempts.
type exchange struct {
	transport  *Transport
	req        *http.Request
	policy     backoff.Policy
	idempotent bool
	upload     upload
	attempts   int
	lastErr    error // of the latest attempt that got no response

	// The latest response is kept until the next attempt begins, since the call may still end with it.
	resp *http.Response
	held *heldBody // resp's body, if anyone but the caller reads it

	gate *correctedGate // nil if the policy has none
}

func (x *exchange) run() (*http.Response, error) {
	ctx := x.req.Context()
	policy := x.loopPolicy()
	defer x.discard() // after a panic too

	err := policy.Do(ctx, x.try)
	if x.resp == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if followsUnsafe(x.req) {
			err = backoff.Permanent(err)
		}
		return nil, keepTimeout(withContextEnd(ctx, err))
	}
	if x.held != nil {
		x.held.handOver()
	}
	resp := x.resp
	x.resp, x.held = nil, nil
	resp.Request = x.req
	x.makeResumable(resp)
	return resp, nil
}

// loopPolicy returns the policy for the loop, which must not know the attempt timeout: that ends at the
// headers, and the loop would cut off a slow body or take it for a timeout.
func (x *exchange) loopPolicy() backoff.Policy {
	policy := x.policy
	policy.AttemptTimeout = min(policy.AttemptTimeout, 0) // a negative one is still invalid
	if policy.Gate != nil {
		x.gate = &correctedGate{Gate: policy.Gate}
		policy.Gate = x.gate
	}
	return policy
}

// try makes one attempt and returns the verdict on it.
func (x *exchange) try(ctx context.Context) error {
	x.gate.correct(backoff.Healthy)
	body, err := x.upload.open()
	if err != nil {
		if err = redact(err, x.req); x.resp == nil {
			err = fmt.Errorf("%w, after %w", err, x.lastErr)
		}
		return x.final(err, backoff.Abandoned)
	}
	if x.held != nil {
		x.held.awaitDrain(ctx)
	}
	x.discard()

	req, err := x.prepare(x.req, body)
	if err != nil {
		return x.final(err, backoff.Abandoned)
	}
	resp, unprocessed, err := x.send(ctx, req) //nolint:bodyclose // by discard, or by the caller
	if err != nil {
		x.lastErr = err
		return x.judgeError(ctx, err, unprocessed)
	}
	x.resp = resp
	return x.judgeResponse(ctx)
}

// prepare returns the request for the next attempt, which is req itself if nothing needs to change.
// A nil body means req's own.
func (x *exchange) prepare(req *http.Request, body io.ReadCloser) (*http.Request, error) {
	x.attempts++
	hook := x.transport.Prepare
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
	if err := hook(own, x.attempts); err != nil {
		if next.Body != nil {
			next.Body.Close()
		}
		return nil, redact(err, own)
	}
	return own, nil
}

func (x *exchange) judgeError(ctx context.Context, err error, unprocessed bool) error {
	switch {
	case x.upload.broken():
		return x.final(err, backoff.Abandoned)
	case (x.idempotent || unprocessed) && x.upload.repeatable():
		x.gate.noteTimeout(err)
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return x.final(err, backoff.Abandoned)
	case Retryable(err):
		return x.final(err, backoff.Failed)
	}
	return backoff.Permanent(err)
}

func (x *exchange) judgeResponse(ctx context.Context) error {
	if x.resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	unsafe, verdict := statusVerdict(x.req, x.resp, x.idempotent)
	if classify := x.transport.Classify; classify != nil {
		x.hold()
		verdict = x.held.peek(ctx, func(resp *http.Response) error { return classify(resp, verdict) })
		verdict = redact(verdict, cmp.Or(x.resp.Request, x.req))
		if errtree.Any(verdict, hopeless) {
			verdict = askedError{verdict}
		}
		if _, hinted := backoff.Hint(verdict); verdict != nil && !hinted {
			verdict = withHint(verdict, x.resp)
		}
	}
	switch {
	case verdict == nil:
	case backoff.IsPermanent(verdict):
		if unsafe {
			x.gate.correct(backoff.Failed)
		}
	case !x.upload.repeatable():
		return x.final(verdict, backoff.Failed)
	default:
		x.hold()
		x.held.startDrain()
	}
	return verdict
}

// final ends the call with err, and says what the gate should make of it.
func (x *exchange) final(err error, health backoff.Verdict) error {
	x.gate.correct(health)
	return backoff.Permanent(err)
}

func (x *exchange) hold() {
	if x.held == nil {
		x.held = hold(x.resp)
		x.resp = &x.held.resp
	}
}

func (x *exchange) discard() {
	if x.resp != nil {
		x.resp.Body.Close()
		x.resp, x.held = nil, nil
	}
}

// A correctedGate tells a gate the truth about an error that is not retried, which it would otherwise
// take for a healthy answer. A breaker must still open when every POST is answered 500.
type correctedGate struct {
	backoff.Gate
	health backoff.Verdict
}

func (g *correctedGate) correct(health backoff.Verdict) {
	if g != nil {
		g.health = health
	}
}

// noteTimeout keeps the attempt timeout a failure even if RetryIf rejects it, as it is in [backoff.Policy.Do].
func (g *correctedGate) noteTimeout(err error) {
	if _, ok := errors.AsType[headerTimeoutError](err); ok {
		g.correct(backoff.Failed)
	}
}

func (g *correctedGate) Record(ctx context.Context, now time.Time, o backoff.Outcome) {
	if o.Verdict == backoff.Healthy {
		o.Verdict = g.health
	}
	g.Gate.Record(ctx, now, o)
}
