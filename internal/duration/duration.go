// Package duration reads durations as people type them, for policy text and for the command's flags.
package duration

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

var errTooLong = errors.New("it is longer than 292 years, the most that a duration holds")

// Parse reads a duration that is not negative, such as "1.5s", "51.2us", "2 min", "1h 30m" or "1w",
// in any letter case. Only zero may go without a unit. An error says what to write instead.
func Parse(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "+")
	switch {
	case strings.HasPrefix(rest, "-"):
		return 0, errors.New("a duration cannot be negative; write one such as 500ms or 30s")
	case strings.HasPrefix(rest, "pt"), len(rest) > 1 && rest[0] == 'p' && isNumeral(rune(rest[1])):
		return 0, errors.New("ISO 8601 durations are not read; write one such as 1s or 1m30s")
	case strings.Contains(rest, ","):
		return 0, errors.New("a comma is ambiguous in a duration; write a decimal point, as in 1.5s, and no separators")
	}

	var total time.Duration
	previousUnit := time.Duration(math.MaxInt64)
	for first := true; first || rest != ""; first = false {
		var number, name string
		number, rest = take(rest, isNumeral)
		name, rest = take(rest, unicode.IsLetter)
		if strings.Trim(number, ".") == "" || strings.Count(number, ".") > 1 || name == "" && rest != "" {
			return 0, errors.New("it is not a duration; write one such as 500ms, 30s or 1m30s")
		}
		if name == "" {
			if first && strings.Trim(number, "0.") == "" {
				return 0, nil
			}
			if !first {
				return 0, fmt.Errorf("%.20s needs a unit, as in 1h30m or 1m30s", number)
			}
			return 0, fmt.Errorf("%.20s needs a unit; write %.20[1]ss or %.20[1]sms", number)
		}
		unit := unitNamed(name)
		if unit == 0 {
			return 0, fmt.Errorf("%.20q is not a unit; write ns, us, ms, s, m, h, d or w", name)
		}
		if unit >= previousUnit {
			return 0, errors.New("it is more than one duration; write the larger unit first, as in 1m30s")
		}
		term, err := count(number, unit)
		if err != nil || term > math.MaxInt64-total {
			return 0, errTooLong
		}
		total, previousUnit = total+term, unit
	}
	return total, nil
}

// Format prints d exactly, in ASCII and without empty trailing units: "2m", not "2m0s".
func Format(d time.Duration) string {
	text := strings.Replace(d.String(), "µ", "u", 1)
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Rough prints d with the precision that a person wants.
func Rough(d time.Duration) string {
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return Format(d)
}

// take splits off the leading runes that match, and drops the space after them.
func take(text string, match func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(text, match)
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

func isNumeral(r rune) bool { return r == '.' || '0' <= r && r <= '9' }

// count leaves the decimal arithmetic to package time, whose largest unit is the hour.
func count(number string, unit time.Duration) (time.Duration, error) {
	known := min(unit, time.Hour)
	d, err := time.ParseDuration(number + strings.TrimPrefix(Format(known), "1"))
	if err != nil || d > math.MaxInt64/(unit/known) {
		return 0, errTooLong
	}
	return d * (unit / known), nil //nolint:durationcheck // a ratio of units has no unit
}

func unitNamed(name string) time.Duration {
	switch name {
	case "ns", "nsec", "nanosecond", "nanoseconds":
		return time.Nanosecond
	case "us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds":
		return time.Microsecond
	case "ms", "msec", "msecs", "millis", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}
