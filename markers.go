package backoff

import "time"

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
func IsPermanent(err error) bool { return marksOf(err).permanent }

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
	m := marksOf(err)
	return m.hint, m.hinted
}

// marks is all that an error says about retrying.
type marks struct {
	hint                       time.Duration
	hinted, permanent, notDone bool
}

// marksOf reads err's tree in one walk. With errors.As it would take three, and stop at the first hint.
//
//nolint:errorlint // this is the walk
func marksOf(err error) (m marks) {
	for err != nil {
		if container, ok := err.(interface{ As(any) bool }); ok {
			m = m.with(marksShownBy(container))
		}
		switch e := err.(type) {
		case *permanentError:
			m.permanent, err = true, e.error
		case *hintedError:
			m.hint, m.hinted, err = max(m.hint, e.hint), true, e.error
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				m = m.with(marksOf(branch))
			}
			return m
		default:
			m.notDone = err == ErrNotDone
			return m
		}
	}
	return m
}

// marksShownBy asks an error that, like hashicorp/go-multierror's, shows its branches only through As.
func marksShownBy(container interface{ As(any) bool }) (m marks) {
	var hinted *hintedError
	if container.As(&hinted) && hinted != nil {
		m.hint, m.hinted = hinted.hint, true
	}
	m.permanent = container.As(new(*permanentError))
	return m
}

// with adds a branch's marks, except notDone: an inner loop that gave up on ErrNotDone has failed like any other.
func (m marks) with(branch marks) marks {
	m.hint, m.hinted, m.permanent = max(m.hint, branch.hint), m.hinted || branch.hinted, m.permanent || branch.permanent
	return m
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

type hintedError struct {
	error
	hint time.Duration
}

func (e *hintedError) Unwrap() error { return e.error }
