package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
	"github.com/backoff/backoff/cmd/backoff/internal/job"
)

// stdoutVariable holds the default of --stdout.
const stdoutVariable = "BACKOFF_STDOUT"

var (
	stdinModes  = []stream.StdinMode{stream.StdinReplay, stream.StdinInherit, stream.StdinNone}
	stdoutModes = []stream.StdoutMode{stream.StdoutAuto, stream.StdoutLive, stream.StdoutFinal}
)

// runFlags are the flags of run, apart from the policy's.
type runFlags struct {
	set  *pflag.FlagSet
	cfg  job.Config
	rand rand.Source
}

func addRunFlags(set *pflag.FlagSet) *runFlags {
	f := &runFlags{set: set}
	cfg, rules := &f.cfg, &f.cfg.Rules
	limitVar(set, &cfg.IdleTimeout, "idle-timeout", "end an attempt that has printed nothing for this long")
	limitVar(set, &cfg.Deadline, "deadline",
		"end everything after this long, a running attempt included; add -n forever to keep trying until then")
	durationVar(set, &cfg.Grace, "grace", 5*time.Second, "the time from TERM to KILL when an attempt is ended")

	set.Func("retry-on", "retry only the failures in this `LIST`, such as 1,64-78,KILL,timeout", rules.RetryOn.Add)
	set.Func("stop-on", "never retry the failures in this `LIST`", rules.StopOn.Add)
	set.Func("retry-match",
		"retry only a failure with a line of output that matches `REGEXP`", addPattern(&rules.RetryMatch))
	set.Func("stop-match",
		"never retry an attempt with a line of output that matches `REGEXP`", addPattern(&rules.StopMatch))
	set.Func("until-match",
		"retry even after status 0, until a line of output matches `REGEXP`", addPattern(&rules.UntilMatch))
	set.Func("fail-match",
		"fail an attempt with a line of output that matches `REGEXP`, even after status 0", f.addFailPattern)
	set.Func("hint-match",
		"wait at least as long as the first group of `REGEXP` says: a duration, seconds or a date", f.addHintPattern)
	set.BoolVar(&cfg.Always, "always", false,
		"run the command again after a success too, with no limit unless you set one")

	set.Func("state", "share hints and the cooldown with the other runs that name this `FILE`",
		setName(&cfg.StatePath))
	set.Func("cooldown",
		"with --state: after the nth failed run in a row, skip runs for the nth wait of this `POLICY`", f.setCooldown)

	modeVar(set, &cfg.Streams.StdinMode, "stdin", stdinModes,
		"what each attempt reads: replay (the same bytes), inherit (what is left) or none")
	modeVar(set, &cfg.Streams.StdoutMode, "stdout", stdoutModes,
		"whose output is passed on: live (every attempt's), final (the last one's) or auto (final into a pipe or file)")
	set.StringVar(&cfg.OnRetry, "on-retry", "",
		"run this shell `SCRIPT` before each wait, with BACKOFF_ATTEMPT and BACKOFF_STATUS set; "+
			"it has no input, writes to standard error, and may fail")
	set.Func("name", "name this run in its messages with `TEXT`", setName(&cfg.Name))
	set.BoolVarP(&cfg.Quiet, "quiet", "q", false,
		"say nothing about retries, holds and cooldowns; problems are still reported")
	set.Func("report", "write the attempts to `FILE`, as JSON", setName(&cfg.ReportPath))
	set.Func("seed", "draw the same waits on every run with this `N`", f.setSeed)
	set.BoolP("help", "h", false, "show this help")
	return f
}

// config checks the flags against each other, and completes them. Call it once they are parsed.
func (f *runFlags) config(argv []string, policy backoff.Policy) (job.Config, error) {
	if text := os.Getenv(stdoutVariable); strings.TrimSpace(text) != "" && !f.set.Changed("stdout") {
		if err := f.set.Lookup("stdout").Value.Set(text); err != nil {
			return job.Config{}, fmt.Errorf("%s %.60q: %w", stdoutVariable, text, err)
		}
	}
	cfg := f.cfg
	switch {
	case cfg.Cooldown != nil && cfg.StatePath == "":
		return cfg, errors.New("--cooldown needs a file in which to remember failed runs; add --state FILE")
	case cfg.Always && cfg.Rules.UntilMatch != nil:
		return cfg, errors.New("--always would not stop at --until-match; to stop at a line, write --stop-match")
	case cfg.Cooldown != nil:
		cfg.Cooldown.Rand = f.rand
	}
	if cfg.Always && policy.Attempts == 0 && policy.MaxElapsed == 0 {
		policy.Attempts = backoff.Forever
		if policy.Validate() != nil {
			return cfg, errors.New("--always with waits this short would spin; " +
				"write longer waits, such as --steps 1s, or a limit, such as -n 100")
		}
	}
	cfg.Argv, cfg.Policy, cfg.Policy.Rand = argv, policy, f.rand
	cfg.Streams.Files = stream.Files{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	return cfg, nil
}

func (f *runFlags) setCooldown(text string) error {
	if strings.TrimSpace(text) == "" || new(backoff.Policy).Set("steps", text) == nil {
		return errors.New("write a policy, such as 'steps=5m,30m' for fixed lengths, or base=5m for one that grows")
	}
	if f.cfg.Cooldown != nil {
		return errors.New("it is given more than once; write all the settings in one")
	}
	f.cfg.Cooldown = new(backoff.Policy)
	if namesDefault(text) {
		return nil
	}
	if err := f.cfg.Cooldown.UnmarshalText([]byte(text)); err != nil {
		return errors.New(policyTextProblem(err))
	}
	return nil
}

func (f *runFlags) setSeed(text string) error {
	seed, err := parseSeed(strings.TrimSpace(text))
	f.rand = rand.NewPCG(seed, 0)
	return err
}

// addFailPattern refuses the next flag, which an unset variable leaves in the
// pattern's place. It would match nothing, so every failure would pass for a success.
func (f *runFlags) addFailPattern(text string) error {
	if name, long := strings.CutPrefix(text, "--"); text == "-q" || long && (name == "" || f.set.Lookup(name) != nil) {
		return fmt.Errorf(`this is a flag, so the pattern seems to be missing; to match this text, write '\%s'`, text)
	}
	return addPattern(&f.cfg.Rules.FailMatch)(text)
}

func (f *runFlags) addHintPattern(text string) error {
	if pattern, err := regexp.Compile(text); err == nil && pattern.NumSubexp() == 0 {
		return errors.New(`put the hint in parentheses, as in 'Retry-After: (\d+)'`)
	}
	return addPattern(&f.cfg.Rules.HintMatch)(text)
}

// setName returns the setter of a flag that takes a name. It refuses what an unset variable leaves there.
func setName(target *string) func(string) error {
	return func(name string) error {
		*target = name
		if strings.HasPrefix(name, "-") {
			return errors.New("this looks like a flag, so the name seems to be missing")
		}
		if strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl) {
			return errors.New("write a name of one line, or leave the flag out")
		}
		return nil
	}
}

// addPattern returns the setter of a flag that takes a regular expression. If
// the flag is repeated, the result matches what any of its values matches.
func addPattern(target **regexp.Regexp) func(string) error {
	return func(text string) error {
		if text == "" {
			return errors.New("an empty pattern matches every line; if that is meant, write ^")
		}
		pattern, err := regexp.Compile(text)
		if err == nil && *target != nil {
			pattern, err = regexp.Compile("(?:" + (*target).String() + ")|(?:" + text + ")")
		}
		if err != nil {
			return fmt.Errorf(`%w; the syntax is RE2's, and \Q...\E quotes plain text`, err)
		}
		*target = pattern
		return nil
	}
}
