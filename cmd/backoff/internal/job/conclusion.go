package job

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
	"github.com/backoff/backoff/internal/duration"
)

const (
	// statusRejected replaces a last status of 0 that --until-match or --fail-match did not accept.
	statusRejected = 1
	// statusSkipped says that the state file kept the command from running. It is EX_TEMPFAIL of sysexits.h.
	statusSkipped = 75
)

// A conclusion is how a run ends.
type conclusion struct {
	status int
	reason stopReason
}

// failIfSuccessful keeps a failure of backoff itself from looking like success.
func (c *conclusion) failIfSuccessful() {
	if c.status == 0 {
		c.status = child.StatusInternal
	}
}

// A stopReason says why no further attempt is made.
type stopReason struct {
	name string // for reports
	text string // for people
}

// unrepeatable names the reason when another attempt could not be like the first.
const unrepeatable = "unrepeatable"

func (r *stopReason) Error() string { return r.text }

// conclude works out how the run ends, and tells the user. result is the policy's,
// and streamErr says why input or output was lost, if any was.
func (j *job) conclude(result, streamErr error) conclusion {
	interrupt := j.runner.Interrupt()
	end := conclusion{status: j.last.Status, reason: reasonFor(result, interrupt)}
	endedWithAttempt := j.last.number > 0 && !j.waiting
	switch {
	case !endedWithAttempt && j.runner.Context().Err() != nil && end.reason.name != unrepeatable:
		end.status = statusOfCutoff(interrupt)
	case j.last.number == 0:
		end.status = statusSkipped
	case end.status == 0 && !j.last.succeeded:
		end.status = statusRejected
	}
	if errors.Is(result, backoff.ErrAttempts) && interrupt == 0 && j.cfg.Deadline > 0 {
		end.reason.text += "; to keep trying until --deadline, write -n forever"
	}

	brokenPipe := conclusion{child.SignalStatus(syscall.SIGPIPE), stopReason{name: "broken-pipe"}}
	switch {
	case errors.Is(streamErr, syscall.EPIPE):
		return brokenPipe // Like any command in a pipeline, it is silent when its reader has had enough.
	case streamErr != nil:
		j.warn(streamErr.Error())
		if end.status == brokenPipe.status {
			end.status = child.StatusInternal // The command died only because its pipe was closed after the loss.
		}
		end.failIfSuccessful()
		end.reason = stopReason{name: "io-error"}
	case j.last.Status == brokenPipe.status && errors.Is(j.last.Unrepeatable, stream.ErrReaderGone):
		end.reason = brokenPipe.reason
	case endedWithAttempt && j.last.StartError != nil:
		j.warn(j.last.StartError.Error())
	case !endedWithAttempt:
		j.say("%s", j.ending(j.last, end.reason))
	case result != nil:
		j.sayOutcome(j.last, "; "+j.ending(j.last, end.reason))
	case j.last.number > 1:
		j.sayOutcome(j.last, " ("+duration.Rough(time.Since(j.began))+" in all)")
	}
	return end
}

// reasonFor explains the result of a call that is over.
func reasonFor(err error, interrupt syscall.Signal) stopReason {
	reason, isOurs := errors.AsType[*stopReason](err)
	if gaveUp, ok := errors.AsType[*backoff.Error](err); ok {
		err = gaveUp.Reason // The last attempt's error may be a timeout, which is not why the call gave up.
	}
	switch {
	case err == nil:
		return stopReason{name: "success"}
	case interrupt != 0:
		return stopReason{"signal", "received " + child.SignalName(interrupt)}
	case isOurs:
		return *reason
	case errors.Is(err, backoff.ErrMaxHint):
		return stopReason{"max-hint", "told to wait longer than --max-hint allows"}
	case errors.Is(err, backoff.ErrMaxElapsed):
		return stopReason{"max-elapsed", err.Error()}
	case errors.Is(err, backoff.ErrDeadline):
		return stopReason{"deadline", err.Error()}
	case errors.Is(err, context.DeadlineExceeded):
		return stopReason{"deadline", "the deadline has passed"}
	}
	return stopReason{"attempts", err.Error()}
}

// statusOfCutoff is the status of a run that a signal or the deadline ended
// while no attempt was running.
func statusOfCutoff(interrupt syscall.Signal) int {
	if interrupt != 0 {
		return child.SignalStatus(interrupt)
	}
	return child.StatusTimeout
}

// raiseIfDue ends this process by the signal that it received, if status stands for that signal.
func raiseIfDue(status int, interrupt syscall.Signal) {
	if interrupt != 0 && status == child.SignalStatus(interrupt) {
		child.Raise(interrupt)
	}
}
