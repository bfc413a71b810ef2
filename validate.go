package backoff

import (
	"math"
	"reflect"
	"time"

	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/internal/policytext"
)

// Validate checks that the policy makes sense. If not, it returns a [Permanent] error that names the
// field. It refuses a negative value, a growth that shrinks, a Cap below Base or below a step, and a
// Base below Slot. It also refuses a Gate that is a nil pointer, and unlimited attempts with waits so short
// that the loop would spin.
// [Parse] and every call make this check too.
func (p Policy) Validate() error { return p.validate() }

func (p *Policy) validate() error {
	if p.Attempts < 0 {
		return invalid("{Attempts} is %d; write the number of calls in all, or Forever", p.Attempts)
	}
	if p.Base|p.Cap|p.Slot|p.MaxElapsed|p.AttemptTimeout|p.ResetAfter|p.MaxHint < 0 {
		return p.negativeField()
	}
	if !p.Jitter.valid() {
		return invalid("{Jitter} must be a named one, or Between(lo, hi) with 0 ≤ lo ≤ hi ≤ %d", maxBound)
	}
	if p.Cap > 0 && p.Cap < p.Base {
		return invalid("{Cap} %s is below {Base} %s", duration.Format(p.Cap), duration.Format(p.Base))
	}
	if p.Slot > 0 && p.base() < p.Slot && p.steps() == nil {
		return invalid("{Base} %s is below {Slot} %s; make {Base} at least one slot",
			duration.Format(p.base()), duration.Format(p.Slot))
	}
	switch growth := p.Growth.(type) {
	case Exponential:
		if !finiteFrom(1, float64(growth)) {
			return invalid("{Growth} has the factor %v; it must be 1 or more", float64(growth))
		}
	case Polynomial:
		if !finiteFrom(0, float64(growth)) {
			return invalid("{Growth} has the power %v; it must be 0 or more", float64(growth))
		}
	case Steps:
		if err := p.validateSteps(growth); err != nil {
			return err
		}
	}
	if p.Gate != nil && isNilPointer(p.Gate) {
		return invalid("Gate is a nil %T", p.Gate)
	}
	if p.Attempts == Forever || p.Attempts == 0 && p.MaxElapsed > 0 {
		return p.validateSteadyState()
	}
	return nil
}

func isNilPointer(g Gate) bool {
	value := reflect.ValueOf(g)
	return value.Kind() == reflect.Pointer && value.IsNil()
}

func (p *Policy) negativeField() error {
	fields := []struct {
		name  string
		value time.Duration
	}{
		{"Slot", p.Slot}, {"Base", p.Base}, {"Cap", p.Cap}, {"MaxElapsed", p.MaxElapsed},
		{"AttemptTimeout", p.AttemptTimeout}, {"ResetAfter", p.ResetAfter}, {"MaxHint", p.MaxHint},
	}
	for _, field := range fields {
		if field.value < 0 {
			return invalid("%s is negative: %s", field.name, duration.Format(field.value))
		}
	}
	return nil
}

func (p *Policy) validateSteps(steps Steps) error {
	if len(steps) == 0 {
		return invalid("{Growth} is an empty list of {Steps}")
	}
	for _, step := range steps {
		if step < 0 {
			return invalid("{Growth} has {Steps} with a negative one: %s", duration.Format(step))
		}
		if 0 < step && step < p.Slot {
			return invalid("one of the {Steps}, %s, is below {Slot} %s", duration.Format(step), duration.Format(p.Slot))
		}
		if p.Cap > 0 && p.Cap < step {
			return invalid("{Cap} %s is below one of the {Steps}, %s", duration.Format(p.Cap), duration.Format(step))
		}
	}
	return nil
}

func finiteFrom(least, x float64) bool { return least <= x && x <= math.MaxFloat64 }

const wouldSpin = "so with no limit on {Attempts} the loop would spin"

// validateSteadyState refuses an unlimited policy whose waits end up too short to be waits.
func (p *Policy) validateSteadyState() error {
	field, window := "{Cap}", p.cap()
	if !p.hasOwnGrowth() {
		if final := p.growth().Window(p.base(), Forever); final < window {
			field, window = "{Base}", final
		}
	}
	if p.steps() != nil {
		field = "the last of the {Steps}"
	}
	if window < spinFloor {
		return invalid("the final window is %s, "+wouldSpin+"; raise "+field+" or set {Attempts}",
			duration.Format(window))
	}
	if p.Jitter == Decorrelated {
		return nil
	}
	lo, hi := p.jitter().span(window, p.cap())
	if hi < spinFloor/2 {
		return invalid("{Jitter} %v leaves waits of at most %s, "+wouldSpin, p.Jitter, duration.Format(hi))
	}
	if max(lo, hi-1) < p.Slot {
		return invalid("{Slot} %s rounds every wait down to zero, "+wouldSpin+"; raise "+field, duration.Format(p.Slot))
	}
	return nil
}

// invalid takes a format as policytext.Errorf does, with the names of settings in braces.
func invalid(format string, args ...any) error {
	return Permanent(policytext.Errorf("backoff: invalid policy: "+format, args...))
}
