package backoff

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/backoff/backoff/internal/policytext"
)

// Parse reads a policy from text such as "attempts=4 base=100ms cap=5s jitter=equal".
//
// The keys are those of [Keys], in any letter case, with "-", "_" or neither. Spaces, commas,
// semicolons or line ends separate the pairs. A preset may come first, and later keys override it:
// ethernet, squares, aws or grpc. Empty text is the zero Policy.
//
// Parse refuses text that is ambiguous, is longer than 64 KiB, or fails [Policy.Validate]. The error is
// [Permanent], and says what to write instead.
func Parse(text string) (Policy, error) {
	var p Policy
	err := p.apply(policytext.Split(text))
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
	if err := policytext.CheckSize(len(text)); err != nil {
		return nil, invalid("%w", err)
	}
	return text, nil
}

// UnmarshalText reads text as [Parse] does, and keeps what it does not mention, such as RetryIf and
// Gate. A preset replaces Attempts, Base, Cap, Growth, Jitter and Slot. On an error p is unchanged.
func (p *Policy) UnmarshalText(text []byte) error {
	wasZero := reflect.ValueOf(*p).IsZero()
	settings, err := policytext.Split(string(text))
	if err = p.apply(settings, err); err == nil && wasZero && p.clearsFields(settings) {
		p.clearingText = string(text)
	}
	return err
}

// apply takes the result of splitting a document. It changes p only if every setting is good and the
// result is valid.
func (p *Policy) apply(settings []policytext.Setting, err error) error {
	if err == nil {
		settings, err = policytext.Arrange(settings, Keys())
	}
	if err != nil {
		return invalid("%w", err)
	}
	if len(settings) == 0 {
		return nil
	}
	result := *p
	for _, s := range settings {
		if err := result.Set(s.Name, s.Value); err != nil {
			return err
		}
	}
	return p.replaceIfValid(result)
}

func (p *Policy) replaceIfValid(result Policy) error {
	if err := result.validate(); err != nil {
		return err
	}
	*p = result
	return nil
}

// Set changes one setting, such as Set("max-elapsed", "2m"). The key is "preset" or one of [Keys], and
// both key and value are read as [Parse] reads them. On an error p is unchanged.
//
// Set checks only this value, so that you can raise the base before you raise the cap. Call
// [Policy.Validate] after the last Set. Set a preset and the slot first, because they change other fields.
func (p *Policy) Set(key, value string) error {
	if err := policytext.CheckSize(len(value)); err != nil {
		return invalid("%w", err)
	}
	written := policytext.Tidy(value)
	if policytext.Fold(key) == policytext.PresetKey {
		return p.setPreset(written)
	}
	k, known := keyNamed(key)
	if !known {
		return invalid("%w", policytext.CheckKnown([]policytext.Setting{{Name: key, Value: value}}, Keys()))
	}
	result := *p
	if err := k.read(&result, strings.ToLower(written)); err != nil {
		return invalid("%v=%.40q: %w", policytext.Name(k.name), written, err)
	}
	if k.name == "max-elapsed" && result.MaxElapsed == 0 && result.Attempts == 0 {
		return invalid("{max-elapsed}=none would leave the default of %d attempts; add {attempts}=forever or a number",
			defaultAttempts)
	}
	*p = result
	return nil
}

func (p *Policy) setPreset(name string) error {
	named, ok := preset(strings.ToLower(name))
	if !ok {
		return invalid("%.40q is not a preset (%s); write settings as key=value, such as attempts=4", name, presetNames)
	}
	p.adopt(named)
	return nil
}

// read sets k in p, unless the value holds something that was meant for another key.
func (k key) read(p *Policy, value string) error {
	for word := range strings.FieldsFuncSeq(value, policytext.IsSeparator) {
		if _, ok := preset(word); ok {
			return fmt.Errorf("a preset goes first, as in %q", word+" attempts=4")
		}
		if _, isKey := keyNamed(strings.TrimSuffix(word, ":")); isKey {
			return errors.New("write each setting as key=value")
		}
	}
	if err := policytext.CheckOtherMeaning(k.name, value); err != nil {
		return err
	}
	return k.set(p, value)
}
