package scope

import (
	"errors"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func TestPacerIsKeptWhileItsLimitLasts(t *testing.T) {
	throttle := backoff.Throttled(errors.New("slow down"))
	quota := func(q backoff.Quota) backoff.Outcome { return backoff.Outcome{Quotas: []backoff.Quota{q}} }
	for name, test := range map[string]struct {
		outcome backoff.Outcome
		want    time.Duration
	}{
		"a success":        {backoff.Outcome{}, 0},
		"a throttle":       {backoff.Outcome{Err: throttle}, troubleTime},
		"a hint":           {backoff.Outcome{Err: throttle, Hint: time.Hour}, time.Hour + troubleTime},
		"busy with a hint": {backoff.Outcome{Busy: true, Hint: time.Hour}, time.Hour + troubleTime},
		"an endless hint":  {backoff.Outcome{Err: throttle, Hint: backoff.NoLimit}, longestKeep + troubleTime},
		"an ample quota":   {quota(backoff.Quota{Limit: 100, Remaining: 50, Reset: time.Hour}), 0},
		"a low quota":      {quota(backoff.Quota{Limit: 100, Remaining: 49, Reset: time.Hour}), time.Hour},
		"an endless quota": {quota(backoff.Quota{Reset: backoff.NoLimit}), longestKeep},
	} {
		if got := worthKeeping(test.outcome); got != test.want {
			t.Errorf("%s: kept for %v, want %v", name, got, test.want)
		}
	}
}
