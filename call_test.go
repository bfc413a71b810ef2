package backoff_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

func TestNextFollowsTheGivenClock(t *testing.T) {
	call := every(10*sec, 3).Start()
	steps := []struct {
		at, wait time.Duration
		ok       bool
		attempts int
	}{
		{0, 0, true, 1},
		{sec, 10 * sec, true, 1},
		{4 * sec, 7 * sec, true, 1}, // too early
		{11 * sec, 0, true, 2},
		{11 * sec, 10 * sec, true, 2},
		{time.Hour, 0, true, 3}, // late
		{time.Hour, 0, false, 3},
		{0, 0, false, 3},
	}
	for _, step := range steps {
		wait, ok := call.Next(t.Context(), time.Time{}.Add(step.at))
		if wait != step.wait || ok != step.ok || call.Attempts() != step.attempts {
			t.Fatalf("got %v, %v after %d attempts; want %+v", wait, ok, call.Attempts(), step)
		}
		call.Record(errDown)
	}
	call.Record(nil)
	wantIs(t, call.Err(), backoff.ErrAttempts, errDown)
}

func TestNextNoticesCancellationDuringAWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	call, now := every(time.Hour, 3).Start(), time.Now()
	call.Next(ctx, now)
	call.Next(ctx, now)
	cancel()
	if wait, ok := call.Next(ctx, now); wait != 0 || ok {
		t.Errorf("got %v, %v; want the end", wait, ok)
	}
	wantIs(t, call.Err(), context.Canceled)
}

func TestWaitFinishesAWaitThatNextBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, began := every(10*sec, 3).Start(), time.Now()
		call.Wait(t.Context())
		call.Next(t.Context(), began)
		time.Sleep(sec)
		if !call.Wait(t.Context()) || time.Since(began) != 10*sec || call.Attempts() != 2 {
			t.Errorf("attempt %d began after %v, want the second after 10s", call.Attempts(), time.Since(began))
		}
	})
}

func TestMissingRecordIsAFailure(t *testing.T) {
	policy := every(0, 3)
	policy.RetryIf = func(err error) bool { return same(err, errDown) }
	call := policy.Start()
	call.Record(nil)
	for call.Wait(t.Context()) {
		if call.Attempts() == 1 {
			call.Record(errDown)
		}
	}
	const want = "gave up after 3 attempts (no attempts left): the attempt's outcome was not recorded"
	if err := call.Err(); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
