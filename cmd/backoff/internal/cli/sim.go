package cli

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/cmd/backoff/internal/study"
	"github.com/backoff/backoff/sim"
)

func newSimCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim MODEL",
		Short: "Compare policies in a model of an outage, a rate limit, contention or Ethernet",
		Long: `Run retry policies against a model, on a virtual clock. The models drive the same
code as the library and backoff run. With no flags, each shows a comparison.`,
		Example: `  backoff sim outage --policy 'attempts=4 base=100ms' --gate none,budget --html outage.html
  backoff sim limit --rate 100
  backoff sim contention --clients 10,50,100
  backoff sim ethernet --trace`,
		// Otherwise a misspelt model would be reported as its first flag being unknown.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	cmd.AddCommand(newOutageCommand(), newLimitCommand(), newContentionCommand(), newEthernetCommand())
	return cmd
}

// modelCommand adds the flags that every model has, and makes the command show the report of run.
// The requirement is an example for the help.
func modelCommand(cmd *cobra.Command, requirement string, options *study.Options, run runner) *cobra.Command {
	var out output
	set := cmd.Flags()
	policiesVar(set, &options.Policies, "policy",
		`a preset or a whole policy, such as "attempts=4 base=1s"; repeat it to compare`)
	set.StringArrayVar(&options.Require, "require", nil,
		"exit with status 1 unless every row keeps this `BOUND`, such as '"+requirement+"'; it may be repeated")
	countVar(set, &options.Runs, "runs", "runs to average for each row (default: as many as take a moment)")
	seedVar(set, &options.Seed)
	set.Func("html", "also write the report to `FILE`, as a web page", out.setPage)
	set.BoolVar(&out.csv, "csv", false, "print CSV")

	return out.reporting(cmd, func(ctx context.Context) (report.Report, error) {
		// A lower limit from GOMEMLIMIT stays in force.
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), sim.MaxBytes))
		progress, stop := showProgress()
		defer stop()
		options.Given, options.Progress = set.Changed, progress
		return run(ctx)
	})
}

const (
	gatesUsage = "gates to compare: none, budget, budget=BURST, breaker, jam, pacer, or a mix such as pacer+budget"
	hintsUsage = "the limiter's refusals say when to try again, as Retry-After does"
)

func newContentionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "contention",
		Short: "Clients race to write one row, with optimistic concurrency",
		Long: `Clients start together, and each needs one successful write to the same row.
Attempts are unlimited unless the policy limits them. With no --policy, this
compares no backoff with each kind of jitter.`,
		Example: `  backoff sim contention --clients 10,50,100
  backoff sim contention --policy 'base=10ms cap=2s' --policy 'base=50ms cap=1s' --json`,
	}
	var s study.Contention
	listVar(cmd.Flags(), &s.Clients, "clients", []int{100}, parseCount, "numbers of clients, up to 1000000")
	return modelCommand(cmd, "calls<1000", &s.Options, s.Run)
}
