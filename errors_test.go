package backoff_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func TestErrorText(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	stopped, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	for want, err := range map[string]error{
		"gave up after 4 attempts (no attempts left): connection refused":                     every(0, 4).Do(t.Context(), fail),
		"gave up before the first attempt (context canceled)":                                 every(0, 4).Do(ended, fail),
		"gave up after 1 attempt (the next wait would pass the deadline): connection refused": every(2*time.Hour, 4).Do(withTimeout(t, time.Hour), fail),
		"gave up after 1 attempt (context canceled: shutting down): connection refused": every(0, 4).Do(stopped, func(context.Context) error {
			stop(errors.New("shutting down"))
			return errDown
		}),
		"load: connection refused": fmt.Errorf("load: %w", backoff.Permanent(backoff.RetryAfter(sec, errDown))),
	} {
		if err.Error() != want {
			t.Errorf("got  %q\nwant %q", err, want)
		}
	}
}

func TestAsFindsTheLastError(t *testing.T) {
	last := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	err := every(0, 2).Do(t.Context(), script(errDown, backoff.RetryAfter(0, last)))
	if got, _ := errors.AsType[*fs.PathError](err); got != last || errors.Is(err, errDown) {
		t.Errorf("%v should hold the last error, and no earlier one", err)
	}
}

// A chain is a list of errors from before errors.Join: As shows the first, and Unwrap the rest.
type chain []error

func (c chain) Error() string      { return c[0].Error() }
func (c chain) As(target any) bool { return errors.As(c[0], target) }
func (c chain) Unwrap() error {
	if len(c) == 1 {
		return nil
	}
	return c[1:]
}

func TestMarkers(t *testing.T) {
	tests := []struct {
		err       error
		permanent bool
		hint      time.Duration
		hinted    bool
	}{
		{nil, false, 0, false},
		{errDown, false, 0, false},
		{backoff.Permanent(errDown), true, 0, false},
		{backoff.RetryAfter(-sec, errDown), false, 0, true},
		{fmt.Errorf("a: %w", backoff.RetryAfter(sec, errDown)), false, sec, true},
		{backoff.RetryAfter(sec, backoff.Permanent(backoff.RetryAfter(3*sec, errDown))), true, 3 * sec, true},
		{errors.Join(backoff.RetryAfter(sec, errDown), backoff.RetryAfter(5*sec, errDown), errDown), false, 5 * sec, true},
		{fmt.Errorf("%w and %w", errDown, errors.Join(errDown, backoff.Permanent(errDown))), true, 0, false},
		{chain{errDown, errDown}, false, 0, false},
		{chain{errDown, backoff.Permanent(errDown)}, true, 0, false},
		{chain{backoff.RetryAfter(sec, errDown), backoff.RetryAfter(5*sec, errDown), errDown}, false, 5 * sec, true},
	}
	for i, test := range tests {
		hint, hinted := backoff.Hint(test.err)
		if permanent := backoff.IsPermanent(test.err); permanent != test.permanent || hint != test.hint || hinted != test.hinted {
			t.Errorf("case %d: permanent is %v and the hint %v, %v", i, permanent, hint, hinted)
		}
	}
	if backoff.Permanent(nil) != nil || backoff.RetryAfter(sec, nil) != nil {
		t.Error("a mark on nil is not nil")
	}
}
