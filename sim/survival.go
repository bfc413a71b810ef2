package sim

import (
	"context"
	"slices"
	"time"

	"github.com/backoff/backoff"
)

// Survival describes a call that meets an outage, which begins with its first attempt.
type Survival struct {
	// Chance is that of making an attempt once the outage is over.
	Chance float64

	// Attempts is the mean number made during the outage.
	Attempts float64

	// Notice is the time from the outage's end to that attempt: the 95th percentile, among the calls
	// that make it.
	Notice time.Duration

	// Samples is the number of calls that these figures come from.
	Samples int
}

// A trial is many calls, each against the same outage.
type trial struct {
	calls    int
	attempts []int           // attempts[n] calls made n attempts during the outage
	notices  []time.Duration // of the calls that outlasted it

	// An outage could as well have ended at any of these evenly spaced moments. For each, these are the
	// changes since the one before in the calls that would outlast it, and in those that would notice late.
	spacing        time.Duration
	outlasts, late []int
}

// tryOutage samples up to most calls. If notice is set, it also counts those that would take longer.
func tryOutage(ctx context.Context, policy backoff.Policy, outage, notice time.Duration, most int) (*trial, error) {
	f := failingCall{policy: policy}
	attempts := f.runUntil(outage, maxPlanAttempts+1)
	if attempts > maxPlanAttempts {
		return nil, errLongCall()
	}
	t := &trial{calls: min(samplesFor(attempts), most)}
	if notice > 0 {
		t.spacing = max(min(outage, notice)/50, 1)
		moments := outage/t.spacing + 2
		t.outlasts, t.late = make([]int, moments), make([]int, moments)
	}
	for range t.calls {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		t.follow(&f, outage, notice)
	}
	return t, nil
}

func (t *trial) follow(f *failingCall, outage, notice time.Duration) {
	f.start()
	attempts := 0
	for trying := true; trying && f.now < outage; attempts++ {
		failed := f.now
		trying = f.retry()
		if notice > 0 && f.now-notice > failed {
			t.mark(t.late, failed, f.now-notice)
		}
	}
	if notice > 0 {
		t.mark(t.outlasts, 0, f.now)
	}
	if f.now >= outage {
		t.notices = append(t.notices, f.now-outage)
	}
	for len(t.attempts) <= attempts {
		t.attempts = append(t.attempts, 0)
	}
	t.attempts[attempts]++
}

// mark counts a call at the moments in [from, to).
func (t *trial) mark(changes []int, from, to time.Duration) {
	moment := func(at time.Duration) int { return int(min((at+t.spacing-1)/t.spacing, time.Duration(len(changes)-1))) }
	changes[moment(from)]++
	changes[moment(to)]--
}

// lateShare returns the share of calls that notice late, at the worst moment for the outage to end.
func (t *trial) lateShare() (worst float64) {
	var outlasts, late int
	for moment := range len(t.late) - 1 {
		outlasts, late = outlasts+t.outlasts[moment], late+t.late[moment]
		worst = max(worst, ratio(late, outlasts))
	}
	return worst
}

func (t *trial) meanAttempts() float64 {
	sum := 0
	for attempts, calls := range t.attempts {
		sum += attempts * calls
	}
	return ratio(sum, t.calls)
}

func (t *trial) survival() Survival {
	s := Survival{Chance: ratio(len(t.notices), t.calls), Attempts: t.meanAttempts(), Samples: t.calls}
	if len(t.notices) > 0 {
		slices.Sort(t.notices)
		s.Notice = percentile(t.notices, 95)
	}
	return s
}
