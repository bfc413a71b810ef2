package backoff_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/backoff/backoff"
)

func TestEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []backoff.Event
		p := backoff.Policy{Attempts: 3, Base: sec, Jitter: backoff.NoJitter}
		p.Observe = func(_ context.Context, e backoff.Event) { events = append(events, e) }
		do(t.Context(), p, fail)
		do(t.Context(), p, script(nil))
		want := []backoff.Event{
			{Attempt: 1, Err: errDown, Wait: sec},
			{Attempt: 2, Err: errDown, Wait: 2 * sec, Elapsed: sec},
			{Attempt: 3, Err: errDown, Elapsed: 3 * sec, Done: true, Reason: backoff.ErrAttempts},
			{Attempt: 1, Done: true},
		}
		if !slices.Equal(events, want) {
			t.Errorf("got  %v\nwant %v", events, want)
		}
	})
}

func TestLogLevelOfACallWithNoAttempt(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, attempts := range map[string]int{"level=INFO msg=canceled": 1, `level=ERROR msg="gave up"`: -1} {
		var out strings.Builder
		do(ended, backoff.Policy{Attempts: attempts, Observe: backoff.Log(slog.New(slog.NewTextHandler(&out, nil)))}, fail)
		if !strings.Contains(out.String(), want) {
			t.Errorf("got %swant %s", &out, want)
		}
	}
}

func TestLog(t *testing.T) {
	const retrying = `level=WARN msg=retrying attempt=1 wait=1s error="connection refused"` + "\n"
	tests := []struct {
		errs []error
		want string
	}{
		{[]error{nil}, ""},
		{[]error{errDown, nil}, retrying + `level=INFO msg="succeeded after retrying" attempt=2 elapsed=1s` + "\n"},
		{[]error{errDown}, retrying + `level=ERROR msg="gave up" attempt=2 elapsed=1s reason="no attempts left" error="connection refused"` + "\n"},
		{[]error{backoff.ErrNotDone, backoff.Permanent(errDown)}, `level=INFO msg="polling again" attempt=1 wait=1s error="not done yet"` + "\n" +
			`level=INFO msg="not retrying" attempt=2 elapsed=1s error="connection refused"` + "\n"},
	}
	synctest.Test(t, func(t *testing.T) {
		for _, test := range tests {
			var out strings.Builder
			p := every(sec, 2)
			p.Observe = backoff.Log(slog.New(slog.NewTextHandler(&out, nil)))
			do(t.Context(), p, script(test.errs...))
			var got strings.Builder
			for line := range strings.Lines(out.String()) {
				_, afterTime, _ := strings.Cut(line, " ")
				got.WriteString(afterTime)
			}
			if got.String() != test.want {
				t.Errorf("got\n%swant\n%s", &got, test.want)
			}
		}
	})
}
