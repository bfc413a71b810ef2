package sim

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/duration"
)

const (
	attemptSucceeds eventKind = iota
	attemptFails
)

// stormHorizon is how long a storm is taken to last, when judging whether a run can afford it.
const stormHorizon = 5 * time.Minute

// A fleet is one run of the outage model.
type fleet struct {
	model      *Outage
	policy     backoff.Policy
	traffic    *rand.Rand
	gateSource rand.Source
	server     server

	now     time.Duration
	waits   queue
	answers []event         // in order of time as they come, since the server's departures and the timeouts both are
	gates   []backoff.Gate  // by client, made at its first call
	calls   []*backoff.Call // by actor
	free    []int32         // actors whose call is over

	tally outageTally
	work  meter

	// The pace of the work is measured from here.
	paceTime  time.Duration
	paceSteps int
}

func newFleet(ctx context.Context, m *Outage, seed uint64) *fleet {
	f := &fleet{
		model:      m,
		policy:     simulated(m.Policy, waitStream.source(seed)),
		traffic:    rand.New(trafficStream.source(seed)),
		gateSource: gateStream.source(seed),
		server:     server{model: m, random: rand.New(serverStream.source(seed))},
		tally:      newOutageTally(m),
		work:       meter{ctx: ctx, progress: m.Progress},
	}
	if m.NewGate != nil && m.Shared {
		f.gates = make([]backoff.Gate, 1)
	} else if m.NewGate != nil {
		f.gates = make([]backoff.Gate, m.Clients)
	}
	return f
}

func (f *fleet) run() error {
	arrival := exponential(f.traffic, f.model.Rate)
	for {
		answer, wake := backoff.NoLimit, f.waits.nextAt()
		if len(f.answers) > 0 {
			answer = f.answers[0].at
		}
		if f.now = min(answer, wake, arrival); f.now >= f.model.Duration {
			return nil
		}
		f.tally.advance(f.now)
		var actor int32
		switch f.now {
		case answer:
			actor = f.takeAnswer()
		case wake:
			actor = f.waits.pop().actor
		default:
			actor = f.newCall()
			arrival += exponential(f.traffic, f.model.Rate)
		}
		if err := f.drive(actor); err != nil {
			return err
		}
	}
}

func (f *fleet) newCall() (actor int32) {
	f.tally.current.Calls++
	// The client is drawn even where it does not matter, so that every gate meets the same arrivals.
	if client := int(f.traffic.Float64() * float64(len(f.gates))); f.gates != nil {
		if f.gates[client] == nil {
			f.gates[client] = f.model.NewGate(f.gateSource)
		}
		f.policy.Gate = f.gates[client]
	}
	if len(f.free) == 0 {
		f.calls = append(f.calls, f.policy.Start())
		return int32(len(f.calls) - 1)
	}
	actor, f.free = f.free[len(f.free)-1], f.free[:len(f.free)-1]
	*f.calls[actor] = *f.policy.Start()
	return actor
}

func (f *fleet) takeAnswer() (actor int32) {
	answer := f.answers[0]
	f.answers = f.answers[1:]
	if answer.kind == attemptSucceeds {
		f.calls[answer.actor].Record(nil)
	} else {
		f.calls[answer.actor].Record(errFailed)
	}
	return answer.actor
}

// drive takes a call as far as it goes at this instant: to a wait, to the server's queue, or to its end.
func (f *fleet) drive(actor int32) error {
	call, counts := f.calls[actor], &f.tally.current
	for {
		if f.work.step() {
			if err := f.check(); err != nil {
				return err
			}
		}
		wait, ok := next(call, f.now)
		switch {
		case !ok:
			if call.Err() == nil {
				counts.Successes++
			} else {
				counts.GaveUp++
			}
			f.free = append(f.free, actor)
		case wait > 0:
			f.waits.push(event{at: after(f.now, wait), actor: actor})
		case f.server.full(f.now):
			counts.Attempts++
			counts.Rejected++
			call.Record(errFailed)
			continue
		default:
			counts.Attempts++
			answer := event{kind: attemptFails, actor: actor}
			if answer.at, ok = f.server.accept(f.now); ok {
				answer.kind = attemptSucceeds
			}
			f.answers = append(f.answers, answer)
		}
		return nil
	}
}

// check stops a storm that would pass the limits, without waiting for it to get there.
func (f *fleet) check() error {
	if len(f.calls) > maxInFlight || len(f.server.departures) > 10*maxInFlight {
		return tooLarge("by %v, over 5 million calls or 50 million queued requests are in flight, which is the limit; "+
			"use a lower rate, or a policy that gives up", duration.Format(f.now.Round(time.Second)))
	}
	if f.now-f.paceTime >= time.Second {
		f.paceTime, f.paceSteps = f.now, f.work.steps
	}
	if float64(f.work.steps-f.paceSteps)*min(f.model.Duration-f.now, stormHorizon).Seconds() > maxSteps {
		return tooLarge("by %v, retries come so fast that it would take over a billion steps, which is the limit; "+
			"use longer waits, fewer attempts or a lower rate", duration.Format(f.now.Round(time.Second)))
	}
	return f.work.check(ratio(f.now, f.model.Duration))
}
