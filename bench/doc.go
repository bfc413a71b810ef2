// Package bench measures Backoff beside a plain loop and other retry libraries. It is a module of its
// own so that they stay out of the library's go.mod. Run it with "make bench".
package bench
