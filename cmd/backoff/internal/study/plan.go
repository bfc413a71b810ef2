package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/sim"
)

// Plan says what one policy does when every attempt fails.
type Plan struct {
	sim.Plan
	Seed uint64

	// Require is the least chance of outlasting the outage. Zero requires nothing.
	Require float64
}

// Run works out the plan.
func (p *Plan) Run(ctx context.Context) (r report.Report, err error) {
	if p.Require > 0 && p.Outage == 0 {
		return r, errors.New("--require is a chance of outlasting an outage; add its length: --outage 4m")
	}
	plan, err := p.Plan.Run(ctx, p.Seed)
	if err != nil {
		return r, err
	}
	// The zero policy's own text is empty, so its defaults are written out.
	text, givesUp := cmp.Or(p.Policy.String(), p.Policy.WithDefaults().String()), !math.IsInf(plan.Attempts, 1)
	r.Rows, r.Warnings = p.waits(plan), idleSettings(p.Policy, plan)
	r.Terms = append(p.summary(plan, givesUp), []string{"Policy", text})
	r.Object = report.Row{
		{Key: "policy", Value: text},
		{Key: "gives_up", Value: givesUp},
		optional("attempts", plan.Attempts, givesUp),
		finite("p1_seconds", plan.P1), finite("p50_seconds", plan.P50), finite("p99_seconds", plan.P99),
		finite("worst_seconds", plan.Worst),
		{Key: "waits", Value: r.Rows},
		optional("outage", survivalData(p.Outage, plan.Survival), p.Outage > 0),
		{Key: "warnings", Value: append([]string{}, r.Warnings...)},
	}
	r.Conclusion = []string{"This policy never gives up."}
	if givesUp {
		r.Conclusion[0] = fmt.Sprintf("This policy makes %s, and gives up after %s.",
			choose(p.Policy.MaxElapsed > 0, "about ", "")+report.Count(int(math.Round(plan.Attempts)), "attempts"),
			choose(plan.P1 < plan.P99, "about ", "")+report.Duration(plan.P50))
	}
	chance := "chance of outlasting an outage of " + duration.Format(p.Outage) + " is " + chanceText(plan.Survival)
	if p.Outage > 0 {
		r.Conclusion[0] += " Its " + chance + "."
	}
	if s := plan.Survival; s.Chance < p.Require || !confirms(s, p.Require) {
		r.Unmet = []string{fmt.Sprintf("The requirement of %s is not met: the %s%s.",
			report.Percent(p.Require), chance, choose(s.Chance < p.Require, "", ", and sampling cannot confirm more"))}
	}
	return r, nil
}

func finite(key string, d time.Duration) report.Cell {
	return optional(key, d.Seconds(), d != backoff.NoLimit)
}

func (p *Plan) waits(plan sim.PlanResult) []report.Row {
	rows := []report.Row{}
	for _, wait := range plan.Waits {
		retries := fmt.Sprint(wait.First)
		switch {
		case wait.First == backoff.Forever:
			retries = "steady"
		case wait.Last == backoff.Forever:
			retries += "+"
		case wait.Last > wait.First:
			retries += fmt.Sprint("-", wait.Last)
		}
		rows = append(rows, report.Row{
			{Heading: "retry", Text: retries},
			optional("first_retry", wait.First, wait.First != backoff.Forever),
			optional("last_retry", wait.Last, wait.Last != backoff.Forever),
			shown("shortest_seconds", wait.Shortest.Seconds(), "shortest wait", report.Duration(wait.Shortest)),
			shown("mean_seconds", wait.Mean.Seconds(), "mean", report.Duration(wait.Mean)),
			shown("longest_seconds", wait.Longest.Seconds(), "longest", report.Duration(wait.Longest)),
		})
	}
	return rows
}

func (p *Plan) summary(plan sim.PlanResult, givesUp bool) (lines [][]string) {
	say := func(label, format string, args ...any) {
		lines = append(lines, []string{label, fmt.Sprintf(format, args...)})
	}
	if givesUp {
		say("Gives up after", "%s (1st percentile), %s (50th), %s (99th)",
			report.Duration(plan.P1), report.Duration(plan.P50), report.Duration(plan.P99))
		say("Worst case", "%s, %s", report.Duration(plan.Worst), choose(p.Policy.AttemptTimeout > 0,
			"if every attempt also times out", "plus the time that the attempts take"))
	} else if last := plan.Waits[len(plan.Waits)-1]; last.Last == backoff.Forever {
		say("Steady state", "%s attempts an hour", report.Number(1/last.Mean.Hours()))
	} else {
		say("Steady state", "none: the waits grow without end")
	}
	if p.Outage > 0 {
		s := plan.Survival
		say("Outage of "+duration.Format(p.Outage), "%s chance of outlasting it, %s", chanceText(s),
			choose(s.Exact, "whatever the random waits are", fmt.Sprintf("from %d sampled calls", s.Samples)))
		say("", "mean attempts during it: %s", report.Number(s.Attempts))
		if s.Chance > 0 {
			say("", "95%% of the calls that outlast it notice the recovery within %s", report.Duration(s.Notice))
		}
	}
	return lines
}

// idleSettings warns of the settings that people often write, and that have no effect on this plan.
func idleSettings(policy backoff.Policy, plan sim.PlanResult) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	attempts := policy.WithDefaults().Attempts
	steps, hasSteps := policy.Growth.(backoff.Steps)
	if attempts == 1 && (policy.Base > 0 || policy.MaxElapsed > 0 || hasSteps) {
		return []string{"attempts=1 never retries, because the first call counts too. Write attempts=2 for one retry."}
	}
	if hasSteps && policy.Base > 0 {
		warn("base has no effect, because steps gives the waits. Remove it, or write it as the first step.")
	}
	if len(steps) >= attempts {
		warn("The end of steps has no effect, because %d attempts have only %s between them. "+
			"Write attempts=%d to use every step.", attempts, report.Count(attempts-1, "waits"), len(steps)+1)
	}
	// A limit that is nearly reached is a fair guard against attempts that are a little slow.
	if plan.Worst < policy.MaxElapsed-policy.MaxElapsed/10 {
		warn("max-elapsed has no effect unless attempts are slow, because the %d attempts run out within %s. "+
			"Write attempts=forever to keep trying for %s.",
			attempts, report.Duration(plan.Worst), duration.Format(policy.MaxElapsed))
	}
	return warnings
}

// chanceText prints 0% or 100% only where that is certain. Otherwise it prints the bound that the samples give.
func chanceText(s sim.Survival) string {
	switch {
	case !s.Exact && s.Chance == 1:
		return ">" + report.Percent(1-unseenChance(s.Samples))
	case !s.Exact && s.Chance == 0:
		return "<" + report.Percent(unseenChance(s.Samples))
	}
	return report.Percent(s.Chance)
}

// unseenChance bounds, with 95% confidence, the chance of something that none of the samples showed.
func unseenChance(samples int) float64 { return min(3/float64(samples), 1) }

// confirms reports whether there is a proof, or else enough samples, to claim so high a chance.
func confirms(s sim.Survival, chance float64) bool {
	return s.Exact || chance <= 1-unseenChance(s.Samples)
}

func survivalData(outage time.Duration, s sim.Survival) report.Row {
	return report.Row{
		{Key: "seconds", Value: outage.Seconds()},
		{Key: "chance", Value: s.Chance},
		{Key: "exact", Value: s.Exact},
		{Key: "attempts", Value: s.Attempts},
		optional("notice_seconds", s.Notice.Seconds(), s.Chance > 0),
		{Key: "samples", Value: s.Samples},
	}
}
