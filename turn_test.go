package backoff_test

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

// A turnGate answers Admit with a function of the test's.
type turnGate struct {
	scriptedGate
	admit func(now time.Time, t *backoff.Turn) time.Duration
}

func (g *turnGate) Admit(ctx context.Context, now time.Time, t *backoff.Turn) (time.Duration, error) {
	if delay := g.admit(now, t); delay > 0 {
		return delay, nil
	}
	return g.scriptedGate.Admit(ctx, now, t)
}

var errFull = errors.New("the room is full")

// queueFor keeps calls in a queue for a time, and then wakes them.
func queueFor(d, expected time.Duration) *turnGate {
	opens := time.Now().Add(d)
	return &turnGate{admit: func(now time.Time, t *backoff.Turn) time.Duration {
		if !now.Before(opens) {
			return 0
		}
		time.AfterFunc(opens.Sub(now), t.Wake)
		t.Queue(expected, errFull)
		return backoff.NoLimit
	}}
}

func TestAQueue(t *testing.T) {
	bubble(t, "is not bound by an unset MaxHint", func(t *testing.T) {
		var queued time.Duration
		p := gated(queueFor(time.Hour, time.Hour), 3)
		p.Observe = func(_ context.Context, e backoff.Event) { queued = e.Queued }
		do(t.Context(), p, script(errDown, nil)).wantStarts(t, time.Hour, time.Hour+sec)
		if queued != time.Hour {
			t.Errorf("Queued is %v", queued)
		}
	})
	for expected, at := range map[time.Duration]time.Duration{0: time.Minute, time.Hour: 0} {
		bubble(t, "ends at a written limit", func(t *testing.T) {
			for reason, p := range map[error]backoff.Policy{
				backoff.ErrMaxHint: {MaxHint: time.Minute}, backoff.ErrMaxElapsed: {MaxElapsed: time.Minute},
			} {
				g := queueFor(time.Hour, expected)
				p.Gate = g
				r := do(t.Context(), p, fail)
				r.wantGaveUp(t, reason, at)
				wantIs(t, r.err, errFull)
				g.want(t, "abandoned")
			}
		})
	}
	bubble(t, "wakes an event loop", func(t *testing.T) {
		call, woken := gated(queueFor(time.Hour, 0), 3).Start(), make(chan struct{}, 1)
		call.OnWake(func() { woken <- struct{}{} })
		if wait, _ := call.Next(t.Context(), time.Now()); wait != backoff.NoLimit {
			t.Errorf("the wait is %v", wait)
		}
		<-woken
		if wait, ok := call.Next(t.Context(), time.Now()); wait != 0 || !ok {
			t.Errorf("after the wake, Next gives %v, %v", wait, ok)
		}
	})
	bubble(t, "is polled by a loop that cannot be woken", func(t *testing.T) {
		call, began := gated(queueFor(time.Hour, 0), 3).Start(), time.Now()
		for wait := time.Duration(1); wait > 0; wait, _ = call.Next(t.Context(), time.Now()) {
			time.Sleep(wait)
		}
		if took := time.Since(began); took < time.Hour || took > time.Hour+time.Hour/8 {
			t.Errorf("the attempt began after %v", took)
		}
	})
}

func TestCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, g := range map[string]*turnGate{"abandoned": queueFor(time.Hour, 0), "admit abandoned": queueFor(0, 0)} {
			call := gated(g, 3).Start()
			call.Next(t.Context(), time.Now())
			call.Cancel(t.Context(), time.Now())
			call.Cancel(t.Context(), time.Now())
			wantIs(t, call.Err(), context.Canceled)
			g.want(t, want)
		}
	})
}

func TestTakenThrottlesCountOnlyAgainstWrittenAttempts(t *testing.T) {
	throttles := slices.Repeat([]error{backoff.Throttled(errDown), backoff.Busy(errDown)}, 10)
	for attempts, want := range map[int]int{0: 20 + 6, 4: 4} {
		synctest.Test(t, func(t *testing.T) {
			g := &turnGate{admit: func(_ time.Time, t *backoff.Turn) time.Duration { t.TakeThrottle(); t.TakeBusy(); return 0 }}
			r := do(t.Context(), backoff.Policy{Attempts: attempts, Gate: g, Rand: longest}, script(append(throttles, errDown)...))
			r.wantAttempts(t, want)
			if first := g.outcomes[0]; !first.Paced || first.Verdict != backoff.Abandoned || g.log[2] != "admit" {
				t.Errorf("the gate heard %+v, and saw %v", first, g.log)
			}
			if r.took > time.Duration(want)*8*sec {
				t.Errorf("the waits grew past 8s, to %v in all", r.took)
			}
		})
	}
}

// A hastyGate limits every wait.
type hastyGate struct {
	scriptedGate
	limit time.Duration
}

func (g *hastyGate) Reserve(_ context.Context, _ time.Time, t *backoff.Turn) (time.Duration, error) {
	t.LimitWait(g.limit)
	return 0, nil
}

func TestAGateCanShortenAWaitButNotAHint(t *testing.T) {
	for _, test := range []struct{ limit, hint, want time.Duration }{
		{100 * ms, 0, 100 * ms},
		{100 * ms, 300 * ms, 300 * ms},
		{sec, 0, 500 * ms},
		{0, 0, 500 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			policy := backoff.Policy{Jitter: backoff.NoJitter, Gate: &hastyGate{limit: test.limit}}
			if r := do(t.Context(), policy, script(backoff.RetryAfter(test.hint, errDown), nil)); r.took != test.want {
				t.Errorf("%+v: waited for %v", test, r.took)
			}
		})
	}
}

func TestWhatATurnTellsAndAnAttemptReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turn *backoff.Turn
		g := &turnGate{admit: func(_ time.Time, t *backoff.Turn) time.Duration { turn = t; return 0 }}
		quota, ctx := backoff.Quota{Name: "q", Remaining: 3}, backoff.WithPriority(backoff.WithCost(withTimeout(t, sec), 12), 2)
		do(ctx, backoff.Policy{Gate: g, AttemptTimeout: sec}, func(ctx context.Context) error {
			backoff.ReportQuotas(ctx, quota)
			return nil
		})
		if deadline, _ := turn.Deadline(); turn.Cost() != 12 || turn.Priority() != 2 || time.Until(deadline) != sec {
			t.Errorf("cost %v, priority %v, deadline %v", turn.Cost(), turn.Priority(), deadline)
		}
		if zero := new(backoff.Turn); turn.Patience() != 15500*ms || zero.Patience() != 15500*ms || zero.Cost() != 1 {
			t.Errorf("patience %v; the zero Turn has %v and the cost %v", turn.Patience(), zero.Patience(), zero.Cost())
		}
		if got := g.outcomes[0].Quotas; !slices.Equal(got, []backoff.Quota{quota}) {
			t.Errorf("the gate heard of %v", got)
		}
	})
}

func TestAQueueCanReadProgressAndAVerdict(t *testing.T) {
	err := backoff.WithVerdict(backoff.Progress(errDown), backoff.Healthy)
	if verdict, found := backoff.VerdictOf(err); !backoff.IsProgress(err) || !found || verdict != backoff.Healthy {
		t.Errorf("progress %v, verdict %v, %v", backoff.IsProgress(err), verdict, found)
	}
	if _, found := backoff.VerdictOf(errDown); found || backoff.IsProgress(errDown) {
		t.Error("a plain error has marks")
	}
}

func TestLogTellsOfALongHoldAndHidesURLs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := backoff.Policy{Attempts: 1, Observe: backoff.Log(slog.New(slog.NewTextHandler(&log, nil)))}
		for _, hold := range []time.Duration{100 * ms, 4 * sec} {
			p.Gate = queueFor(hold, 0)
			do(t.Context(), p, script(nil))
		}
		if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "queued=4s") {
			t.Errorf("the log is %q", got)
		}
		do(t.Context(), p, script(&url.Error{Op: "Get", URL: "https://a.test/secret?api_key=secret", Err: errDown}))
		if got := log.String(); strings.Contains(got, "secret") || !strings.Contains(got, "a.test") {
			t.Errorf("the log is %q", got)
		}
	})
}
