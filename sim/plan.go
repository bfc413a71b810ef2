package sim

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/backoff/backoff"
)

// Plan follows one call whose attempts fail at once, for as long as its policy keeps trying.
// A call that would make over 2,000,000 attempts, and then give up, is too large.
type Plan struct {
	Policy backoff.Policy

	// Outage, if set, is the length of an outage that begins with the first attempt.
	Outage time.Duration
}

// A PlanResult describes a policy. Its percentiles and chances come from up to 100,000 sampled calls.
type PlanResult struct {
	// Retries lists the retries in order. Of more than 50, it lists those that lead up to the steady
	// state, up to 50, and then the last if the policy sets Attempts and no MaxElapsed.
	Retries []Retry

	// MostRetries is the most that a call makes: [backoff.Forever] if it never gives up, and under
	// MaxElapsed the most that a sampled call made.
	MostRetries int

	// Steady is the wait at which a policy with no limit on its attempts settles; its Number is zero.
	// It is nil for other policies, where the waits grow without end, and where MaxElapsed comes first.
	Steady *Retry

	// The time until the call gives up, at the 1st, 50th and 99th percentile, or zero if it never does.
	// [backoff.NoLimit] stands for 292 years or more.
	P1, P50, P99 time.Duration

	// Worst is that time if every wait is the longest, and every attempt lasts for AttemptTimeout.
	Worst time.Duration

	// Survival is set if the plan has an Outage.
	Survival Survival
}

// A Retry describes the wait before one retry.
type Retry struct {
	Number                  int // from 1, so that it is attempt Number + 1
	Shortest, Mean, Longest time.Duration

	// Chance is that of getting as far as this retry, which is 1 unless MaxElapsed comes first.
	Chance float64
}

const (
	maxListed       = 50
	maxPlanAttempts = 2_000_000
	sampledAttempts = 2_000_000 // for one figure
	maxSamples      = 100_000
)

// samplesFor returns how many calls to sample if each makes so many attempts. Long calls need
// few, because a sum of many waits varies little.
func samplesFor(attempts int) int { return min(max(sampledAttempts/attempts, 5), maxSamples) }

// Run works out the plan.
func (p Plan) Run(ctx context.Context, seed uint64) (PlanResult, error) {
	if err := cmp.Or(p.Policy.Validate(), within("outage", p.Outage, 0, 100*year)); err != nil {
		return PlanResult{}, err
	}
	policy := simulated(p.Policy, waitStream.source(seed))
	result := PlanResult{MostRetries: backoff.Forever}
	var seen []waitsSeen
	if policy.Attempts != backoff.Forever || policy.MaxElapsed > 0 {
		var err error
		if seen, result.MostRetries, err = result.sampleEnds(ctx, policy); err != nil {
			return PlanResult{}, err
		}
	}
	result.list(policy)
	if policy.MaxElapsed > 0 {
		result.fit(policy.MaxElapsed, seen)
	}
	if p.Outage > 0 {
		trial, err := tryOutage(ctx, policy, p.Outage, maxSamples)
		if err != nil {
			return PlanResult{}, err
		}
		result.Survival = trial.survival()
	}
	return result, nil
}

// waitsSeen sums up the sampled waits before one retry.
type waitsSeen struct {
	share    float64 // of the calls
	count    int
	sum      float64
	shortest time.Duration
}

// sampleEnds finds the times until giving up. It returns what it saw of the first waits, and the most
// retries that a call made.
func (r *PlanResult) sampleEnds(ctx context.Context, policy backoff.Policy) (seen []waitsSeen, retries int, err error) {
	f := failingCall{policy: policy}
	attempts := f.runUntil(backoff.NoLimit, maxPlanAttempts+1)
	if attempts > maxPlanAttempts {
		return nil, 0, errLongCall()
	}
	seen = make([]waitsSeen, maxListed)
	ends := make([]time.Duration, samplesFor(attempts))
	for i := range ends {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		f.start()
		for n, failed := 0, f.now; f.retry(); n, failed = n+1, f.now {
			if retries = max(retries, n+1); n < maxListed {
				seen[n].add(f.now-failed, len(ends))
			}
		}
		ends[i] = f.now
	}
	slices.Sort(ends)
	r.P1, r.P50, r.P99 = percentile(ends, 1), percentile(ends, 50), percentile(ends, 99)
	r.Worst = max(worstCase(policy), ends[len(ends)-1])
	if policy.MaxElapsed == 0 && policy.Attempts > 0 {
		retries = policy.Attempts - 1 // even if the clock runs out first
	}
	return seen, retries, nil
}

func errLongCall() error {
	return tooLarge("one call would make over 2,000,000 attempts, which is the limit; use longer waits or a shorter time")
}

func (w *waitsSeen) add(wait time.Duration, calls int) {
	if w.count == 0 || wait < w.shortest {
		w.shortest = wait
	}
	w.count++
	w.sum += float64(wait)
	w.share = ratio(w.count, calls)
}

// percentile returns the least of sorted that at least p% of them do not exceed.
func percentile(sorted []time.Duration, p int) time.Duration {
	return sorted[(len(sorted)*p+99)/100-1]
}

func worstCase(policy backoff.Policy) time.Duration {
	f := failingCall{policy: simulated(policy, highest), attemptTime: policy.AttemptTimeout}
	f.runUntil(backoff.NoLimit, backoff.Forever)
	if errors.Is(f.call.Err(), backoff.ErrMaxElapsed) {
		// Shorter waits could have begun one more attempt at the last moment.
		return after(policy.MaxElapsed, policy.AttemptTimeout)
	}
	return f.now
}

// list describes the policy's schedule, as far as MostRetries.
func (r *PlanResult) list(policy backoff.Policy) {
	if policy.Attempts == backoff.Forever || policy.Attempts == 0 && policy.MaxElapsed > 0 {
		steady := describeRetry(policy, backoff.Forever)
		// Under MaxElapsed it has to come by half-way, with time for a few of its waits.
		_, halfWay := waitRange(policy, r.MostRetries/2)
		if steady.Longest < cmp.Or(policy.MaxElapsed/4, 100*year) && (policy.MaxElapsed == 0 || halfWay == steady.Longest) {
			steady.Number, r.Steady = 0, &steady
		}
	}
	listed, retries := r.MostRetries, r.MostRetries
	if retries > maxListed {
		// From the end, because Steps can come back to a value and leave it again.
		shortest, longest := waitRange(policy, retries)
		for listed = maxListed; listed > 1; listed-- {
			if lo, hi := waitRange(policy, listed-1); lo != shortest || hi != longest {
				break
			}
		}
	}
	for n := range listed {
		r.Retries = append(r.Retries, describeRetry(policy, n+1))
	}
	if listed < retries && retries != backoff.Forever && policy.MaxElapsed == 0 {
		r.Retries = append(r.Retries, describeRetry(policy, retries))
	}
}

func describeRetry(policy backoff.Policy, n int) Retry {
	retry := Retry{Number: n, Chance: 1}
	retry.Shortest, retry.Longest = waitRange(policy, n)
	// Evenly spaced draws give the mean without noise, except where a wait depends on earlier draws.
	const drawBits = 14
	var excess float64
	for i := range quantile(1 << drawBits) {
		var source rand.Source = (2*i + 1) << (63 - drawBits)
		if policy.Jitter == backoff.Decorrelated {
			source = policy.Rand
		}
		excess += float64(simulated(policy, source).Delay(n) - retry.Shortest)
	}
	retry.Mean = after(retry.Shortest, time.Duration(min(excess/(1<<drawBits), float64(290*year))))
	return retry
}

// fit corrects the schedule's waits for a time limit, which cuts some short and forestalls others.
func (r *PlanResult) fit(left time.Duration, seen []waitsSeen) {
	latest := left // the time left if every wait so far was the longest
	for i := range r.Retries {
		retry := &r.Retries[i]
		if latest -= min(retry.Longest, latest); latest == 0 {
			retry.Chance = seen[i].share
			retry.Mean = time.Duration(ratio(seen[i].sum, float64(seen[i].count)))
			retry.Shortest = min(retry.Shortest, seen[i].shortest)
			retry.Longest = min(retry.Longest, left)
		}
		left -= retry.Shortest
	}
}
