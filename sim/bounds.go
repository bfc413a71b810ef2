package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backoff/backoff/internal/duration"
)

// ErrTooLarge is matched by the error of a run that needs more work or memory than is allowed.
var ErrTooLarge = errors.New("the run is too large")

// A Cost is an estimate of what one run of a model needs.
type Cost struct {
	Steps float64 // attempts, and the waits before them
	Bytes float64 // of memory, if things go as badly as they can
}

// MaxBytes is the most memory that one run may need.
const MaxBytes = 1.5e9

const (
	maxSteps = 1e9
	maxBurst = 1_000_000_000
	maxQuota = 1_000_000_000
	year     = 365 * 24 * time.Hour
)

// A model estimates its memory with these sizes. They include the spare room in lists that grow.
const (
	callBytes      = 550
	gatedCallBytes = 1600
	gateBytes      = 2900
)

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("sim: %w: %s", ErrTooLarge, fmt.Sprintf(format, args...))
}

// check passes on a cost that is within the limits. Otherwise it returns an error that ends with advice.
func (c Cost) check(advice string) (Cost, error) {
	switch {
	case c.Steps > maxSteps:
		return c, tooLarge("it would take over a billion steps, which is the limit; %s", advice)
	case c.Bytes > MaxBytes:
		return c, tooLarge("it could need over %v GB of memory, which is the limit; %s", MaxBytes/1e9, advice)
	}
	return c, nil
}

// checkRange returns an error that names the setting, unless least ≤ value ≤ most. It refuses NaN too.
func checkRange[T cmp.Ordered](name string, value, least, most T) error {
	if least <= value && value <= most {
		return nil
	}
	return fmt.Errorf("sim: %s must be from %s to %s, not %s",
		name, formatSetting(least), formatSetting(most), formatSetting(value))
}

func checkRate(name string, rate float64) error {
	if 0.001 <= rate && rate <= 1e7 {
		return nil
	}
	return fmt.Errorf("sim: %s must be from 0.001 to 10000000 a second, not %v", name, rate)
}

// unless drops the error of a check that does not apply.
func unless(exempt bool, err error) error {
	if exempt {
		return nil
	}
	return err
}

// formatSetting prints a setting as one would type it.
func formatSetting[T cmp.Ordered](value T) string {
	if d, ok := any(value).(time.Duration); ok {
		return duration.Format(d)
	}
	return fmt.Sprint(value)
}

// A stepMeter counts a run's steps, and says when it is time to report progress and check the limits.
type stepMeter struct {
	ctx      context.Context
	progress func(float64)
	steps    int
}

// step counts one step, and reports whether it is time to call check.
func (m *stepMeter) step() bool {
	m.steps++
	return m.steps&(1<<14-1) == 1
}

// check reports that a share of the run is done, and returns the reason to stop, if there is one.
func (m *stepMeter) check(done float64) error {
	if m.progress != nil {
		m.progress(min(done, 1))
	}
	if m.steps > maxSteps {
		return tooLarge("it has taken a billion steps, which is the limit; use a smaller model or longer waits")
	}
	return m.ctx.Err()
}

// ratio returns part / whole, or zero if whole is zero.
func ratio[T ~int | ~int64 | ~float64](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
