package backoffhttp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A Transport is an [http.RoundTripper] that retries. The zero value works, and is safe for concurrent
// use if its functions are. Set its fields before its first use, and do not copy it afterwards.
type Transport struct {
	// Base makes each attempt. Nil means [http.DefaultTransport]. A request that is not safe to repeat
	// may reach it without GetBody, so that net/http cannot repeat it either.
	Base http.RoundTripper

	// Policy applies to every request that has none from [WithPolicy].
	//
	// Its AttemptTimeout covers the time to the response's headers, and not the body. Its RetryIf and
	// Observe see a response as a [*StatusError]. A nil RetryIf means [Retryable], and no RetryIf can
	// repeat a request that is not safe to repeat.
	Policy backoff.Policy

	// HostGate, if set, makes the gate for a host, which is given in lower case with its port, as in
	// "example.com:443". That gate applies beside the policy's own, and may be nil. The gates of the
	// 1,024 hosts used most recently are kept.
	HostGate func(host string) backoff.Gate

	// Prepare, if set, is called before each attempt, counted from 1, with a fresh copy of the request
	// whose headers and URL it may change. It must leave Body alone, but may use GetBody where that is
	// set. An error ends the call. It sees redirects to other hosts too, so check the host before adding
	// credentials.
	Prepare func(req *http.Request, attempt int) error

	// Classify, if set, is given each response with the transport's verdict, and returns the verdict
	// that counts. Nil accepts the response. An error asks for a retry, even of a POST, unless it is
	// [backoff.Permanent], which is how the transport marks a failure that is not safe to repeat.
	// An error with no hint from [backoff.RetryAfter] gets that of the headers.
	//
	// It may read up to 64 KiB of the body, for up to a second, and the caller still gets all of it.
	// It does not see 101 Switching Protocols, or the responses that resume a download.
	Classify func(resp *http.Response, verdict error) error

	gates       perHost[string, backoff.Gate]
	speaksHTTP1 perHost[origin, *atomic.Bool] // judging by the latest request that was not safe to repeat
	fuseBlew    atomic.Bool                   // see fuse
}

var _ http.RoundTripper = (*Transport)(nil)

// RoundTrip sends req until it has an answer or the policy gives up. It does not change req, and it
// closes req's body.
//
// Giving up without a response returns an error that matches [*backoff.Error]. A failure that was not
// safe to repeat is marked [backoff.Permanent], so that an outer loop does not repeat it either.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := exchange{transport: t, req: req, upload: newUpload(req)}
	defer x.upload.finish()
	if req.URL == nil {
		return nil, errors.New("backoffhttp: the request has no URL")
	}
	x.policy, x.idempotent = t.policyFor(req), isIdempotent(req)
	return x.run()
}

// CloseIdleConnections closes the idle connections of Base, if it has a method of that name.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) policyFor(req *http.Request) backoff.Policy {
	policy, ok := req.Context().Value(policyKey{}).(backoff.Policy)
	if !ok {
		policy = t.Policy
	}
	if policy.RetryIf == nil {
		policy.RetryIf = Retryable
	}
	if t.HostGate != nil {
		policy.Gate = gate.All(t.gates.get(hostPort(req.URL), t.HostGate), policy.Gate)
	}
	return policy
}

type (
	policyKey     struct{}
	idempotentKey struct{}
)

// WithPolicy returns a context whose requests use policy in place of the whole of [Transport.Policy].
// [Transport.HostGate] still applies.
func WithPolicy(ctx context.Context, policy backoff.Policy) context.Context {
	return context.WithValue(ctx, policyKey{}, policy)
}

// WithIdempotent returns a context whose requests are safe to repeat, whatever their method.
func WithIdempotent(ctx context.Context) context.Context {
	return context.WithValue(ctx, idempotentKey{}, true)
}
