package study

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
)

// A Gate is "none", the name of a gate, or several names such as "pacer+budget".
// A budget may have a burst, as in "budget=1100".
type Gate string

const noGate Gate = "none"

// gateOrder is the order in which a call asks its gates. A budget is last, so that it spends no token on a
// retry that another gate stops.
var gateOrder = []string{"jam", "pacer", "breaker", "budget"}

// ParseGate checks the names, and puts them in order.
func ParseGate(text string) (Gate, error) {
	if Gate(text) == noGate {
		return noGate, nil
	}
	parts := make([]string, len(gateOrder))
	for part := range strings.SplitSeq(text, "+") {
		name, burst, hasBurst := strings.Cut(part, "=")
		place := slices.Index(gateOrder, name)
		if place < 0 || hasBurst && name != "budget" {
			return "", errors.New("write none, budget, budget=BURST, breaker, jam or pacer, or join them: pacer+budget")
		}
		if tokens, err := strconv.Atoi(burst); hasBurst && (err != nil || tokens < 1) {
			return "", errors.New("a budget's burst is a number of tokens, as in budget=1100")
		}
		parts[place] = part
	}
	return Gate(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "+")), nil
}

// maker returns the NewGate function for a model, which is nil for no gate.
func (g Gate) maker() func(rand.Source) backoff.Gate {
	if g == noGate {
		return nil
	}
	return func(source rand.Source) backoff.Gate {
		var gates []backoff.Gate
		for part := range strings.SplitSeq(string(g), "+") {
			gates = append(gates, newGate(part, source))
		}
		if len(gates) == 1 {
			return gates[0]
		}
		return gate.All(gates...)
	}
}

func newGate(name string, source rand.Source) backoff.Gate {
	switch name {
	case "jam":
		return &gate.Jam{}
	case "pacer":
		return &gate.Pacer{}
	case "breaker":
		return &gate.Breaker{Cooldown: backoff.Policy{Rand: source}}
	}
	burst, _ := strconv.Atoi(strings.TrimPrefix(name, "budget=")) // A plain budget gets zero, the default.
	return &gate.Budget{Burst: burst}
}

// gateWarnings are about gates that the server gives nothing to act on. A limit of zero means none.
func gateWarnings(gates []Gate, limit float64, hints bool) (warnings []string) {
	has := func(name string) bool {
		return slices.ContainsFunc(gates, func(g Gate) bool { return strings.Contains(string(g), name) })
	}
	if limit == 0 && (has("jam") || has("pacer")) {
		warnings = append(warnings, "A jam or a pacer acts only on a limiter's refusals. Add --limit RATE.")
	}
	if !hints && has("jam") {
		warnings = append(warnings, "A jam acts only on hints. Add --hints.")
	}
	return warnings
}
