package backoffhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/backoff/backoff"
)

// A download is the body of a GET that fetches the rest of itself when its connection is lost.
//
// From the first loss on it is a call of its own, in which each connection is one attempt.
type download struct {
	exchange exchange

	reading sync.Mutex // held by Read, and guards what follows
	rest    remainder
	partEnd int64 // where the current part ends, or unknown
	lost    error // what broke the current part
	err     error // what ended the download
	call    *backoff.Call
	ctx     context.Context // of the call

	mu     sync.Mutex // lets Close interrupt Read
	part   io.ReadCloser
	cancel context.CancelFunc
	closed bool
}

func (x *exchange) makeResumable(resp *http.Response) {
	if x.req.Method != http.MethodGet && x.req.Method != "" || hasBody(x.req) || x.policy.Attempts == 1 {
		return
	}
	if rest, ok := remainderOf(resp); ok {
		resp.Body = &download{exchange: *x, rest: rest, partEnd: rest.end, part: resp.Body}
	}
}

func (d *download) Read(p []byte) (n int, err error) {
	d.reading.Lock()
	defer d.reading.Unlock()
	for n == 0 && d.err == nil && len(p) > 0 {
		if d.lost != nil {
			d.resume()
		} else {
			n = d.readPart(p)
		}
	}
	return n, d.err
}

func (d *download) readPart(p []byte) int {
	if d.call != nil && d.rest.next == d.rest.end {
		d.conclude(nil, io.EOF)
		return 0
	}
	n, err := d.part.Read(p)
	if d.partEnd != unknown && int64(n) > d.partEnd-d.rest.next {
		n, err = int(d.partEnd-d.rest.next), io.EOF
	}
	d.rest.next += int64(n)
	switch ended := err == io.EOF; {
	case err == nil:
	case d.rest.next == d.rest.end, ended && d.rest.end == unknown:
		d.conclude(nil, io.EOF)
	case ended:
		d.lost = io.ErrUnexpectedEOF
	default:
		d.lost = redact(err, d.exchange.req)
	}
	return n
}

// resume replaces the lost part, or ends the download.
func (d *download) resume() {
	lost := d.lost
	d.lost = nil
	if d.call == nil && !d.startCall() {
		d.err = lost
		return
	}
	if !d.replacePart(http.NoBody) {
		d.conclude(nil, http.ErrBodyReadAfterClose)
		return
	}
	d.call.Record(fmt.Errorf("GET %s: the body broke off at byte %d: %w", d.exchange.req.URL.Host, d.rest.next, lost))
	for d.call.Wait(d.ctx) {
		failure, refusal := d.fetchRest()
		if refusal != nil {
			// The reader's error is not permanent, since a download that starts afresh may well succeed.
			err := fmt.Errorf("backoffhttp: cannot resume at byte %d after %w: %w", d.rest.next, lost, refusal)
			d.conclude(backoff.Permanent(err), err)
		}
		if failure == nil {
			return
		}
		d.call.Record(failure)
	}
	d.err = keepTimeout(d.call.Err())
	d.cancel()
}

// startCall reports whether a call has begun, whose first attempt stands for the part that was lost.
func (d *download) startCall() bool {
	d.mu.Lock()
	ctx := d.exchange.req.Context()
	if d.closed || ctx.Err() != nil {
		d.mu.Unlock()
		return false
	}
	d.ctx, d.cancel = context.WithCancel(ctx)
	d.mu.Unlock()
	d.call = d.exchange.loopPolicy().Start()
	if !d.call.Wait(d.ctx) {
		d.cancel()
		return false
	}
	return true
}

// fetchRest makes one attempt. A failure is for the policy to judge, and a refusal is the end.
func (d *download) fetchRest() (failure, refusal error) {
	x := &d.exchange
	x.gate.correct(backoff.Healthy)
	ranged := x.req.Clone(d.ctx)
	if ranged.Header == nil {
		ranged.Header = http.Header{}
	}
	d.rest.ask(ranged.Header)
	req, err := x.prepare(ranged, nil)
	if err != nil {
		x.gate.correct(backoff.Abandoned)
		return nil, err
	}
	resp, _, err := x.send(d.ctx, req)
	if err != nil {
		x.gate.noteTimeout(err)
		return err, nil
	}
	if _, verdict := statusVerdict(req, resp, true); verdict != nil && !backoff.IsPermanent(verdict) {
		held := hold(resp)
		defer held.Close()
		held.startDrain()
		held.awaitDrain(d.ctx)
		return verdict, nil
	}
	if d.partEnd, err = d.rest.accept(resp); err != nil {
		resp.Body.Close()
		return nil, err
	}
	d.replacePart(resp.Body)
	return nil, nil
}

// replacePart closes the current part, and next too if the download has been closed.
func (d *download) replacePart(next io.ReadCloser) (open bool) {
	d.mu.Lock()
	previous, closed := d.part, d.closed
	d.part = next
	d.mu.Unlock()
	if closed {
		previous = next // Close has seen to the other
	}
	previous.Close()
	return !closed
}

// conclude ends the download with err, and its call, if it has one, with outcome.
func (d *download) conclude(outcome, err error) {
	d.err = err
	if d.call != nil {
		d.call.Record(outcome)
		d.call.Wait(d.ctx) // tells the gate and the observer
		d.cancel()
	}
}

func (d *download) Close() error {
	d.mu.Lock()
	part, cancel := d.part, d.cancel
	d.closed = true
	d.mu.Unlock()
	err := part.Close()
	if cancel != nil {
		cancel()
		d.reading.Lock()
		defer d.reading.Unlock()
		if d.err == nil {
			d.conclude(nil, http.ErrBodyReadAfterClose)
		}
	}
	return err
}
