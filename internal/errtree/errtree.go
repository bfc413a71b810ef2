// Package errtree searches an error's tree where errors.As cannot: that needs the type, which may be
// a driver's, and it stops at the first of that type, though a proxy nests net.OpErrors.
package errtree

import (
	"errors"
	"slices"
)

// Any reports whether err, or any error that it wraps, matches. It asks about a wrapper before what
// is inside it.
func Any(err error, matches func(error) bool) bool {
	if err == nil {
		return false
	}
	if matches(err) {
		return true
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return Any(err, matches) })
	}
	return Any(errors.Unwrap(err), matches)
}
