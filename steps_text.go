package backoff

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/backoff/backoff/internal/duration"
)

// This file reads and prints the list of the steps key.

func setSteps(p *Policy, value string) error {
	list := strings.Trim(value, "[]")
	if hasDecimalComma(list) {
		return errors.New("0,5s could be one step or two; write 0.5s or 0s,5s")
	}
	var steps Steps
	for group := range strings.FieldsFuncSeq(list, isListSeparator) {
		words := splitDurations(group)
		for i, word := range words {
			step, err := duration.Parse(word)
			if err != nil {
				return fmt.Errorf("step %d: %w", len(steps)+1, err)
			}
			if i > 0 {
				if _, err := duration.Parse(words[i-1] + " " + word); err == nil {
					return fmt.Errorf("this could be one step or two; write %.20s%.20s or %.20[1]s,%.20[2]s", words[i-1], word)
				}
			}
			steps = append(steps, step)
		}
	}
	if len(steps) == 0 {
		return errors.New("write one or more durations, such as 1s,5s,30s")
	}
	p.Growth = steps
	return nil
}

// hasDecimalComma reports a comma between a zero and a digit, unless the list shows elsewhere, as
// "0,1s,5s" does, that such tight commas are its separators.
func hasDecimalComma(list string) (found bool) {
	for i := 1; i+1 < len(list); i++ {
		if list[i] == ',' && isDigit(list[i+1]) {
			if !isDigit(list[i-1]) {
				return false
			}
			found = found || list[i-1] == '0'
		}
	}
	return found
}

// splitDurations splits at spaces, except between a number and its unit.
func splitDurations(text string) (words []string) {
	afterNumber := false
	for word := range strings.FieldsSeq(text) {
		if afterNumber && strings.IndexFunc(word, unicode.IsLetter) == 0 {
			words[len(words)-1] += word
		} else {
			words = append(words, word)
		}
		afterNumber = strings.TrimRight(word, numerals) != word
	}
	return words
}

func getSteps(p *Policy) string {
	steps, _ := p.Growth.(Steps)
	texts := make([]string, len(steps))
	for i, step := range steps {
		texts[i] = duration.Format(step)
	}
	return strings.Join(texts, ",")
}
