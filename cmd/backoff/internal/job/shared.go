package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/duration"
)

// maxSharedHint keeps a pattern that matched the wrong number, such as an
// ID, from holding every run for years.
const maxSharedHint = 24 * time.Hour

// sharedState is this run's use of the state file. It is the policy's gate, and
// delays attempts while a hint holds all runs. A nil sharedState shares nothing.
type sharedState struct {
	file      *stateFile
	narrator  *narrator
	atStart   snapshot
	warned    bool
	knownHold time.Time // identifies the latest hold that the user has heard of
}

var _ backoff.Gate = (*sharedState)(nil)

// openSharedState fails for a file that is the wrong one. A file that only cannot be
// used now does not stop the run: the disk may be full, or root may have made the file.
func openSharedState(ctx context.Context, cfg Config, narrator *narrator) (*sharedState, error) {
	path := cfg.StatePath
	if path == "" {
		return nil, nil
	}
	if files := cfg.Streams.Files; sameFileAmong(path, files.Stdin, files.Stdout, files.Stderr) != nil {
		return nil, fmt.Errorf("--state: %s is one of the standard streams; name a file of its own", path)
	}
	s := &sharedState{file: &stateFile{path: followLinks(path), clock: time.Now}, narrator: narrator}
	var err error
	s.atStart, err = s.file.update(ctx, func(st *state, _ time.Time) { st.stamp() }) // This creates the file.
	wrongFile := s.atStart.now.IsZero() && !errors.Is(err, fs.ErrPermission)
	if noFolder := s.atStart.info == nil && errors.Is(err, fs.ErrNotExist); wrongFile || noFolder {
		return nil, fmt.Errorf("--state: %w", err)
	}
	stateInfo, stateErr := os.Stat(path)
	reportInfo, reportErr := os.Stat(cfg.ReportPath)
	if path == cfg.ReportPath || stateErr == nil && reportErr == nil && os.SameFile(stateInfo, reportInfo) {
		return nil, fmt.Errorf("--state: %s is also the file of --report; name two files", path)
	}
	s.warnOnce(err)
	return s, nil
}

func (s *sharedState) warnOnce(err error) {
	if err != nil && !s.warned {
		s.warned = true
		s.narrator.warn("--state: " + err.Error() + "; other runs may not learn of this one")
	}
}

// update changes the state of a run that has begun. A failure does not stop the run.
func (s *sharedState) update(ctx context.Context, change func(*state, time.Time)) (after snapshot, ok bool) {
	after, err := s.file.update(ctx, change)
	s.warnOnce(err)
	return after, err == nil
}

// cooldown returns the number of failed runs in a row, and how much of their cooldown is left.
func (s snapshot) cooldown() (failures int, left time.Duration) {
	return s.Failures, s.Cooldown.left(s.now)
}

// recordSuccess clears the cooldown.
func (s *sharedState) recordSuccess(ctx context.Context) {
	if s != nil {
		s.update(ctx, func(st *state, _ time.Time) { st.Failures, st.Cooldown = 0, pause{} })
	}
}

// recordFailure counts a failed run, and starts the cooldown that follows it.
// Runs that overlap have met the same fault, so only the first to fail counts.
func (s *sharedState) recordFailure(ctx context.Context, cooldown backoff.Policy) (failures int, left time.Duration) {
	after, ok := s.update(ctx, func(st *state, now time.Time) {
		if !st.hasFailureSince(s.atStart.state) {
			st.Failures = min(st.Failures, math.MaxInt32-1) + 1
			st.Cooldown.extend(now, cooldown.Delay(st.Failures))
		}
	})
	if !ok {
		return 0, 0
	}
	return after.cooldown()
}

// shareHint holds all runs for the length of a hint. The job calls it directly,
// because the policy does not give a gate the hint of an attempt with status 0.
func (s *sharedState) shareHint(ctx context.Context, hint time.Duration) {
	if s == nil || hint == 0 {
		return
	}
	after, _ := s.update(ctx, func(st *state, now time.Time) { st.Hold.extend(now, min(hint, maxSharedHint)) })
	s.knownHold = after.now
}

// holdLeft returns how much longer all runs are held.
func (s *sharedState) holdLeft(ctx context.Context) time.Duration {
	seen, _ := s.update(ctx, func(*state, time.Time) {})
	left := seen.Hold.left(seen.now)
	if left > 0 && !seen.Hold.Set.Equal(s.knownHold) {
		s.knownHold = seen.Hold.Set
		s.narrator.say("another run got a hint, which holds this one for %s", duration.Rough(left))
	}
	return left
}

// Reserve lengthens the wait before a retry to the end of the hold.
func (s *sharedState) Reserve(ctx context.Context, _ time.Time, _ *backoff.Turn) (time.Duration, error) {
	return s.holdLeft(ctx), nil
}

// Admit delays an attempt to the end of the hold.
func (s *sharedState) Admit(ctx context.Context, _ time.Time, _ *backoff.Turn) (time.Duration, error) {
	return s.holdLeft(ctx), nil
}

// Record does nothing. See shareHint.
func (*sharedState) Record(context.Context, time.Time, *backoff.Turn, backoff.Outcome) {}
