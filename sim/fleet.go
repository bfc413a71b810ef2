package sim

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/backoff/backoff"
)

// A fleet is one run of the outage model: the clients, the services behind them, and the server.
type fleet struct {
	world
	model   *Outage
	traffic *rand.Rand
	layers  []layer // the clients, and then each hop
	server  *server

	gates      []backoff.Gate // by client
	gateSource rand.Source

	calls     []*fleetCall // by actor
	free      []int32      // actors whose call is over
	mostCalls int          // that fit in memory
}

// A layer is the clients, or one of the services between them and the server.
type layer struct {
	policy  backoff.Policy
	timeout time.Duration
}

// A fleetCall is a call that a client or a hop is making.
type fleetCall struct {
	backoff.Call
	wake  func()
	layer int32

	caller   int32         // the call in the layer before that waits for this one, or nobody
	callee   int32         // the call in the next layer that this one waits for, or nobody
	atServer bool          // the server holds this call's request
	deadline time.Duration // when the current attempt is abandoned, by this call or by a caller
}

func newFleet(ctx context.Context, m *Outage, seed uint64) *fleet {
	f := &fleet{
		world:      newWorld(stepMeter{ctx: ctx, progress: m.Progress}, m.Duration, m.StallAt, m.Stall),
		model:      m,
		traffic:    rand.New(trafficStream.source(seed)),
		gateSource: gateStream.source(seed),
		mostCalls:  int(MaxBytes / m.callBytes()),
	}
	if m.Limit > 0 {
		f.limiter, f.hints = newBucket(m.Limit, m.Burst), m.Hints
	}
	f.server = newServer(m, &f.clock, serverStream.source(seed))
	waits := waitStream.source(seed)
	for i, hop := range m.layers() {
		policy := simulated(hop.Policy, waits)
		if i > 0 && hop.NewGate != nil { // A client's gate is made at its first call.
			policy.Gate = hop.NewGate(f.gateSource)
		}
		f.layers = append(f.layers, layer{policy, cmp.Or(policy.AttemptTimeout, m.Timeout)})
	}
	if m.NewGate != nil && m.Shared {
		f.gates = make([]backoff.Gate, 1)
	} else if m.NewGate != nil {
		f.gates = make([]backoff.Gate, m.Clients)
	}
	f.scheduleArrival()
	return f
}

// handle applies an event, and drives the call that can now go on.
func (f *fleet) handle(e event) error {
	actor := e.actor
	switch e.kind {
	case stallEnds:
		f.server.dispatch()
		return nil
	case workEnds:
		var answer error
		if actor, answer = f.server.finish(e.actor); actor == nobody {
			return nil
		}
		f.answer(actor, answer)
	case attemptTimesOut:
		f.abandonAttempt(actor, context.DeadlineExceeded)
	case callArrives:
		if len(f.calls) > f.mostCalls {
			return tooLarge("its gates hold more calls than fit in memory; use a lower rate, or set max-elapsed")
		}
		actor = f.newClientCall()
		f.scheduleArrival()
	}
	return f.drive(actor)
}

func (f *fleet) scheduleArrival() {
	f.clock.schedule(callArrives, 0, f.clock.now+seconds(f.traffic.ExpFloat64()/f.model.Rate))
}

func (f *fleet) newClientCall() (actor int32) {
	f.tally.current.Calls++
	// The client is drawn even where it does not matter, so that every gate meets the same arrivals.
	client := int(f.traffic.Float64() * float64(len(f.gates)))
	if f.gates != nil {
		if f.gates[client] == nil {
			f.gates[client] = f.model.NewGate(f.gateSource)
		}
		f.layers[0].policy.Gate = f.gates[client]
	}
	return f.newCall(0, nobody)
}

func (f *fleet) newCall(layer, caller int32) (actor int32) {
	if last := len(f.free) - 1; last >= 0 {
		actor, f.free = f.free[last], f.free[:last]
	} else {
		actor, f.calls = int32(len(f.calls)), append(f.calls, new(fleetCall))
		f.calls[actor].wake = f.clock.waker(actor)
	}
	call := f.calls[actor]
	call.Call = *f.layers[layer].policy.Start()
	call.OnWake(call.wake)
	call.layer, call.caller, call.callee = layer, caller, nobody
	return actor
}

// drive takes a call as far as it can go at this instant: to a wait, to the server, or to its end.
// If the call reaches a hop, drive goes on with the hop's call.
func (f *fleet) drive(actor int32) error {
	for {
		if f.work.step() {
			if err := f.check(); err != nil {
				return err
			}
		}
		call := f.calls[actor]
		wait, ok := next(&call.Call, f.clock.now)
		switch {
		case !ok:
			if actor = f.endCall(actor); actor == nobody {
				return nil
			}
		case wait > 0:
			f.clock.schedule(callResumes, actor, after(f.clock.now, wait))
			return nil
		case int(call.layer) < len(f.model.Hops):
			f.startTimeout(actor)
			call.callee = f.newCall(call.layer+1, actor)
			actor = call.callee
		default:
			refusal := f.send(actor)
			if refusal == nil {
				f.startTimeout(actor)
				return nil
			}
			call.Record(refusal)
		}
	}
}

// send sends a call's request to the server. It returns the refusal, if one comes at once.
func (f *fleet) send(actor int32) (refusal error) {
	if refusal = f.admit(); refusal != nil {
		return refusal
	}
	if !f.server.full() {
		f.calls[actor].atServer = true
		f.server.accept(actor)
		return nil
	}
	f.tally.current.Rejected++
	if f.model.DropWhenFull {
		return nil
	}
	return errFailed
}

// startTimeout sets the deadline of a call's attempt. As with a context, a caller's earlier one replaces it.
func (f *fleet) startTimeout(actor int32) {
	call := f.calls[actor]
	call.deadline = after(f.clock.now, f.layers[call.layer].timeout)
	if call.caller != nobody && !f.model.Detach && f.calls[call.caller].deadline <= call.deadline {
		call.deadline = f.calls[call.caller].deadline
		return
	}
	f.clock.schedule(attemptTimesOut, actor, call.deadline)
}

// answer ends a call's attempt with a result.
func (f *fleet) answer(actor int32, result error) {
	call := f.calls[actor]
	call.callee, call.atServer = nobody, false
	f.clock.cancel(attemptTimesOut, actor)
	call.Record(result)
}

// abandonAttempt ends a call's attempt with no answer, and tells whoever is working on it.
func (f *fleet) abandonAttempt(actor int32, reason error) {
	switch call := f.calls[actor]; {
	case call.atServer:
		f.server.abandon(actor)
	case call.callee != nobody && f.model.Detach:
		f.calls[call.callee].caller = nobody
	case call.callee != nobody:
		f.cancelCall(call.callee)
	}
	f.answer(actor, reason)
}

// cancelCall stops a hop's call because its caller has gone.
func (f *fleet) cancelCall(actor int32) {
	f.abandonAttempt(actor, context.Canceled)
	cancelCall(&f.calls[actor].Call, f.clock.now)
	f.clock.cancel(callResumes, actor)
	f.free = append(f.free, actor)
}

// endCall counts a client's result, or passes on a hop's. It returns the call that got it, or nobody.
func (f *fleet) endCall(actor int32) (caller int32) {
	call := f.calls[actor]
	f.free = append(f.free, actor)
	switch failed := call.Err() != nil; {
	case call.layer == 0 && failed:
		f.tally.current.GaveUp++
	case call.layer == 0:
		f.tally.current.Successes++
	case call.caller == nobody:
	case failed:
		f.answer(call.caller, errFailed) // marks and hints do not cross a service
	default:
		f.answer(call.caller, nil)
	}
	return call.caller
}
