package backoffhttp

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp/internal/dialect"
	"github.com/backoff/backoff/gate"
)

// This file connects an exchange to its gates.

// chooseGate sets the policy's gate: the user's, or else the default ones.
func (x *exchange) chooseGate() {
	t := x.transport
	x.policy.Gate = cmp.Or(x.policy.Gate, t.Policy.Gate)
	switch {
	case t.HostGate != nil:
		if ofHost := t.gates.Get(hostPort(x.req.URL), t.HostGate, hostIdleTime); ofHost != nil {
			x.policy.Gate = gate.All(ofHost, x.policy.Gate)
		}
	case x.policy.Gate == nil:
		x.scoped = t.scopes.Open(hostPort(x.req.URL), x.req, t.Scope)
		x.policy.Gate = x.scoped.Gate()
	}
}

// reportQuotas tells the gate what resp says of the server's limits. A final refusal must slow nobody.
func (x *exchange) reportQuotas(ctx context.Context, resp *http.Response, verdict error) {
	final := resp.StatusCode/100 == 4 && backoff.IsPermanent(verdict) && !backoff.IsThrottled(verdict)
	if x.policy.Gate == nil || final {
		return
	}
	quotas := dialect.Quotas(resp.Header, time.Now())
	backoff.ReportQuotas(ctx, quotas...)
	if x.scoped != nil {
		name, perID := dialect.Bucket(resp.Header)
		x.scoped.NameBucket(name, perID, quotas)
	}
}

// keepGate keeps a host's gate for as long as the last attempt's hint may make it hold requests back.
func (x *exchange) keepGate() {
	if hint, ok := backoff.Hint(x.last.verdict); ok && x.transport.HostGate != nil {
		x.transport.gates.Get(hostPort(x.req.URL), x.transport.HostGate, min(hint, longestHostHold)+hostIdleTime)
	}
}

// keepPlace lets the last attempt hold its place in a user's gate while its body is read. The default gates
// have no use for that.
func (x *exchange) keepPlace(ctx context.Context) {
	resp := x.last.resp
	if x.policy.Gate != nil && x.scoped == nil && resp != nil &&
		resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		x.freePlace = backoff.KeepOpen(ctx)
	}
}

// passPlaceTo makes resp's body free the attempt's place.
func (x *exchange) passPlaceTo(resp *http.Response) {
	if free := x.freePlace; free != nil {
		ctx := x.req.Context()
		resp.Body = &placeHolder{resp.Body, free, context.AfterFunc(ctx, func() { free(ctx.Err()) })}
		x.freePlace = nil
	}
}

// leaveGates gives up what the exchange still holds when RoundTrip returns.
func (x *exchange) leaveGates() {
	if x.freePlace != nil {
		x.freePlace(nil)
	}
	if x.scoped != nil {
		x.scoped.Close()
	}
}

// A placeHolder is a body that frees its attempt's place when it ends, is closed, or its request is cancelled.
type placeHolder struct {
	io.ReadCloser
	free         func(error)
	stopWatching func() bool
}

func (b *placeHolder) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.free(nil)
	} else if err != nil {
		b.free(err)
	}
	return n, err
}

func (b *placeHolder) Close() error {
	defer b.free(nil)
	b.stopWatching()
	return b.ReadCloser.Close()
}
