package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
	"github.com/backoff/backoff/internal/duration"
)

// Prefix starts every line that backoff prints about itself.
const Prefix = "backoff: "

// A narrator tells standard error how a run is going, a line at a time.
type narrator struct {
	cfg    Config
	prefix string
	began  time.Time

	toldOfDrop bool
}

func newNarrator(cfg Config) *narrator {
	n := &narrator{cfg: cfg, prefix: Prefix, began: time.Now()}
	if cfg.Name != "" {
		n.prefix += strings.TrimSpace(cfg.Name) + ": "
	}
	return n
}

// warn reports a fault. --quiet does not hide it.
func (n *narrator) warn(message string) { fmt.Fprintln(n.cfg.Streams.Files.Stderr, n.prefix+message) }

func (n *narrator) say(format string, args ...any) {
	if !n.cfg.Quiet {
		n.warn(fmt.Sprintf(format, args...))
	}
}

// sayOutcome says how an attempt has ended, and then the rest.
func (n *narrator) sayOutcome(a attempt, rest string) {
	name := "attempt " + strconv.Itoa(a.number)
	// The limit is left out unless the user set one that cannot start again.
	if total := n.cfg.Policy.Attempts; total != 0 && total != backoff.Forever && n.cfg.Policy.ResetAfter == 0 {
		name += " of " + strconv.Itoa(total)
	}
	if a.hint > 0 {
		rest = ", with a hint of " + duration.Rough(a.hint) + rest
	}
	n.say("%s %s%s", name, n.outcome(a), rest)
}

func (n *narrator) retrying(last attempt, wait time.Duration) {
	action, when := "; retrying ", "now"
	if last.succeeded {
		action = "; running again "
	}
	if wait > 0 {
		when = "in " + duration.Rough(wait)
	}
	n.sayOutcome(last, action+when)
}

// ending says why the run is over. With --always, it can be over after a success.
func (n *narrator) ending(last attempt, reason stopReason) string {
	action := "giving up"
	if last.succeeded {
		action = "stopping"
	}
	return action + " after " + duration.Rough(time.Since(n.began)) + ": " + reason.text
}

// droppedOutput speaks once in a run, and even with --quiet, so that output is never lost in silence.
func (n *narrator) droppedOutput(from attempt, size int64) {
	if size > 0 && !n.toldOfDrop {
		n.toldOfDrop = true
		n.warn(fmt.Sprintf("dropped %s of output from attempt %d; --stdout live shows every attempt's output",
			count(size, "byte", "bytes"), from.number))
	}
}

func (n *narrator) heldLong() {
	if n.cfg.Streams.StdoutMode == stream.StdoutAuto {
		n.say("holding standard output in case the attempt fails (%s so far); "+
			"--stdout live or BACKOFF_STDOUT=live passes it on as it comes", duration.Format(stream.LongHold))
	}
}

// outcome completes a sentence about a process.
func (n *narrator) outcome(a attempt) string {
	switch {
	case a.succeeded:
		return "succeeded"
	case a.Ending == child.Killed:
		return "was killed by signal " + child.SignalName(a.Signal)
	case a.Ending == child.TimedOut:
		return "timed out after " + duration.Format(n.cfg.Policy.AttemptTimeout)
	case a.Ending == child.WentIdle:
		return "printed nothing for " + duration.Format(n.cfg.IdleTimeout)
	case a.Ending == child.PastDeadline:
		return "was cut short"
	case a.Ending == child.NotStarted:
		return "did not start: " + a.StartError.Error()
	case a.Status != 0:
		return "failed with status " + strconv.Itoa(a.Status)
	case a.failMatch:
		return "printed a line that matches --fail-match"
	}
	return "printed no line that matches --until-match"
}

func failedRuns(n int) string { return count(int64(n), "run has failed", "runs in a row have failed") }

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(n, 10) + " " + many
}
