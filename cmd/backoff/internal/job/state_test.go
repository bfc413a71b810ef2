package job

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storedSample is a file as version 1 writes it. Never change it: users have files like it.
func storedSample(t *testing.T) string {
	data, err := os.ReadFile("testdata/state-v1.json")
	must(t, err)
	return string(data)
}

func TestStoredStateKeepsOpening(t *testing.T) {
	sample := storedSample(t)
	now := time.Date(2026, 3, 2, 9, 15, 14, 118109645, time.UTC)
	for name, text := range map[string]string{
		"as written":       sample,
		"saved by Notepad": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"on one line":      strings.Join(strings.Fields(sample), ""),
		"in another zone":  strings.Replace(sample, "09:45:04.118109645Z", "10:45:04.118109645+01:00", 1),
	} {
		s, err := decodeState([]byte(text))
		if err != nil || s.Failures != 3 || s.Cooldown.left(now) != 1790*time.Second ||
			s.Hold.left(now) != 20481890355 {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}

	s, _ := decodeState([]byte(sample))
	if written, err := s.encode(); string(written) != sample || err != nil {
		t.Errorf("version 1 is now written as\n%s%v", written, err)
	}
}

func TestOtherContentIsRefusedWithItsCause(t *testing.T) {
	sample := storedSample(t)
	edit := func(old, edited string) string { return strings.Replace(sample, old, edited, 1) }
	for text, want := range map[string]string{
		"null":                                  "is not a state file",
		"[]":                                    "is not a state file",
		`{"version": "1.0.0"}`:                  "is not a state file",
		"\x00\x00\x00":                          "is not a state file",
		edit("backoff-state", "other"):          "is not a state file",
		edit(`: 1,`, `: 2, "new": true,`):       "has version 2",
		edit(`"version": 1,`, ``):               `"version" is missing`,
		edit(`"failures"`, `"failure"`):         `unknown field "failure"`,
		edit(`: 3,`, `: -3,`):                   `"failures" is negative`,
		edit(`1800`, `1e300`):                   "out of range",
		edit(`30.5`, `0`):                       "out of range",
		edit(`2026-03-02T09:45`, `tomorrow`):    "is not a time such as",
		edit(`30.5`, `"30.5"`):                  `"hold.seconds" cannot be a JSON string`,
		`backoff run --state "backoff-state" x`: "is not a state file",
		sample[:len(sample)/2]:                  "is damaged",
		sample + sample:                         "is damaged",
	} {
		if _, err := decodeState([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// sharing returns a run's view of a state file, on a wall clock that is *skew ahead of the real one.
func sharing(t *testing.T, path string, skew *time.Duration) *sharedState {
	cfg := Config{StatePath: path, Quiet: true}
	s, err := openSharedState(t.Context(), cfg, newNarrator(cfg))
	must(t, err)
	s.file.clock = func() time.Time { return time.Now().Add(*skew) }
	return s
}

func TestClockThatStepsBackDuringAHold(t *testing.T) {
	for _, step := range []time.Duration{0, 20 * time.Second, 365 * 24 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			path, skew := filepath.Join(t.TempDir(), "state"), new(time.Duration)
			sharing(t, path, skew).shareHint(t.Context(), time.Minute)
			began := time.Now()
			call := backoff.Policy{Gate: sharing(t, path, skew)}.Start()
			wait, _ := call.Next(t.Context(), began)
			time.Sleep(wait / 2)
			*skew = -step
			sharing(t, path, skew).holdLeft(t.Context()) // Another run notices the step first.

			longest := wait/2 + min(step+wait/2, time.Minute)*11/10 // After the step, at most the whole hold is left.
			if !call.Wait(t.Context()) || time.Since(began) < time.Minute || time.Since(began) > longest {
				t.Errorf("after a step of %v, a hint of 1m held the run for %v: %v", step, time.Since(began),
					call.Err())
			}
			if left := sharing(t, path, skew).holdLeft(t.Context()); left != 0 {
				t.Errorf("after a step of %v, a later run is held for %v", step, left)
			}
		})
	}
}

func TestOnlyALaterEndReplacesAHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, skew := filepath.Join(t.TempDir(), "state"), new(time.Duration)
		run := sharing(t, path, skew)
		for _, test := range []struct{ hint, want time.Duration }{
			{time.Hour, time.Hour}, {10 * time.Minute, 40 * time.Minute},
			{30 * time.Minute, 30 * time.Minute}, {0, 10 * time.Minute}, {0, 0},
		} {
			sharing(t, path, skew).shareHint(t.Context(), test.hint)
			if got := run.holdLeft(t.Context()); got != test.want {
				t.Errorf("after a hint of %v the hold is %v, want %v", test.hint, got, test.want)
			}
			time.Sleep(20 * time.Minute)
		}
	})
}

func TestLongestCooldownCanBeReadAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	sharing(t, path, new(time.Duration)).recordFailure(t.Context(),
		backoff.Policy{Growth: backoff.Steps{backoff.NoLimit}, Jitter: backoff.NoJitter})
	if failures, left := sharing(t, path, new(time.Duration)).atStart.cooldown(); failures != 1 ||
		left < backoff.NoLimit/2 {
		t.Errorf("got %d failures and %v", failures, left)
	}
}

func TestRunsThatOverlapCountOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "state")
		begin := func() *sharedState { return sharing(t, path, new(time.Duration)) }
		cooldown := backoff.Policy{Growth: backoff.Steps{5 * time.Minute, 30 * time.Minute}, Jitter: backoff.NoJitter}
		fail := func(run *sharedState, wantFailures int, wantLeft time.Duration) {
			t.Helper()
			time.Sleep(time.Minute)
			if failures, left := run.recordFailure(t.Context(), cooldown); failures != wantFailures ||
				left != wantLeft {
				t.Fatalf("got %d failures and %v, want %d and %v", failures, left, wantFailures, wantLeft)
			}
		}
		first, second, slow := begin(), begin(), begin()
		fail(first, 1, 5*time.Minute)
		fail(second, 1, 4*time.Minute)
		time.Sleep(time.Hour)
		fail(slow, 1, 0)

		// A success in between brings the count back to what a run found when it began.
		slow = begin()
		begin().recordSuccess(t.Context())
		fail(begin(), 1, 5*time.Minute)
		fail(slow, 1, 4*time.Minute)

		time.Sleep(time.Hour)
		slow = begin()
		fail(begin(), 2, 30*time.Minute)
		begin().recordSuccess(t.Context())
		fail(slow, 1, 5*time.Minute)
	})
}

func countOne(s *state, _ time.Time) { s.Failures++ }

func TestChangesAtOnceLoseNothing(t *testing.T) {
	file := &stateFile{path: filepath.Join(t.TempDir(), "state"), clock: time.Now}
	var runs sync.WaitGroup
	for range 50 {
		runs.Go(func() {
			if _, err := file.update(t.Context(), countOne); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if s, err := file.read(); s.Failures != 50 {
		t.Errorf("50 changes were counted as %d: %v", s.Failures, err)
	}
}

func TestFileCanBeDeletedAtAnyMoment(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	ctx, stop := context.WithCancel(t.Context())
	var deleter sync.WaitGroup
	defer deleter.Wait()
	defer stop()
	deleter.Go(func() {
		for ctx.Err() == nil {
			os.Remove(path)
		}
	})
	for range 300 {
		run := sharing(t, path, new(time.Duration))
		run.shareHint(ctx, time.Nanosecond)
		if run.warned {
			t.Fatal("the run could not use the file")
		}
	}
}

func TestLockThatIsNeverReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := sharing(t, filepath.Join(t.TempDir(), "state"), new(time.Duration)).file
		before, _ := os.ReadFile(file.path)
		held, err := file.lock(t.Context(), nil)
		must(t, err)
		defer held.Close()

		for deadline, want := range map[time.Duration]string{time.Hour: "30s", time.Second: "1s", 0: "250ms"} {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			_, err := file.update(ctx, countOne)
			cancel()
			after, _ := os.ReadFile(file.path)
			if err == nil || !strings.HasSuffix(err.Error(), "locked for "+want) || !bytes.Equal(before, after) {
				t.Errorf("got %v, want a wait of %s, and the file is %s", err, want, after)
			}
		}
	})
}
