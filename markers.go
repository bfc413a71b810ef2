package backoff

import (
	"errors"
	"time"
)

// Permanent marks err as not worth a retry, whatever [Policy.RetryIf] says. The mark survives
// wrapping and joining, and it stays on the error that the call returns, so outer loops stop too.
// The result reads as err and unwraps to it. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// IsPermanent reports whether err, or any error in its tree, is marked by [Permanent].
func IsPermanent(err error) bool {
	_, found := errors.AsType[*permanentError](err)
	return found
}

// RetryAfter attaches a server's hint to err. A retry then waits the longer of the schedule's own
// wait and d plus up to 10%. A hint never forces a retry, and one beyond [Policy.MaxHint] or the
// time left ends the call at once. A negative d counts as zero.
// The result reads as err and unwraps to it. RetryAfter(d, nil) is nil.
func RetryAfter(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &hintedError{err, max(d, 0)}
}

// Hint returns the longest hint that [RetryAfter] attached to any error in err's tree,
// and whether there is one.
func Hint(err error) (longest time.Duration, found bool) {
	switch err := err.(type) { //nolint:errorlint // this is the walk of the tree: errors.As stops at the first hint
	case *hintedError:
		inner, _ := Hint(err.error)
		return max(err.hint, inner), true
	case interface{ Unwrap() error }:
		return Hint(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, branch := range err.Unwrap() {
			hint, ok := Hint(branch)
			longest, found = max(longest, hint), found || ok
		}
	}
	return longest, found
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

type hintedError struct {
	error
	hint time.Duration
}

func (e *hintedError) Unwrap() error { return e.error }
