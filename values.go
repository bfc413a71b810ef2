package backoff

import (
	"errors"
	"strconv"
	"strings"

	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/internal/policytext"
)

// This file reads and prints the values of the keys that are more than a plain duration.

func setAttempts(p *Policy, value string) error {
	if isForever(value) {
		p.Attempts = Forever
		return nil
	}
	n, err := strconv.Atoi(value)
	if err != nil {
		return errors.New("write a whole number in plain digits, such as 4, or forever")
	}
	if n < 1 {
		return policytext.Errorf("libraries disagree on what this means; " +
			"write {attempts}=1 for no retry, or {attempts}=forever")
	}
	p.Attempts = n
	return nil
}

func isForever(value string) bool { return value == "forever" || value == "unlimited" }

func getAttempts(p *Policy) string {
	switch p.Attempts {
	case 0:
		return ""
	case Forever:
		return "forever"
	}
	return strconv.Itoa(p.Attempts)
}

func setGrowth(p *Policy, value string) error {
	switch value = policytext.WithoutSpaces(value); value {
	case "exponential":
		p.Growth = doubling
	case "constant", "fixed":
		p.Growth = Constant
	case "linear", "n":
		p.Growth = Linear
	case "quadratic":
		p.Growth = Quadratic
	case "fibonacci":
		p.Growth = Fibonacci
	default:
		power, polynomial := strings.CutPrefix(value, "n^")
		if k, ok := policytext.ParseDecimal(power); polynomial && ok {
			p.Growth = Polynomial(k)
			return nil
		}
		factor := strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(value, "^n"), "x"), "x")
		f, ok := policytext.ParseDecimal(factor)
		if !ok || f < 1 {
			return errors.New("write a factor of 1 or more such as 1.5, a power such as n^3, " +
				"constant, linear, quadratic or fibonacci")
		}
		p.Growth = Exponential(f)
	}
	return nil
}

func getGrowth(p *Policy) string {
	switch growth := p.Growth.(type) {
	case nil, Steps:
		return ""
	case Exponential:
		return policytext.Decimal(float64(growth))
	case fibonacci:
		return "fibonacci"
	case Polynomial:
		switch growth {
		case Constant:
			return "constant"
		case Linear:
			return "linear"
		case Quadratic:
			return "quadratic"
		}
		return "n^" + policytext.Decimal(float64(growth))
	}
	return ownGrowth
}

// ownGrowth stands in for a growth that has no text form. Parse refuses it.
const ownGrowth = "custom"

func setJitter(p *Policy, value string) error {
	switch value = policytext.WithoutSpaces(value); value {
	case "full", "true", "yes", "on":
		p.Jitter = FullJitter
	case "equal":
		p.Jitter = EqualJitter
	case "none", "false", "no", "off":
		p.Jitter = NoJitter
	case "decorrelated":
		p.Jitter = Decorrelated
	default:
		if p.Jitter = parseJitterRange(value); p.Jitter == invalidJitter {
			return errors.New("write full, equal, none, decorrelated, a spread of up to 100% such as 20% or 0.2, " +
				"or a range such as 0.75..1")
		}
	}
	return nil
}

func parseJitterRange(value string) Jitter {
	from, to, isRange := strings.Cut(value, "..")
	if isRange {
		lo, loOK := policytext.ParseFraction(from)
		hi, hiOK := policytext.ParseFraction(to)
		// "0...5" could end at .5 or at 5.
		if loOK && hiOK && !strings.HasPrefix(to, ".") {
			return Between(lo, hi)
		}
	} else if spread, ok := policytext.ParseFraction(strings.TrimPrefix(value, "±")); ok {
		return Between(1-spread, 1+spread)
	}
	return invalidJitter
}

func getJitter(p *Policy) string {
	if p.Jitter == 0 {
		return ""
	}
	return p.Jitter.String()
}

func setSlot(p *Policy, value string) error {
	slot, err := durationRules{optional: true}.parse(value)
	p.setSlot(slot)
	return err
}

func setSteps(p *Policy, value string) error {
	steps, err := policytext.ParseDurations(value)
	p.Growth = Steps(steps)
	return err
}

func getSteps(p *Policy) string {
	steps, _ := p.Growth.(Steps)
	texts := make([]string, len(steps))
	for i, step := range steps {
		texts[i] = duration.Format(step)
	}
	return strings.Join(texts, ",")
}
