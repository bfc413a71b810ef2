package cli

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backoff/backoff/cmd/backoff/internal/drill"
)

const drillHelp = `Find out how an HTTP client really retries.

The drill serves faults on loopback, and runs COMMAND once for each, side by
side. Each run has its own address, which replaces {url} in the arguments and
is also in BACKOFF_URL. Any path and method is served there.

The exit status is 1 if a row fails, and 0 if none does. It is 125 if the
command cannot start, or never calls the address.`

func newDrillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill [flags] [--] COMMAND [ARG...]",
		Short: "Find out how an HTTP client really retries",
		Long:  drillHelp,
		Example: `  backoff drill -- curl -fsS --retry 3 -d amount=5 '{url}'
  backoff drill --only reset,504 -- python pay.py`,
	}
	var cfg drill.Config
	set, names := cmd.Flags(), strings.Join(drill.Names(), ", ")
	set.SetInterspersed(false)
	set.SortFlags = false
	listVar(set, &cfg.Only, "only", nil, func(name string) (string, error) {
		if name = strings.ReplaceAll(name, "_", "-"); !slices.Contains(drill.Names(), name) {
			return "", errors.New("write some of " + names)
		}
		return name, nil
	}, "serve only these faults: "+names)
	durationVar(set, &cfg.Watch, "watch", 40*time.Second, "stop the runs that are still going after this long")
	set.BoolVar(&cfg.ShowOutput, "show-output", false, "copy what the command prints to standard error")
	asJSON := set.Bool("json", false, "print a JSON object")
	set.BoolP("help", "h", false, "show this help")

	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		cfg.Argv = argv
		switch {
		case len(argv) == 0:
			return errors.New("no command to drill; write backoff drill [flags] -- COMMAND [ARG...]")
		case argv[0] == drill.SuperviseArg && len(argv) > 1:
			return exitStatus(drill.Supervise(argv[1:], cfg.Watch))
		case cfg.Watch < time.Second:
			return errors.New("--watch must be at least 1s")
		}
		result, err := drill.Run(cfg)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if *asJSON {
			err = json.NewEncoder(out).Encode(result)
		} else {
			_, err = io.WriteString(out, result.Text(screenOf(out)))
		}
		if err == nil && result.Failed {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}
