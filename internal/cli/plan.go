package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/internal/report"
	"github.com/backoff/backoff/sim"
)

// defaultPolicyText writes out the zero policy, whose own text is empty.
const defaultPolicyText = "attempts=6 base=500ms cap=30s growth=2 jitter=full"

// rareRetry is the chance below which a retry has too few samples to be shown.
const rareRetry = 0.001

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show a policy's waits, and how long it keeps trying",
		Long: `Show the wait before each retry, and the time until the policy gives up if every
attempt fails at once. The policy is what backoff run would make of the same
flags and of BACKOFF_POLICY.`,
		Example: `  backoff plan --attempts 8 --base 200ms --cap 5s
  backoff plan --policy aws --outage 30s`,
	}
	set := flagsOnly(cmd)
	flags := addPolicyFlags(set)
	var plan sim.Plan
	var seed uint64
	durationVar(set, &plan.Outage, "outage", 0, "also show the chance of outlasting an outage of this length")
	seedVar(set, &seed)

	cmd.RunE = interruptible(func(ctx context.Context) (err error) {
		if plan.Policy, err = flags.policy(); err != nil {
			return err
		}
		result, err := plan.Run(ctx, seed)
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), waitTable(result)+"\n"+report.Columns(planSummary(plan, result)))
		return err
	})
	return cmd
}

func waitTable(plan sim.PlanResult) string {
	if len(plan.Retries) == 0 {
		return "There are no retries.\n"
	}
	var top time.Duration
	for _, retry := range plan.Retries {
		top = max(top, retry.Longest)
	}
	if plan.Steady != nil {
		top = max(top, plan.Steady.Longest)
	}
	uncertain := slices.ContainsFunc(plan.Retries, func(retry sim.Retry) bool { return retry.Chance < 1 })
	line := func(name string, retry sim.Retry, reached string) []string {
		cells := []string{name, report.Duration(retry.Shortest), report.Duration(retry.Mean), report.Duration(retry.Longest)}
		if uncertain {
			cells = append(cells, reached)
		}
		return append(cells, report.Range(retry.Shortest.Seconds(), retry.Mean.Seconds(), retry.Longest.Seconds(), top.Seconds()))
	}

	lines := [][]string{{"retry", "shortest", "mean", "longest"}}
	if uncertain {
		lines[0] = append(lines[0], "reached")
	}
	shown := 0
	for _, retry := range plan.Retries {
		if retry.Chance < rareRetry {
			break
		}
		if retry.Number > shown+1 {
			lines = append(lines, []string{"..."})
		}
		shown = retry.Number
		lines = append(lines, line(strconv.Itoa(retry.Number), retry, report.Percent(retry.Chance)))
	}
	if shown < plan.MostRetries {
		lines = append(lines, []string{"..."})
	}
	if plan.Steady != nil {
		lines = append(lines, line("steady", *plan.Steady, ""))
	}
	return report.Columns(lines)
}

func planSummary(plan sim.Plan, result sim.PlanResult) (lines [][]string) {
	say := func(label, format string, args ...any) {
		lines = append(lines, []string{label, fmt.Sprintf(format, args...)})
	}
	givesUp := result.MostRetries != backoff.Forever
	if givesUp {
		say("Gives up after", "%s (1st percentile), %s (50th), %s (99th)",
			report.Duration(result.P1), report.Duration(result.P50), report.Duration(result.P99))
		if timeout := plan.Policy.AttemptTimeout; timeout > 0 {
			say("Worst case", "%s, if every attempt also takes its %s", report.Duration(result.Worst), duration.Format(timeout))
		} else {
			say("Worst case", "%s, plus the time that the attempts take", report.Duration(result.Worst))
		}
	} else {
		say("Gives up", "never")
	}
	if steady := result.Steady; steady != nil {
		say("Steady state", "an attempt every %s on average, or %s an hour", report.Duration(steady.Mean), report.Number(1/steady.Mean.Hours()))
	} else if !givesUp {
		say("Steady state", "none: the waits grow without end")
	}
	if survival := result.Survival; plan.Outage > 0 {
		say("Outage of "+duration.Format(plan.Outage), "%s chance of outlasting it, from %d sampled calls", report.Percent(survival.Chance), survival.Samples)
		say("", "mean attempts during it: %s", report.Number(survival.Attempts))
		if survival.Chance > 0 {
			say("", "95%% of the calls that outlast it notice the recovery within %s", report.Duration(survival.Notice))
		}
	}
	say("Policy", "%s", cmp.Or(plan.Policy.String(), defaultPolicyText))
	return lines
}
