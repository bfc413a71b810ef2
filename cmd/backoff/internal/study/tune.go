package study

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/sim"
)

// Tune finds a policy that meets some demands, and judges other policies by the same demands.
type Tune struct {
	sim.Tune
	Rivals []backoff.Policy // if there are none, the default policy is the rival
	Seed   uint64
}

// exampleFleet is the number of calls for which the advice works out a budget.
const exampleFleet = 100

// Run searches for the policy.
func (t *Tune) Run(ctx context.Context) (r report.Report, err error) {
	tuned, err := t.Tune.Run(ctx, t.Seed)
	if err != nil {
		return r, err
	}
	r.Rows = []report.Row{t.judge(tuned.Policy, tuned.Survival)}
	for _, rival := range givenOr(t.Rivals, backoff.Policy{}) {
		plan, err := sim.Plan{Policy: rival, Outage: t.Outlast}.Run(ctx, t.Seed)
		if err != nil {
			return r, fmt.Errorf("--policy: %s", Message(err))
		}
		r.Rows = append(r.Rows, t.judge(rival, plan.Survival))
	}
	outage, tokens := duration.Format(t.Outlast), tuned.Policy.Attempts-1
	r.Conclusion = []string{
		fmt.Sprintf("This policy outlasts an outage of %s with a chance of at least %s, and notices the recovery "+
			"within %s. Its first retry comes within %s.%s", outage, report.Percent(t.Confidence),
			duration.Format(t.Notice), report.Duration(firstWait(tuned.Policy)),
			choose(tuned.StartsLate, " Raise --max-attempts to start sooner.", "")),
		"  " + tuned.Policy.String(),
		"  " + goLiteral(tuned.Policy),
		fmt.Sprintf("If many calls use it, give them one budget, so that they cannot keep the server down. "+
			"A call takes a token for each retry, so it needs up to %d. With this budget, %d calls keep to the "+
			"schedule. If there are more, their retries wait for tokens.", tokens, exampleFleet),
		fmt.Sprintf("  policy.Gate = &gate.Budget{Burst: %d}", exampleFleet*tokens),
	}
	r.Conclusion = append(r.Conclusion, t.simulation(tuned.Policy, exampleFleet*tokens)...)
	r.Terms = [][]string{
		{"first retry", "The longest wait before the first retry."},
		{"attempts", "The mean number during the outage, if each fails at once."},
		{"outlasts it", "The chance of an attempt after the outage."},
		{"notices within", "95% of the calls that outlast the outage try again this soon after it ends."},
	}
	r.Object = slices.Concat(r.Rows[0], report.Row{
		{Key: "go", Value: goLiteral(tuned.Policy)},
		{Key: "starts_late", Value: tuned.StartsLate},
		{Key: "budget_tokens_per_call", Value: tokens},
		{Key: "compared", Value: r.Rows[1:]},
	})
	return r, nil
}

// simulation returns the paragraphs that say how to simulate the advice.
func (t *Tune) simulation(policy backoff.Policy, burst int) []string {
	// In a shorter stall, hardly an attempt times out. After a longer one, a minute has too few calls to judge by.
	const shortest, longest = 2 * time.Second, 10 * time.Minute
	if t.Outlast < shortest || t.Outlast > longest {
		return []string{fmt.Sprintf("There is no command to simulate this, because %d calls give useful figures "+
			"only in an outage of %s to %s.", exampleFleet, duration.Format(shortest), duration.Format(longest))}
	}
	length := 4*t.Outlast + aftermath // A heavier load can need several times the stall to catch up.
	return []string{
		fmt.Sprintf("This command starts about %d calls during the outage, so the budget should hold none back. "+
			"To see whether your server needs it, set your own --rate and --capacity.", exampleFleet),
		fmt.Sprintf("  backoff sim outage --policy '%s' --stall %s --duration %s --rate %d/%[2]s "+
			"--gate none,budget=%[5]d --shared",
			policy, duration.Format(t.Outlast), duration.Format(length), exampleFleet, burst),
	}
}

// longestWaits is a source of random numbers with which every wait is as long as it can be.
type longestWaits struct{}

func (longestWaits) Uint64() uint64 { return math.MaxUint64 }

// firstWait returns the longest wait before the first retry.
func firstWait(policy backoff.Policy) time.Duration {
	policy.Rand = longestWaits{}
	return policy.Delay(1).Round(time.Microsecond) // A draw stops 1 ns short of its window.
}

func (t *Tune) judge(policy backoff.Policy, s sim.Survival) report.Row {
	first := optional("first_wait_seconds", firstWait(policy).Seconds(), policy.Attempts != 1)
	first.Heading, first.Text = "first retry", choose(first.Value == nil, "-", report.Duration(firstWait(policy)))
	verdict := "meets them"
	switch {
	case s.Chance < t.Confidence:
		verdict = "gives up too soon"
	case s.Notice > t.Notice:
		verdict = "notices too late"
	case !confirms(s, t.Confidence):
		verdict = "may give up too soon"
	case firstWait(policy) > t.First:
		verdict = "starts late"
	}
	return report.Row{
		policySetting(policy),
		first,
		{Heading: "attempts", Text: report.Number(s.Attempts)},
		{Key: "outage", Value: survivalData(t.Outlast, s), Heading: "outlasts it", Text: chanceText(s)},
		{Heading: "notices within", Text: choose(s.Chance > 0, report.Duration(s.Notice), "-")},
		{Key: "verdict", Value: verdict, Heading: "demands", Text: verdict},
	}
}

// goLiteral writes a tuned policy as Go.
func goLiteral(p backoff.Policy) string {
	return fmt.Sprintf("backoff.Policy{Attempts: %d, Base: %s, Cap: %s, Jitter: backoff.%sJitter}",
		p.Attempts, goDuration(p.Base), goDuration(p.Cap), capitalized(p.Jitter.String()))
}

// goDuration writes a whole number of microseconds in the largest unit that divides it.
func goDuration(d time.Duration) string {
	unit, name := time.Microsecond, "Microsecond"
	for larger, largerName := range map[time.Duration]string{
		time.Millisecond: "Millisecond", time.Second: "Second", time.Minute: "Minute", time.Hour: "Hour",
	} {
		if d%larger == 0 && larger > unit {
			unit, name = larger, largerName
		}
	}
	if d == unit {
		return "time." + name
	}
	return fmt.Sprintf("%d * time.%s", d/unit, name)
}
