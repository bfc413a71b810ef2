// Package job is one invocation of backoff run. It decides which attempts
// succeed and which are retried, tells the user, writes the report, and shares
// hints and cooldowns with other runs through a state file.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
	"github.com/backoff/backoff/internal/duration"
)

const (
	attemptVariable = "BACKOFF_ATTEMPT" // set for the command and for --on-retry
	statusVariable  = "BACKOFF_STATUS"  // set for --on-retry
)

// Config describes a run.
type Config struct {
	child.Config // Run sets its functions, and takes its AttemptTimeout from Policy.

	Policy backoff.Policy
	Rules  Rules
	Always bool // runs the command again after a success too

	OnRetry    string // a shell script to run before each wait
	Name       string // names the run in its messages
	Quiet      bool   // drops the messages about retries
	ReportPath string // where to write the report, if anywhere

	StatePath string          // the state file, if there is one
	Cooldown  *backoff.Policy // how long to skip runs after a failed one; it needs StatePath
}

// Run runs the command until it succeeds or the policy gives up, and returns
// the exit status. If a signal ended the run, this process may die of that
// signal instead.
//
// Run takes over this process's signals and children, so call it only once.
func Run(cfg Config) (status int) {
	j := &job{narrator: newNarrator(cfg)}
	j.runner = child.Open(j.runnerConfig())
	defer j.runner.Close()

	// The report comes last, so that a mistake elsewhere leaves an old report alone.
	var err error
	if j.shared, err = openSharedState(j.runner.Context(), cfg, j.narrator); err == nil {
		err = j.report.open(cfg)
	}
	if err != nil {
		j.warn(err.Error())
		return child.StatusInternal
	}

	end := j.run(j.runner.Context())
	if err := j.report.write(end); err != nil {
		j.warn(err.Error())
		end.failIfSuccessful()
	}
	raiseIfDue(end.status, j.runner.Interrupt())
	return end.status
}

// A job is a run in progress. The policy decides when to try again, and the
// runner makes the attempts.
type job struct {
	*narrator // has the Config

	runner *child.Runner
	report report
	shared *sharedState // nil without --state

	mu    sync.Mutex // guards found during an attempt
	found findings

	last    attempt
	waiting bool // a retry is due, and has not begun
}

// An attempt is a child.Result and what the rules make of it.
type attempt struct {
	child.Result
	findings
	number    int // from 1
	began     time.Time
	succeeded bool
	hint      time.Duration
}

func (j *job) runnerConfig() child.Config {
	cfg := j.cfg.Config
	cfg.AttemptTimeout, cfg.Stuck = j.cfg.Policy.AttemptTimeout, j.abandon
	cfg.Streams.Warn, cfg.Streams.HeldLong = j.warn, j.heldLong
	if j.cfg.Rules.Patterns != (Patterns{}) {
		cfg.Streams.OnLine = j.readLine
	}
	if (j.cfg.Always || j.cfg.Policy.ResetAfter > 0) && cfg.Streams.StdoutMode == stream.StdoutAuto {
		cfg.Streams.StdoutMode = stream.StdoutLive // A long-lived service has no last attempt to wait for.
	}
	return cfg
}

func (j *job) readLine(line stream.Line) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.found.read(&j.cfg.Rules.Patterns, line)
	if j.found.stopMatch {
		j.runner.Streams.MarkLast()
	}
}

func (j *job) run(ctx context.Context) conclusion {
	if j.cfg.Cooldown != nil {
		if failures, left := j.shared.atStart.cooldown(); left > 0 {
			j.say("skipping this run: %s, and the cooldown ends in %s", failedRuns(failures), duration.Rough(left))
			return conclusion{statusSkipped, stopReason{name: "cooldown"}}
		}
	}
	result := j.retry(ctx)

	// Other runs learn the outcome first, because delivering the output can take long.
	if j.last.succeeded {
		j.shared.recordSuccess(ctx)
	} else if j.cfg.Cooldown != nil && j.last.number > 0 && j.runner.Interrupt() == 0 {
		if failures, left := j.shared.recordFailure(ctx, *j.cfg.Cooldown); left > 0 {
			defer j.say("%s; runs are skipped for the next %s", failedRuns(failures), duration.Rough(left))
		}
	}
	return j.conclude(result, j.runner.Finish())
}

// retry makes attempts for as long as the policy asks for them, and returns the policy's result.
func (j *job) retry(ctx context.Context) error {
	policy := j.cfg.Policy
	if j.shared != nil {
		policy.Gate = j.shared
	}
	call := policy.Start()
	wait, due := call.Next(ctx, time.Now())
	if policy.MaxElapsed > 0 && policy.ResetAfter == 0 {
		defer time.AfterFunc(policy.MaxElapsed, j.runner.Streams.MarkLast).Stop()
	}
	// After a wait of zero, Next has begun the attempt itself.
	for due && (wait == 0 || call.Wait(ctx)) {
		if j.waiting && j.runner.Streams.ReaderGone() {
			return &stopReason{unrepeatable, stream.ErrReaderGone.Error()}
		}
		j.last = j.makeAttempt(ctx)
		// So a retry gets some wait, however short. The state file is then read after the hook, and not before it.
		call.Record(backoff.RetryAfter(max(j.last.hint, time.Nanosecond), j.judge(j.last)))
		wait, due = call.Next(ctx, time.Now())
		j.waiting = due
		if due {
			j.betweenAttempts(ctx, wait.Round(time.Microsecond))
		}
	}
	return call.Err()
}

// makeAttempt runs the command once.
func (j *job) makeAttempt(ctx context.Context) attempt {
	a := attempt{number: j.last.number + 1, began: time.Now()}
	if a.number == j.cfg.Policy.WithDefaults().Attempts && j.cfg.Policy.ResetAfter == 0 {
		j.runner.Streams.MarkLast()
	}
	a.Result = j.runner.Attempt(attemptVariable + "=" + strconv.Itoa(a.number))
	j.report.addAttempt(a)
	a.findings, j.found = j.found, findings{}
	if a.succeeded = j.cfg.Rules.accept(a); a.succeeded && !j.cfg.Always {
		return a
	}
	if text := a.hints.unreadable; text != "" {
		j.warn(fmt.Sprintf("--hint-match found %.40q, which is ignored: it is no duration or recent date", text))
	}
	a.hint = a.hints.wait()
	j.shared.shareHint(ctx, a.hint)
	return a
}

// judge tells the policy whether and how to follow an attempt with another.
func (j *job) judge(last attempt) error {
	switch rule := j.cfg.Rules.forbid(last); {
	case last.succeeded && !j.cfg.Always:
		return nil
	case last.Ending == child.NotStarted && last.Unrepeatable != nil:
		return backoff.Permanent(&stopReason{"not-started", last.Unrepeatable.Error()})
	case last.Ending == child.PastDeadline:
		return context.DeadlineExceeded
	case rule != nil:
		return backoff.Permanent(rule)
	case last.Unrepeatable != nil:
		return backoff.Permanent(&stopReason{unrepeatable, last.Unrepeatable.Error()})
	case last.Ending.IsTimeout():
		return context.DeadlineExceeded // However long it ran, it resets nothing.
	case last.succeeded && j.cfg.Policy.Attempts == backoff.Forever && j.cfg.Policy.MaxElapsed == 0:
		// Progress restarts the limits along with the waits, so a run with a limit would never reach it.
		return backoff.Progress(backoff.ErrNotDone)
	case last.Status == 0:
		return backoff.ErrNotDone
	}
	return errors.New("exit status " + strconv.Itoa(last.Status))
}

// betweenAttempts clears the last attempt away, runs the hook, and then waits.
func (j *job) betweenAttempts(ctx context.Context, wait time.Duration) {
	j.report.addWait(wait)
	if j.last.succeeded {
		j.runner.Streams.MarkSuccess()
	}
	j.droppedOutput(j.last, j.runner.Discard())
	if ctx.Err() != nil {
		return
	}
	j.retrying(j.last, wait)
	if j.cfg.OnRetry != "" {
		hook := j.runner.Hook(j.cfg.OnRetry,
			attemptVariable+"="+strconv.Itoa(j.last.number), statusVariable+"="+strconv.Itoa(j.last.Status))
		if hook.Status != 0 {
			j.warn("--on-retry " + j.outcome(attempt{Result: hook}))
		}
	}
	// The call would count the hook's time as part of the wait. But a hook may start something that needs the wait.
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// abandon ends the process from another goroutine. The runner calls it when a
// write that nobody reads has outlasted a signal or the deadline.
func (j *job) abandon() {
	interrupt := j.runner.Interrupt()
	end := conclusion{statusOfCutoff(interrupt), reasonFor(context.DeadlineExceeded, interrupt)}
	var last sync.WaitGroup
	last.Go(func() { _ = j.report.write(end) }) // The status is a failure already.
	last.Go(func() {
		j.warn("output was lost: " + end.reason.text + ", and its reader did not take the rest within --grace")
	})
	exit := func() {
		raiseIfDue(end.status, interrupt)
		os.Exit(end.status)
	}
	time.AfterFunc(time.Second, exit) // Nobody may be reading these either.
	last.Wait()
	exit()
}
