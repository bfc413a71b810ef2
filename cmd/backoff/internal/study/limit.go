package study

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/sim"
)

// Limit compares gates against a rate limiter, in the model [sim.Limit].
type Limit struct {
	Options
	Model              sim.Limit // what all rows share
	Processes, Callers []int
	Gates              []Gate // if there are none, it compares no gate, a jam and a pacer
}

var (
	limitUsed = figure[sim.LimitResult]{
		key: "goodput", heading: "goodput (%)", unit: share, scale: 100,
		meaning: "The successes, as a share of all that the limit allows.",
		value:   func(r sim.LimitResult) float64 { return r.Goodput },
	}
	refusals = figure[sim.LimitResult]{
		key: "refused_fraction", heading: "refused (%)", unit: share, scale: 100,
		meaning: "The attempts that the limiter refuses, as with status 429.",
		value:   func(r sim.LimitResult) float64 { return r.Refused },
	}
	lostCalls = figure[sim.LimitResult]{
		key: "gave_up_fraction", heading: "gave up (%)", unit: share, scale: 100,
		meaning: "The calls that end without a success.",
		value:   func(r sim.LimitResult) float64 { return r.GaveUp },
	}
)

type limitComparison = comparison[sim.LimitResult]

// Run runs every combination of the settings.
func (s *Limit) Run(ctx context.Context) (report.Report, error) {
	c := &limitComparison{
		figures: []figure[sim.LimitResult]{limitUsed, refusals, lostCalls}, mostRuns: 5,
		shrink: func(r *sim.LimitResult) { r.Timeline = nil },
	}
	m, gates := s.Model, givenOr(s.Gates, noGate, "jam", "pacer")
	for _, m.Processes = range s.Processes {
		for _, m.Callers = range s.Callers {
			for _, m.Policy = range givenOr(s.Policies, backoff.Policy{}) {
				for _, g := range gates {
					addLimit(c, m, g)
				}
			}
		}
	}
	r, err := c.run(ctx, s.Options)
	if err != nil {
		return r, err
	}
	allowed := c.rows[0].results[0].Allowed
	r.Model = fmt.Sprintf("The model: a %s limiter allows %s requests a second, and its refusals %s. An answer takes "+
		"%s. Each caller starts a new call when its last one ends. A run lasts %s, and gates start knowing nothing.",
		m.Limiter, report.Number(allowed), choose(m.Hints, "have hints", "have no hints, so a jam does nothing"),
		report.Duration(m.Latency), report.Duration(m.Duration))
	r.Warnings = s.warnings(c.rows[0].settings, allowed)

	refused := c.column(refusals)
	var shares []string
	for _, row := range slices.Compact([]int{highest(refused), lowest(refused)}) {
		shares = append(shares, report.RoughPercent(refused[row])+" with "+c.label(row))
	}
	limit := choose(m.Limiter == sim.Concurrency, fmt.Sprint(m.InFlight, " at once"),
		report.Number(allowed)+" a second")
	r.Conclusion = []string{
		fmt.Sprintf("Against a limit of %s, the share of attempts refused is %s.", limit, report.List(shares, "and")),
	}
	r.Chart = report.Chart{LevelName: "limit", Level: allowed}
	for i, row := range c.rows {
		run := row.results[0]
		plot(&r.Chart, "with "+c.label(i), report.RoughPercent(run.Refused)+" refused", run.Timeline, run.Interval)
	}
	return r, nil
}

func hasWindow(m sim.Limit) bool { return m.Limiter != sim.TokenBucket && m.Limiter != sim.Concurrency }

func addLimit(c *limitComparison, m sim.Limit, g Gate) {
	gateText := choose(g == noGate, "no gate", "a "+string(g))
	c.add(report.Row{
		policySetting(m.Policy),
		{Key: "gate", Value: string(g), Heading: "gate", Text: gateText, Setting: true},
		countSetting("processes", "processes", m.Processes),
		countSetting("callers", "callers", m.Callers),
		{Key: "limiter", Value: string(m.Limiter)},
		optional("rate", m.Rate, m.Limiter != sim.Concurrency),
		optional("burst", m.Burst, m.Limiter == sim.TokenBucket),
		optional("window_seconds", m.Window.Seconds(), hasWindow(m)),
		optional("in_flight", m.InFlight, m.Limiter == sim.Concurrency),
		{Key: "hints", Value: m.Hints},
		{Key: "latency_seconds", Value: m.Latency.Seconds()},
		{Key: "duration_seconds", Value: m.Duration.Seconds()},
	}, func(progress func(float64)) model[sim.LimitResult] {
		m := m
		m.NewGate, m.Progress = g.maker(), progress
		return m
	})
}

// warnings are about results that would mislead.
func (s *Limit) warnings(settings report.Row, allowed float64) []string {
	m, warnings := s.Model, gateWarnings(s.Gates, s.Model.Rate, s.Model.Hints)
	if float64(slices.Max(s.Processes)*slices.Max(s.Callers)) < allowed*m.Latency.Seconds() {
		warnings = append(warnings, "The callers are too few to use the whole limit. Raise --callers.")
	}
	for _, setting := range settings {
		if flag := flagName(setting.Key); setting.Value == nil && s.Given(flag) {
			warnings = append(warnings, fmt.Sprintf("A %s limiter does not use --%s. Set --limiter.", m.Limiter, flag))
		}
	}
	if hasWindow(m) && math.Abs(allowed/m.Rate-1) > 0.01 {
		warnings = append(warnings, fmt.Sprintf("A window holds a whole number of requests, so the limit is %s a "+
			"second and not %s. Set --window to your quota's time.", report.Number(allowed), report.Number(m.Rate)))
	}
	if hasWindow(m) && m.Window >= m.Duration {
		warnings = append(warnings, "The run ends within the limiter's first window. Raise --duration.")
	}
	return warnings
}
