package backoff

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

const maxTextBytes = 64 << 10

// presetKey names the preset in a mapping. Text may leave the key out.
const presetKey = "preset"

// Parse reads a policy from text such as "attempts=4 base=100ms cap=5s jitter=equal".
//
// The keys are those of [Keys], in any letter case, with "-", "_" or neither. Spaces, commas,
// semicolons or line ends separate the pairs. A preset may come first, and later keys override it:
// ethernet, squares, aws or grpc. Empty text is the zero Policy.
//
// Text that is ambiguous, longer than 64 KiB, or fails [Policy.Validate] gets a [Permanent] error
// that says what to write instead.
func Parse(text string) (Policy, error) {
	var p Policy
	err := p.UnmarshalText([]byte(text))
	return p, err
}

// String returns the settings that are set, as text that [Parse] reads back to the same policy.
// RetryIf, Gate, Observe and Rand have no text, and a [Growth] of your own prints as "growth=custom".
func (p Policy) String() string {
	var pairs []string
	for _, k := range keys {
		if value := k.get(&p); value != "" {
			pairs = append(pairs, k.name+"="+value)
		}
	}
	return strings.Join(pairs, " ")
}

// MarshalText returns [Policy.String], or an error if [Parse] could not read that back.
func (p Policy) MarshalText() ([]byte, error) {
	if getGrowth(&p) == ownGrowth {
		return nil, errors.New("backoff: a Growth of your own has no text form")
	}
	if err := p.validate(); err != nil {
		return nil, err
	}
	text := []byte(p.String())
	if err := checkSize(len(text)); err != nil {
		return nil, err
	}
	return text, nil
}

// UnmarshalText reads text as [Parse] does, and keeps what it does not mention, such as RetryIf and
// Gate. A preset replaces Attempts, Base, Cap, Growth, Jitter and Slot. On an error p is unchanged.
func (p *Policy) UnmarshalText(text []byte) error {
	if err := checkSize(len(text)); err != nil {
		return err
	}
	settings, err := splitSettings(string(text))
	if err != nil {
		return err
	}
	return p.apply(settings)
}

func checkSize(bytes int) error {
	if bytes > maxTextBytes {
		return invalid("it is %d bytes long, and the limit is 64 KiB", bytes)
	}
	return nil
}

// A setting is a key and its value, as they were written.
type setting struct {
	name, value string
	null        bool // a mapping has the key with no value, which changes nothing
}

// splitSettings takes the word before each "=" as a key, and all up to the next key as its value.
func splitSettings(text string) ([]setting, error) {
	parts := strings.Split(tidy(text), "=")
	settings := make([]setting, len(parts))
	settings[0].name = presetKey
	for i, part := range parts {
		if i+1 < len(parts) {
			part = strings.TrimRightFunc(part, isSpace)
			keyStart := len(strings.TrimRightFunc(part, func(r rune) bool { return !isSeparator(r) }))
			if keyStart == len(part) {
				return nil, invalid(`an "=" has no key before it; write pairs such as attempts=4`)
			}
			part, settings[i+1].name = part[:keyStart], part[keyStart:]
		}
		settings[i].value = part
	}
	if tidy(settings[0].value) == "" {
		return settings[1:], nil
	}
	return settings, nil
}

// apply changes p only if every setting is good and the result is valid.
func (p *Policy) apply(settings []setting) error {
	// Null keys are checked too, because that is what YAML makes of the rest of {steps: 1s, 5s}.
	if err := checkNames(settings); err != nil {
		return err
	}
	if settings = slices.DeleteFunc(settings, func(s setting) bool { return s.null }); len(settings) == 0 {
		return nil
	}
	// The preset goes first and then the slot, because both change what other keys may override.
	rank := func(s setting) int { return slices.Index([]string{"slot", presetKey}, fold(s.name)) }
	slices.SortStableFunc(settings, func(a, b setting) int { return rank(b) - rank(a) })

	result := *p
	for _, s := range settings {
		if err := result.set(s); err != nil {
			return err
		}
	}
	namesMaxElapsed := slices.ContainsFunc(settings, func(s setting) bool { return fold(s.name) == "maxelapsed" })
	if namesMaxElapsed && result.MaxElapsed == 0 && result.Attempts == 0 {
		return invalid("max-elapsed=none would leave the default of %d attempts; add attempts=forever or a number", defaultAttempts)
	}
	if err := result.validate(); err != nil {
		return err
	}
	*p = result
	return nil
}

// set applies a setting whose name is a key or presetKey.
func (p *Policy) set(s setting) error {
	written := tidy(s.value)
	value := strings.ToLower(written)
	k, isKey := keyNamed(s.name)
	if !isKey {
		named, ok := preset(value)
		if !ok {
			return invalid("%.40q is not a preset (%s); write settings as key=value, such as attempts=4", written, presetNames)
		}
		p.adopt(named)
		return nil
	}
	for word := range strings.FieldsFuncSeq(value, isSeparator) {
		if _, ok := preset(word); ok {
			return invalid("%s=%.40q: a preset goes first, as in %q", k.name, written, word+" attempts=4")
		}
		if _, isKey := keyNamed(strings.TrimSuffix(word, ":")); isKey {
			return invalid("%s=%.40q: write each setting as key=value", k.name, written)
		}
	}
	if err := k.set(p, value); err != nil {
		return invalid("%s=%.40q: %w", k.name, written, err)
	}
	return nil
}

func checkNames(settings []setting) error {
	seen := make(map[string]bool)
	for _, s := range settings {
		folded := fold(s.name)
		if _, known := keyNamed(s.name); !known && folded != presetKey {
			return invalid("unknown key %.40q; %s", s.name, adviceForUnknown(s.name, tidy(s.value)))
		}
		if s.null {
			continue
		}
		if seen[folded] {
			return invalid("%.40q is given twice; write it once", s.name)
		}
		seen[folded] = true
	}
	if seen["growth"] && seen["steps"] {
		return invalid("growth and steps both say how the window grows; write one of them")
	}
	return nil
}

// tidy drops the separators around text, and a pair of quotes as env files and logs leave them.
func tidy(text string) string {
	text = strings.TrimLeftFunc(strings.TrimRightFunc(text, isSeparator), isSpace)
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(text, quote) == 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return strings.TrimFunc(text[1:len(text)-1], isSpace)
		}
	}
	return text
}

// isSpace includes the byte order mark and the zero-width space, which editors and web pages leave unseen.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func isListSeparator(r rune) bool { return r == ',' || r == ';' || r == '\n' || r == '\r' }

func isSeparator(r rune) bool { return isSpace(r) || isListSeparator(r) }
