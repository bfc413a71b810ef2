package gate

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/backoff/backoff"
)

// A Pacer keeps attempts to a server's rate limit. It follows the quotas that attempts report (see
// [backoff.ReportQuotas]), before any refusal. It finds a limit that is not stated from errors that are marked
// [backoff.Throttled], and from [backoff.Busy] ones that come among successes. It ignores other failures.
//
// It holds nobody back until a quota runs low or refusals are sustained. Calls then wait in a [Queue].
// Pacers in different processes share a limit without talking to each other.
//
// A throttled attempt does not count against the default of [backoff.Policy.Attempts]. Such a call ends when it
// keeps being refused while others succeed, or with [ErrNoProgress].
type Pacer struct {
	// Max is the most attempts a second, for a quota that you know. An attempt counts with its cost: see
	// [backoff.WithCost]. It applies from the first attempt. Zero means no maximum.
	Max float64

	mu       sync.Mutex
	clock    forwardClock
	queue    Queue
	flights  flights
	ledger   ledger
	control  controller
	refusals refusals

	maxTurn               time.Time // when Max allows the next attempt
	pausedAt, pausedUntil time.Time // by the server's hint
}

var _ backoff.Gate = (*Pacer)(nil)

const (
	// lateness is how late a waiting call may wake without a loss to Max. It is less than 1% of a second.
	lateness = 8 * time.Millisecond

	// Servers round a hint up to whole seconds, so a short one says little more than the throttle does.
	hintRounding = time.Second

	// However long the server asks for, one attempt in this time finds out whether that is still true.
	longestSilence = time.Minute
)

// Rate returns the attempts a second that the pacer allows at now, apart from stated quotas. It is +Inf while
// the pacer has no Max and has found no limit.
func (p *Pacer) Rate(now time.Time) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.control.rateAt(p.clock.convert(now)), orDefault(p.Max, math.Inf(1)))
}

// Reserve always grants.
func (p *Pacer) Reserve(context.Context, time.Time, *backoff.Turn) (time.Duration, error) {
	return 0, nil
}

// Admit holds an attempt until its turn.
func (p *Pacer) Admit(_ context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.clock.read(now)
	delay, refusal := p.queue.Admit(now, t, p.take)
	if refusal != nil {
		return delay, refusal
	}
	if delay == 0 {
		if p.flights.begin(t, at) > lateness {
			p.payMax(at, t.Cost()) // Late calls would otherwise go in a bunch with those after them.
		}
		if h := p.historyIfAny(t); p.refusals.hasHope(at, h, t) {
			t.TakeThrottle()
			if p.control.active() && p.refusals.busyIsLimit(at, &p.control) && !p.refusals.singledOut(h) {
				t.TakeBusy()
			}
		}
		return 0, nil
	}

	h := p.history(t, at)
	if h.waitingSince.IsZero() {
		h.waitingSince = at
	}
	stated, left := p.statedWait(at, t), p.refusals.timeLeft(at, h, t)
	switch {
	case t.Policy().MaxHint == 0 && stated > t.Policy().WithDefaults().MaxHint:
		refusal = fmt.Errorf("%w: the server's limit lasts for %s", backoff.ErrMaxHint, stated.Round(time.Second))
	case left <= 0:
		refusal = ErrNoProgress
	default:
		t.Queue(max(stated, p.waitForMax(at, t)), nil)
		return min(delay, left), nil
	}
	p.queue.leave(t)
	askAgain := max(stated, p.control.next.Sub(at), 0)
	p.forgetIfHopeless(at, h, t)
	p.queue.Serve(now, p.take)
	return askAgain, refusal
}

// waitForMax returns how long Max is known to hold a call that waits in the queue.
func (p *Pacer) waitForMax(now time.Time, t *backoff.Turn) time.Duration {
	if p.Max <= 0 {
		return 0
	}
	return p.maxTurn.Sub(now) + seconds(p.queue.line.costAhead(p.queue.placeOf(t))/p.Max)
}

// statedWait returns the wait that the server has asked for, by a hint or by a quota that it is known to enforce.
func (p *Pacer) statedWait(now time.Time, t *backoff.Turn) time.Duration {
	wait := p.pausedUntil.Sub(now)
	if p.ledger.enforced {
		wait = max(wait, p.ledger.untilReset(now, t.Cost()))
	}
	return max(wait, 0)
}

func (p *Pacer) take(now time.Time, t *backoff.Turn) time.Duration {
	now = p.clock.convert(now)
	var since time.Time
	if h := p.historyIfAny(t); h != nil {
		since = h.waitingSince
	}
	wait := max(p.pausedUntil.Sub(now), p.ledger.wait(now, t.Cost(), since, &p.flights))
	if wait <= 0 {
		wait = p.control.wait(now, p.flights.len())
	}
	silence := now.Sub(p.flights.lastSent)
	if wait == untilAnswer {
		wait = max(3*p.queue.answers.longest(), time.Second) - silence // That answer may never come.
	} else if wait > 0 {
		wait = min(wait, longestSilence-silence)
	}
	if wait = max(wait, p.maxTurn.Sub(now)); wait > 0 {
		return wait
	}

	if since.IsZero() || since.After(p.maxTurn) {
		p.payMax(now, t.Cost())
	} else {
		p.payMax(now.Add(-lateness), t.Cost())
	}
	p.flights.add(t, now, since)
	p.control.sent(now)
	return 0
}

// payMax makes the next attempt wait for this one's cost. So a costly call never waits longer than a cheap one.
func (p *Pacer) payMax(from time.Time, cost float64) {
	if p.Max > 0 {
		p.maxTurn = latest(p.maxTurn, from).Add(seconds(cost / p.Max))
	}
}

// Record learns from the attempt's quotas, and from a throttle or a healthy answer.
func (p *Pacer) Record(_ context.Context, now time.Time, t *backoff.Turn, o backoff.Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.queue.Serve(now, p.take)
	at := p.clock.read(now)
	h := p.historyIfAny(t)
	if h != nil {
		h.waitingSince = time.Time{}
	}
	if !p.queue.Record(now, t, o) {
		return
	}
	f, known := p.flights.remove(t)
	if o.Unsent() {
		if known {
			p.refund(f)
		}
		return
	}
	if !known { // The answer has shown that the attempt belongs to this pacer.
		f = flight{sent: p.clock.convert(o.Start), queued: at, cost: t.Cost(), atOnce: 1}
		p.flights.lastSent = latest(p.flights.lastSent, f.sent)
	}

	throttled := backoff.IsThrottled(o.Err)
	served := !throttled && o.Verdict == backoff.Healthy
	p.ledger.record(at, f, o.Quotas, served)
	switch {
	case served:
		p.succeeded(at, f, h)
	case throttled:
		p.refused(at, t, f, o)
	case o.Busy:
		p.refusals.noteBusy(at, &p.control)
		if p.refusals.busyIsLimit(at, &p.control) {
			p.refused(at, t, f, o)
		} else {
			p.control.outage()
			p.refusals.endRun()
		}
	}
}

func (p *Pacer) refund(f flight) {
	if p.Max > 0 {
		p.maxTurn = p.maxTurn.Add(-seconds(f.cost / p.Max))
	}
	p.control.giveBack(1)
}

func (p *Pacer) succeeded(now time.Time, f flight, h *callHistory) {
	if f.sent.After(p.pausedAt) { // A probe has got through.
		p.pausedUntil = time.Time{}
	}
	workSince := h.beganOr(f.sent)
	if run := p.refusals.runBegan; p.control.active() && !run.IsZero() && run.Before(workSince) {
		workSince = run // The refused calls have been waiting meanwhile.
	}
	p.refusals.succeeded(now, f, h, &p.control)
	p.control.succeeded(now, f, workSince, p.flights.len())
}

func (p *Pacer) refused(now time.Time, t *backoff.Turn, f flight, o backoff.Outcome) {
	h, explained := p.history(t, f.sent), p.ledger.explains(o.Quotas, f.cost)
	if explained || !p.control.jammed() { // In a jam, everybody is being refused.
		p.refusals.strike(h)
	}
	if explained {
		if o.Hint > 0 {
			p.pause(now, o.Hint)
			p.ledger.reopenBy(p.pausedUntil)
		}
		p.refusals.add(now, p.statedWait(now, t), h)
		return
	}
	if t.Policy().Attempts == 0 { // A call whose refusals count against it needs the best turns, and soon ends anyway.
		p.queue.placeOf(t).refusals++
	}
	p.refusals.add(now, o.Hint, h)
	p.control.refused(now, refusal{
		flight: f, history: *h, hint: o.Hint, busy: o.Busy,
		run: now.Sub(p.refusals.runBegan), unanswered: p.flights.len(), dropped: p.queue.line.dropped,
		rand: t.Policy().Rand,
	})
	if p.control.jammed() && o.Hint > 2*hintRounding {
		p.pause(now, o.Hint-hintRounding)
	}
	p.forgetIfHopeless(now, h, t)
}

func (p *Pacer) pause(now time.Time, d time.Duration) {
	p.pausedAt, p.pausedUntil = now, latest(p.pausedUntil, now.Add(d))
}

// forgetIfHopeless keeps a lone call that the server will never accept from slowing the calls after it.
func (p *Pacer) forgetIfHopeless(now time.Time, h *callHistory, t *backoff.Turn) {
	if p.queue.Len()+p.flights.len() == 0 && p.refusals.timeLeft(now, h, t) <= 0 {
		p.control = controller{}
	}
}

func (p *Pacer) historyIfAny(t *backoff.Turn) *callHistory {
	h, _ := t.Value(p).(*callHistory)
	return h
}

// history returns the notes on a call that is held or refused. Other calls need none.
func (p *Pacer) history(t *backoff.Turn, now time.Time) *callHistory {
	h := p.historyIfAny(t)
	if h == nil {
		h = &callHistory{began: now, successesSeen: p.refusals.successes}
		t.SetValue(p, h)
	}
	return h
}
