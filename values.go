package backoff

import (
	"errors"
	"strconv"
	"strings"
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
		return errors.New("libraries disagree on what this means; write attempts=1 for no retry, or attempts=forever")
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
	switch value = withoutSpaces(value); value {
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
		if k, ok := parseDecimal(power); polynomial && ok {
			p.Growth = Polynomial(k)
			return nil
		}
		f, ok := parseDecimal(strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(value, "^n"), "x"), "x"))
		if !ok || f < 1 {
			return errors.New("write a factor of 1 or more such as 1.5, a power such as n^3, constant, linear, quadratic or fibonacci")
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
		return decimal(float64(growth))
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
		return "n^" + decimal(float64(growth))
	}
	return ownGrowth
}

// ownGrowth stands in for a growth that has no text form. Parse refuses it.
const ownGrowth = "custom"

func setJitter(p *Policy, value string) error {
	switch value = withoutSpaces(value); value {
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
			return errors.New("write full, equal, none, decorrelated, a spread of up to 100% such as 20% or 0.2, or a range such as 0.75..1")
		}
	}
	return nil
}

func parseJitterRange(value string) Jitter {
	from, to, isRange := strings.Cut(value, "..")
	if isRange {
		lo, loOK := parseFraction(from)
		hi, hiOK := parseFraction(to)
		// "0...5" could end at .5 or at 5.
		if loOK && hiOK && !strings.HasPrefix(to, ".") {
			return Between(lo, hi)
		}
	} else if spread, ok := parseFraction(strings.TrimPrefix(value, "±")); ok {
		return Between(1-spread, 1+spread)
	}
	return invalidJitter
}

func parseFraction(text string) (fraction float64, ok bool) {
	number, percent := strings.CutSuffix(text, "%")
	fraction, ok = parseDecimal(number)
	if percent {
		fraction /= 100
	}
	return fraction, ok
}

// parseDecimal takes digits and a point, and none of Go's other forms: 1_5 is not 15.
func parseDecimal(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && strings.Trim(text, numerals) == ""
}

const numerals = "0123456789."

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

// withoutSpaces closes up "20 %" and "n ^ 2", but leaves "1 5" to be refused instead of read as 15.
func withoutSpaces(text string) string {
	var joined strings.Builder
	afterDigit := false
	for word := range strings.FieldsSeq(text) {
		if afterDigit && isDigit(word[0]) {
			return text
		}
		joined.WriteString(word)
		afterDigit = isDigit(word[len(word)-1])
	}
	return joined.String()
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
