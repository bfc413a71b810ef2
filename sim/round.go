package sim

import (
	"slices"
	"time"

	"github.com/backoff/backoff"
)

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

// roundCount rounds n up to two significant digits.
func roundCount(n int) int {
	unit := 1
	for n > 100*unit {
		unit *= 10
	}
	return (n + unit - 1) / unit * unit
}
