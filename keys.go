package backoff

import (
	"iter"
	"time"

	"github.com/backoff/backoff/internal/duration"
	"github.com/backoff/backoff/internal/policytext"
)

// A key is one setting of the text form. Text, mappings and flags all come from the table of keys.
type key struct {
	name, help string
	set        func(p *Policy, value string) error // value is trimmed and in lower case
	get        func(p *Policy) string              // empty if the setting is not set
}

// keys is in the order of printing.
var keys = []key{
	{"attempts", "calls in all, the first included, or forever " +
		"(default 6, or enough for all steps; no limit with max-elapsed)", setAttempts, getAttempts},
	durationKey("base", "the first window (default 500ms)",
		func(p *Policy) *time.Duration { return &p.Base }, durationRules{ifZero: "write {steps}=0 for no wait"}),
	durationKey("cap", "the longest wait, or none (default 30s, or 16 times base if that is more)",
		func(p *Policy) *time.Duration { return &p.Cap },
		durationRules{none: NoLimit, ifZero: "write {cap}=none for no cap, or {steps}=0 for no wait"}),
	{"growth", "how the window grows: a factor such as 1.5, constant, linear, quadratic, n^3 or fibonacci (default 2)",
		setGrowth, getGrowth},
	{"steps", "the windows outright, such as 1s,5s,30s; the last repeats", setSteps, getSteps},
	{"jitter", "full, equal, none, decorrelated, 20% or 0.75..1 (default full; 10% for steps and constant growth)",
		setJitter, getJitter},
	{"slot", "round waits down to whole slots of this length",
		setSlot, func(p *Policy) string { return formatDuration(p.Slot, 0) }},
	durationKey("max-elapsed", "keep trying for this long; it never interrupts an attempt",
		func(p *Policy) *time.Duration { return &p.MaxElapsed },
		durationRules{optional: true, ifZero: "write {attempts}=forever to keep trying, or {attempts}=1 for no retry"}),
	durationKey("attempt-timeout", "end each attempt after this long",
		func(p *Policy) *time.Duration { return &p.AttemptTimeout }, durationRules{optional: true}),
	durationKey("reset-after", "an attempt that ran this long starts the schedule and the limits again",
		func(p *Policy) *time.Duration { return &p.ResetAfter },
		durationRules{optional: true, ifZero: "write {reset-after}=none never to reset"}),
	durationKey("max-hint",
		"the longest wait that a server may ask for, or none (default max-elapsed if set, none with forever, else 2m)",
		func(p *Policy) *time.Duration { return &p.MaxHint },
		durationRules{none: NoLimit, ifZero: "write {max-hint}=none for no limit, or a short one such as 1ms"}),
}

// Keys yields each key of the text form with a line of help. With [Policy.Set], a program can offer them as flags.
func Keys() iter.Seq2[string, string] {
	return func(yield func(name, help string) bool) {
		for _, k := range keys {
			if !yield(k.name, k.help) {
				return
			}
		}
	}
}

// durationRules says what "none" and zero mean for a key that holds a duration.
type durationRules struct {
	optional bool          // "none" clears the field
	none     time.Duration // if set, "none" stands for this
	ifZero   string        // if set, zero is refused with this advice
}

func (r durationRules) parse(value string) (time.Duration, error) {
	if value == "none" && (r.optional || r.none != 0) {
		return r.none, nil
	}
	if isForever(value) && r.none != 0 {
		return r.none, nil
	}
	if isForever(value) {
		return 0, policytext.Errorf("write a duration such as 30s, or {attempts}=forever to keep trying")
	}
	d, err := duration.Parse(value)
	if err == nil && d == 0 && r.ifZero != "" {
		return 0, policytext.Errorf("zero would mean the default; " + r.ifZero)
	}
	return d, err
}

func durationKey(name, help string, field func(*Policy) *time.Duration, rules durationRules) key {
	set := func(p *Policy, value string) (err error) {
		*field(p), err = rules.parse(value)
		return err
	}
	return key{name, help, set, func(p *Policy) string { return formatDuration(*field(p), rules.none) }}
}

func formatDuration(d, none time.Duration) string {
	switch d {
	case 0:
		return ""
	case none:
		return "none"
	}
	return duration.Format(d)
}

func keyNamed(name string) (key, bool) {
	folded := policytext.Fold(name)
	for _, k := range keys {
		if policytext.Fold(k.name) == folded {
			return k, true
		}
	}
	return key{}, false
}
