package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/sim"
)

// Outage compares policies, gates and sizes of fleet in the model [sim.Outage].
type Outage struct {
	Options
	Model   sim.Outage // what all rows share
	Clients []int
	Gates   []Gate // if there are none, and no policies either, the usual defences are compared
	Hops    []backoff.Policy

	comparison[sim.OutageResult]
	defences []defence // of each row
}

// aftermath is how long a run goes on after the stall, unless --duration is given.
const aftermath = 5 * time.Minute

// A defence is what the clients of one row do about failures.
type defence struct {
	policy  backoff.Policy
	gate    Gate
	shared  bool
	clients int
}

// Run runs every combination of the settings.
func (s *Outage) Run(ctx context.Context) (report.Report, error) {
	if s.Model.Shared && len(s.Gates) == 0 && len(s.Policies) > 0 {
		return report.Report{}, errors.New("--shared needs a gate to share; add --gate budget or --gate breaker")
	}
	if !s.Given("duration") {
		s.Model.Duration = s.Model.StallAt + s.Model.Stall + aftermath
	}
	recoveryTime := recovery
	if s.Model.Stall == 0 {
		if strings.Contains(strings.ToLower(fmt.Sprint(s.Require)), "recover") {
			return report.Report{}, errors.New("with --stall 0 there is nothing to recover from; require goodput")
		}
		recoveryTime.heading = ""
	}
	s.figures, s.mostRuns = []outageFigure{amplification, goodput, recoveryTime, recovered, rejected}, 3
	s.shrink = func(r *sim.OutageResult) { r.Timeline = nil }
	s.defences = s.listDefences()
	for _, d := range s.defences {
		s.add(s.settings(d), func(progress func(float64)) model[sim.OutageResult] { return s.model(d, progress) })
	}
	r, err := s.run(ctx, s.Options)
	if err != nil {
		return r, err
	}
	r.Conclusion, r.Chart, r.Model = s.conclusion(), s.chart(), s.assumptions()
	r.Warnings = append(s.warnings(), gateWarnings(s.Gates, s.Model.Limit, s.Model.Hints)...)
	return r, nil
}

func (s *Outage) listDefences() (all []defence) {
	usual := backoff.Policy{Attempts: 4, Base: 100 * time.Millisecond, Cap: 10 * time.Second}
	for _, clients := range s.Clients {
		add := func(policy backoff.Policy, g Gate) {
			all = append(all, defence{policy, g, s.Model.Shared && g != noGate, clients})
		}
		if len(s.Gates) == 0 && len(s.Policies) == 0 {
			for _, g := range []Gate{noGate, "budget", "breaker"} {
				add(usual, g)
			}
			if !s.Model.Shared {
				all = append(all, defence{policy: usual, gate: "budget", shared: true, clients: clients})
			}
			add(backoff.Policy{Attempts: 1}, noGate)
			continue
		}
		for _, policy := range givenOr(s.Policies, usual) {
			for _, g := range givenOr(s.Gates, noGate) {
				add(policy, g)
			}
		}
	}
	return all
}

// model returns the model of one row. Each hop gets a gate of its own, of the same kind as the clients'.
func (s *Outage) model(d defence, progress func(float64)) sim.Outage {
	m := s.Model
	m.Clients, m.Policy, m.NewGate, m.Shared, m.Progress = d.clients, d.policy, d.gate.maker(), d.shared, progress
	for _, policy := range s.Hops {
		m.Hops = append(m.Hops, sim.Hop{Policy: policy, NewGate: m.NewGate})
	}
	return m
}

func (d defence) gateText() string {
	switch {
	case d.gate == noGate:
		return "no gate"
	case d.shared:
		return "one shared " + string(d.gate)
	}
	return "a " + string(d.gate) + " in each client"
}

// capacity is the requests a second that the server can serve.
func (s *Outage) capacity() float64 { return float64(s.Model.Workers) / s.Model.Latency.Seconds() }

// bottleneck is the capacity or the limit, whichever is lower.
func (s *Outage) bottleneck() (name string, rate float64) {
	if limit := s.Model.Limit; 0 < limit && limit < s.capacity() {
		return "limit", limit
	}
	return "capacity", s.capacity()
}

func (s *Outage) settings(d defence) report.Row {
	m, hops := s.Model, []string{}
	for _, policy := range s.Hops {
		hops = append(hops, policyName(policy))
	}
	return report.Row{
		policySetting(d.policy),
		{Key: "gate", Value: string(d.gate), Heading: "gate", Text: d.gateText(), Setting: true},
		{Key: "shared", Value: d.shared},
		countSetting("clients", "clients", d.clients),
		{Key: "rate", Value: m.Rate},
		{Key: "timeout_seconds", Value: cmp.Or(d.policy.AttemptTimeout, m.Timeout).Seconds()},
		{Key: "hops", Value: hops},
		{Key: "detach", Value: m.Detach},
		{Key: "workers", Value: m.Workers},
		{Key: "latency_seconds", Value: m.Latency.Seconds()},
		{Key: "capacity", Value: s.capacity()},
		{Key: "spread", Value: max(m.Spread, 0)},
		optional("queue", m.Queue, m.Queue != math.MaxInt),
		{Key: "order", Value: choose(m.RandomOrder, "random", "fifo")},
		{Key: "when_full", Value: choose(m.DropWhenFull, "drop", "reject")},
		{Key: "abandoned", Value: m.Abandoned.String()},
		{Key: "error_rate", Value: m.ErrorRate},
		optional("limit", m.Limit, m.Limit > 0),
		optional("burst", m.Burst, m.Burst > 0),
		{Key: "hints", Value: m.Hints},
		{Key: "stall_at_seconds", Value: m.StallAt.Seconds()},
		{Key: "stall_seconds", Value: m.Stall.Seconds()},
		{Key: "duration_seconds", Value: m.Duration.Seconds()},
	}
}

// assumptions names the settings that decide most about a recovery, and that a user may not have thought of.
func (s *Outage) assumptions() string {
	m := s.Model
	return fmt.Sprintf("The model: %s new calls a second arrive at random, and time out after %s unless their policy "+
		"has an attempt-timeout. The server has %s, can serve %s requests a second, and holds %s. If a request's "+
		"client has gone, the server will %s it. The server %s, and the run ends at %s.",
		report.Number(m.Rate), duration.Format(m.Timeout), report.Count(m.Workers, "workers"),
		report.Number(s.capacity()), choose(m.Queue == math.MaxInt, "any number", fmt.Sprint(m.Queue)), m.Abandoned,
		choose(m.Stall == 0, "never stalls", "stalls at "+duration.Format(m.StallAt)+" for "+duration.Format(m.Stall)),
		duration.Format(m.Duration))
}
