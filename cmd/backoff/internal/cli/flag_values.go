package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/cmd/backoff/internal/study"
	"github.com/backoff/backoff/internal/duration"
)

// A flagValue is the value of a flag. It passes the text of each use to a function.
type flagValue struct {
	operand string   // what the help shows after the flag's name
	initial string   // what the help shows as the default, if anything
	uses    []string // as they were written
	take    func(text string) error
}

func (v *flagValue) Set(text string) error { v.uses = append(v.uses, text); return v.take(text) }
func (v *flagValue) String() string        { return v.initial }
func (v *flagValue) Type() string          { return v.operand }

// textValue returns a value whose uses are checked later.
func textValue(operand string) *flagValue {
	return &flagValue{operand: operand, take: func(string) error { return nil }}
}

// usesOf returns the text of each use of a flag.
func usesOf(set *pflag.FlagSet, name string) []string {
	return set.Lookup(name).Value.(*flagValue).uses
}

type parser[T any] = func(text string) (T, error)

// scalarVar defines a flag whose default is already in target, and reads as initial in the help.
// Its text is trimmed and put in lower case before it is parsed.
func scalarVar[T any](set *pflag.FlagSet, target *T, name, operand, initial string, parse parser[T], usage string) {
	set.Var(&flagValue{operand: operand, initial: initial, take: func(text string) (err error) {
		*target, err = parse(strings.ToLower(strings.TrimSpace(text)))
		return err
	}}, name, usage)
}

// durationVar defines a flag that reads a duration as policy text does, so
// "2 min" and "1d" work and a number with no unit is refused. A default of zero is not shown.
func durationVar(set *pflag.FlagSet, target *time.Duration, name string, initial time.Duration, usage string) {
	*target = initial
	scalarVar(set, target, name, "DURATION", strings.TrimPrefix(duration.Format(initial), "0s"), duration.Parse, usage)
}

// limitVar defines a duration flag that is off at "none" or zero. Its default is already in target.
func limitVar(set *pflag.FlagSet, target *time.Duration, name, usage string) {
	initial := strings.TrimPrefix(duration.Format(*target), "0s")
	scalarVar(set, target, name, "DURATION", initial, func(text string) (time.Duration, error) {
		if text == "none" {
			return 0, nil
		}
		return duration.Parse(text)
	}, usage)
}

// countVar defines a flag for a count, whose default is already in target. A default of zero is not shown.
func countVar(set *pflag.FlagSet, target *int, name, usage string) {
	scalarVar(set, target, name, "N", strings.TrimPrefix(strconv.Itoa(*target), "0"), parseCount, usage)
}

// modeVar defines a flag that takes one of modes, the first by default.
func modeVar[Mode any](set *pflag.FlagSet, target *Mode, name string, modes []Mode, usage string) {
	*target = modes[0]
	scalarVar(set, target, name, "MODE", fmt.Sprint(modes[0]), func(text string) (Mode, error) {
		if i := slices.Index(texts(modes), text); i >= 0 {
			return modes[i], nil
		}
		return modes[0], errors.New("write one of " + strings.Join(texts(modes), ", "))
	}, usage)
}

func texts[T any](items []T) (all []string) {
	for _, item := range items {
		all = append(all, fmt.Sprint(item))
	}
	return all
}

func seedVar(set *pflag.FlagSet, target *uint64) {
	*target = 1
	scalarVar(set, target, "seed", "N", "1", parseSeed, "the same seed gives the same output")
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("write a whole number that is not negative, such as 1")
	}
	return seed, nil
}

// parseCount reads a whole number above zero, such as 1000, 1_000, 1e6, 10k or 1m.
func parseCount(text string) (int, error) {
	if millions, ok := strings.CutSuffix(text, "m"); ok {
		text = millions + "e6"
	}
	x, err := parseNumber(text)
	switch {
	case err != nil || x != math.Trunc(x):
		return 0, errors.New("write a whole number with no separators, such as 1000")
	case x < 1:
		return 0, errors.New("write 1 or more")
	case x > math.MaxInt32:
		return 0, errors.New("it is too large")
	}
	return int(x), nil
}

// parseNumber reads 2.5, 1e3 or 1.5k. It has no m, which in a rate could as well mean a minute.
func parseNumber(text string) (float64, error) {
	if thousands, ok := strings.CutSuffix(text, "k"); ok {
		text = thousands + "e3"
	}
	x, err := strconv.ParseFloat(strings.TrimSpace(strings.ReplaceAll(text, "_", "")), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("write a number with no separators, such as 800 or 2.5")
	}
	return x, nil
}

// parseShare reads 99.9% or 0.999. A bare number over 1 can only be a percentage.
func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	x, err := parseNumber(number)
	if err != nil || x < 0 || x > 100 {
		return 0, errors.New("write a share from 0% to 100%, such as 99.9% or 0.999")
	}
	if percent || x > 1 {
		return x / 100, nil
	}
	return x, nil
}

// listVar defines a flag that takes a list, in one go or by being repeated.
func listVar[T comparable](set *pflag.FlagSet, target *[]T, name string, initial []T, parse parser[T], usage string) {
	*target = initial
	var given []T
	set.Var(&flagValue{operand: "LIST", initial: strings.Join(texts(initial), ","), take: func(text string) error {
		if regexp.MustCompile(`\d[, ]0\d\d`).MatchString(text) {
			return errors.New("a comma or a space separates the items of a list; write 10000 for ten thousand")
		}
		// "pacer + budget" is one item, and so is "budget = 100".
		text = regexp.MustCompile(`\s*([+=])\s*`).ReplaceAllString(strings.ToLower(text), "$1")
		items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
		if len(items) == 0 || len(items) > study.MaxRows {
			return fmt.Errorf("write from 1 to %d items, separated by commas", study.MaxRows)
		}
		for _, item := range items {
			value, err := parse(item)
			if err != nil {
				return err
			}
			if !slices.Contains(given, value) {
				given = append(given, value)
			}
		}
		*target = given
		return nil
	}}, name, usage)
}

// policiesVar defines a flag that takes a policy, and may be repeated.
func policiesVar(set *pflag.FlagSet, target *[]backoff.Policy, name, usage string) {
	set.Var(&flagValue{operand: "TEXT", take: func(text string) error {
		if namesDefault(text) {
			text = ""
		}
		policy, err := backoff.Parse(text)
		if err != nil {
			return errors.New(policyTextProblem(err))
		}
		*target = append(*target, policy)
		return nil
	}}, name, usage)
}
