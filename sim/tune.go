package sim

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/backoff/backoff"
)

// Tune searches for the policy that makes the fewest attempts during an outage and still meets the
// demands below. Attempts are taken to fail at once.
//
// It tries round values of Base and Cap, with doubling windows and [backoff.EqualJitter]. Less jitter
// would always save attempts, at the price of clients that return together.
type Tune struct {
	// Outlast is the length of the outage, from 1 ms to a year.
	Outlast time.Duration

	// Confidence is the least chance of outlasting it, from 0.5 to 1. One that is too close to 1 for
	// sampling to confirm gets a policy that outlasts it even if every wait is the shortest.
	Confidence float64

	// Notice is the time within which 95% of calls try again once the outage is over. It holds for
	// every shorter outage too, or the best policy would be to sleep through this one.
	Notice time.Duration

	// MaxAttempts is the most attempts that the policy may have, from 2 to 1,000. Zero means 1,000.
	MaxAttempts int
}

// A TuneResult is the policy that [Tune] found.
type TuneResult struct {
	Policy backoff.Policy

	// Survival is from the policy's check, on draws that the search did not see.
	Survival Survival
}

const (
	maxTunedAttempts = 1000
	allowedLate      = 0.05
	screeningSamples = 2000
)

// Run searches. If no policy meets the demands, the error says how far to relax each.
func (t Tune) Run(ctx context.Context, seed uint64) (TuneResult, error) {
	t.MaxAttempts = cmp.Or(t.MaxAttempts, maxTunedAttempts)
	if err := cmp.Or(
		within("outlast", t.Outlast, time.Millisecond, year),
		within("confidence (%)", 100*t.Confidence, 50, 100),
		within("notice", t.Notice, time.Millisecond, year),
		within("max attempts", t.MaxAttempts, 2, maxTunedAttempts),
	); err != nil {
		return TuneResult{}, err
	}
	candidates, err := t.screen(ctx, seed)
	if err != nil {
		return TuneResult{}, err
	}
	for _, c := range candidates {
		result, ok, err := t.complete(ctx, c.policy, seed)
		if ok || err != nil {
			return result, err
		}
	}
	return TuneResult{}, t.impossible()
}

// A candidate is a schedule, as yet with no limit.
type candidate struct {
	policy   backoff.Policy
	attempts float64
}

// screen returns the schedules that a small sample does not rule out, the most sparing first.
func (t Tune) screen(ctx context.Context, seed uint64) ([]candidate, error) {
	if t.Outlast/t.Notice > 2*time.Duration(t.MaxAttempts) {
		return nil, nil
	}
	samples := min(screeningSamples, max(100, int(100_000/(t.Outlast/t.Notice+1))))
	// A longer cap than this notices late, or has nothing left to save.
	top := min(t.Notice+t.Notice/2, roundUp(2*t.Outlast))
	var candidates []candidate
	for _, limit := range roundDurations(top/3, top) {
		for _, base := range roundDurations(limit/3, limit) {
			policy := backoff.Policy{Attempts: backoff.Forever - 1, Base: base, Cap: limit, Jitter: backoff.EqualJitter}
			trial, err := tryOutage(ctx, simulated(policy, waitStream.source(seed)), t.Outlast, t.Notice, samples)
			if err != nil {
				return nil, err
			}
			attempts := trial.meanAttempts()
			if trial.lateShare() <= allowedLate+5*lateError(trial) && attempts < 1.1*float64(t.MaxAttempts) {
				candidates = append(candidates, candidate{policy, attempts})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.attempts, b.attempts) })
	return candidates, nil
}

// lateError is the standard error of a share of late calls that is near the allowed one.
func lateError(t *trial) float64 {
	return math.Sqrt(allowedLate * (1 - allowedLate) / float64(t.calls))
}

// complete gives a schedule the attempts that it needs, and checks the policy with fresh draws.
func (t Tune) complete(ctx context.Context, policy backoff.Policy, seed uint64) (result TuneResult, ok bool, err error) {
	search, err := tryOutage(ctx, simulated(policy, waitStream.source(seed)), t.Outlast, t.Notice, maxSamples)
	if err != nil || search.lateShare() > allowedLate-2*lateError(search) {
		return TuneResult{}, false, err
	}
	if policy.Attempts = t.attemptsNeeded(policy, search); policy.Attempts > t.MaxAttempts {
		return TuneResult{}, false, nil
	}
	check, err := tryOutage(ctx, simulated(policy, checkStream.source(seed)), t.Outlast, t.Notice, maxSamples)
	if err != nil {
		return TuneResult{}, false, err
	}
	survival := check.survival()
	if survival.Chance < t.Confidence || survival.Notice > t.Notice || check.lateShare() > allowedLate {
		return TuneResult{}, false, nil
	}
	return TuneResult{policy, survival}, true, nil
}

// attemptsNeeded returns the fewest with which the chance of giving up too soon is low enough, even
// allowing three standard errors for the luck of the sample.
func (t Tune) attemptsNeeded(policy backoff.Policy, search *trial) int {
	allowed := (1 - t.Confidence) * float64(search.calls)
	unlucky := failingCall{policy: simulated(policy, lowest)}
	certain := unlucky.runUntil(t.Outlast, backoff.Forever)
	needed, gaveUp := certain, 0.0
	for attempts := len(search.attempts); attempts >= 2; attempts-- {
		if attempts < len(search.attempts) {
			gaveUp += float64(search.attempts[attempts])
		}
		if gaveUp+3*math.Sqrt(gaveUp)+7 > allowed {
			break
		}
		needed = attempts
	}
	return min(needed, certain)
}

// impossible suggests demands that are sure to be met: by waits from half of Notice up to Notice.
func (t Tune) impossible() error {
	waits := time.Duration(t.MaxAttempts - 1)
	notice := roundUp(2 * (t.Outlast/waits + 1))
	outlast := roundDown(min(roundDown(t.Notice)/2, year/waits) * waits) //nolint:durationcheck // waits is a count
	advice := fmt.Sprintf("relax notice to %v", notice)
	if outlast > 0 {
		advice += fmt.Sprintf(", or outlast to %v", outlast)
	}
	if t.MaxAttempts < maxTunedAttempts {
		advice += ", or allow more attempts"
	}
	return fmt.Errorf("sim: no jittered policy of up to %d attempts outlasts %v and notices the recovery within %v; %s",
		t.MaxAttempts, t.Outlast, t.Notice, advice)
}

// roundDurations returns, in order, the durations from least to most that people would write.
func roundDurations(least, most time.Duration) []time.Duration {
	var round []time.Duration
	for _, scale := range []struct{ unit, from, below time.Duration }{
		{time.Millisecond, time.Millisecond, time.Second},
		{time.Second, time.Second, 2 * time.Minute},
		{time.Minute, 2 * time.Minute, 2 * time.Hour},
		{time.Hour, 2 * time.Hour, 4 * year},
	} {
		for tenth := scale.unit / 10; 10*tenth < scale.below; tenth *= 10 {
			for _, tenths := range []int{10, 12, 14, 15, 16, 18, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90} {
				if d := time.Duration(tenths) * tenth; max(least, scale.from) <= d && d <= min(most, scale.below-1) {
					round = append(round, d)
				}
			}
		}
	}
	return round
}

func roundUp(d time.Duration) time.Duration { return roundDurations(d, backoff.NoLimit)[0] }

// roundDown is zero for less than 1 ms.
func roundDown(d time.Duration) time.Duration { return slices.Max(append(roundDurations(0, d), 0)) }
