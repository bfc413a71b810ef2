package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/await"
	"github.com/backoff/backoff/cmd/backoff/internal/probe"
	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/internal/policytext"
)

const waitHelp = `Wait until every target is ready, and then turn into COMMAND, if there is one.

A target is HOST:PORT, or the URL that your application uses. $NAME stands for
the target in that variable.

PostgreSQL, MySQL and Redis are ready when they can serve, and HTTP when its
status is below 400. Credentials in a URL must work. With none, a database that
asks for them is ready. For other services, such as amqp or mongodb, only the
port is checked. unix:// names a socket, and file:// a file.

The targets are tried side by side, each under the policy flags.

Exit statuses of its own: 124 gave up, 125 bad target or flag, 126 not
executable, 127 not found.`

const waitExamples = `  # Start the application when its services are ready
  backoff wait postgres://db redis://cache http://api/health -- ./app

  # Check the login too, for up to five minutes
  backoff wait --max-elapsed 5m '$DATABASE_URL'

  # Ask a health check that needs a token
  backoff wait -H 'Authorization: Bearer $TOKEN' https://api/health

  # Check once, as a health check does
  backoff wait -q -n 1 localhost:8080`

func newWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait [flags] TARGET... [-- COMMAND [ARG...]]",
		Short:   "Wait until services are ready, and then run a command",
		Long:    waitHelp,
		Example: waitExamples,
	}
	policySet, policyFlags := waitPolicyFlags()
	ownSet := orderedFlagSet()
	showDefault(policySet, "attempts", "no limit")
	showDefault(policySet, "base", duration.Format(await.DefaultBase))
	showDefault(policySet, "cap", duration.Format(await.DefaultCap))
	showDefault(policySet, "max-elapsed", duration.Format(await.DefaultMaxElapsed)+", unless attempts is set")
	showDefault(policySet, "attempt-timeout", duration.Format(await.DefaultAttemptTimeout))
	cfg := await.Config{Stderr: os.Stderr}
	options := probe.Options{Header: make(http.Header)}
	var headers []string
	// pflag would quote a bad header, so it is read later.
	ownSet.FuncP("header", "H", "send a `HEADER` to each HTTP target; it, or a word of its value, may be $NAME",
		func(text string) error { headers = append(headers, text); return nil })
	ownSet.BoolVarP(&options.Insecure, "insecure", "k", false, "accept any TLS certificate, from every target")
	ownSet.BoolVarP(&cfg.Quiet, "quiet", "q", false, "say nothing unless a target is not ready in the end")
	ownSet.BoolP("help", "h", false, "show this help")
	addFlagGroups(cmd, policySet, ownSet)
	nameFlagThatTookURL(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, cfg.Argv = args[:dash], args[dash:]
			if len(cfg.Argv) == 0 {
				return errors.New("no command follows --; write one, or leave the -- out")
			}
		}
		for _, text := range headers {
			if err := addHeader(options.Header, text); err != nil {
				return fmt.Errorf("--header: %w", err)
			}
		}
		if cfg.Targets, err = parseTargets(args, options); err != nil {
			return err
		}
		if cfg.Policy, err = waitPolicy(policyFlags); err != nil {
			return err
		}
		log.SetOutput(io.Discard) // net/http logs bytes that it did not expect, which may echo the request.
		return exitStatus(await.Run(cfg))
	}
	return cmd
}

// parseTargets names a bad target by its position, because its text may hold a password.
func parseTargets(args []string, options probe.Options) (targets []await.Target, err error) {
	if len(args) == 0 {
		return nil, errors.New("no target to wait for; write backoff wait [flags] TARGET... [-- COMMAND [ARG...]]")
	}
	for i, text := range args {
		text, unset := expand(text)
		target, err := probe.Parse(text, options)
		if err := cmp.Or(unset, err); err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// waitPolicyFlags leaves out the flags for a server's hints and for long attempts, because wait has neither.
func waitPolicyFlags() (*pflag.FlagSet, policyFlags) {
	all, offered := orderedFlagSet(), orderedFlagSet()
	flags := addPolicyFlags(all)
	all.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "max-hint" && flag.Name != "reset-after" {
			offered.AddFlag(flag)
		}
	})
	return offered, flags
}

// waitPolicy adds the defaults of wait to the flags' policy. An attempt timeout of none stays off.
// BACKOFF_POLICY is not read: it is meant for retries, and its few attempts would end a wait early.
func waitPolicy(flags policyFlags) (backoff.Policy, error) {
	var given backoff.Policy
	if err := flags.override(&given); err != nil {
		return given, err
	}
	policy := await.WithDefaults(given)
	if flags.set.Changed("attempt-timeout") {
		policy.AttemptTimeout = given.AttemptTimeout
	}
	if err := policy.Validate(); err != nil {
		return policy, errors.New(policytext.AsFlags(err))
	}
	return policy, nil
}

// showDefault replaces the default that a policy flag's help gives.
func showDefault(set *pflag.FlagSet, name, value string) {
	flag := set.Lookup(name)
	meaning, _, _ := strings.Cut(flag.Usage, " (default")
	flag.Usage = meaning + " (default " + value + ")"
}
