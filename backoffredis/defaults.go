package backoffredis

import "time"

const defaultTimeout = 250 * time.Millisecond

// positiveOr returns a setting, or its default if it is zero, negative or not a number.
func positiveOr[T int | float64 | time.Duration](setting, byDefault T) T {
	if setting > 0 {
		return setting
	}
	return byDefault
}
