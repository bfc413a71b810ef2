package backoffhttp

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/errtree"
)

// A StatusError stands for a response that is a failure, where an error is needed: in
// [Transport.Classify], and in a policy's RetryIf and Observe. The caller gets the response itself.
// Of the URL it holds only the host, since any other part may be a secret.
type StatusError struct {
	Method     string
	Host       string
	StatusCode int
}

// Error reads like "GET example.com: 503 Service Unavailable".
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s %s: %d %s", e.Method, e.Host, e.StatusCode, http.StatusText(e.StatusCode)))
}

// Retryable reports whether another attempt might mend err. It is what a nil RetryIf means to a
// [Transport], and it says nothing of whether the request is safe to repeat.
//
// It rejects nil, a [backoff.Permanent] error, a cancellation, an untrusted certificate, a peer that
// does not speak TLS or sends a TLS alert, a host that does not exist, a proxy's refusal, and a request
// that net/http refuses to send. It accepts everything else, a [*StatusError] included, and any error
// with which [Transport.Classify] asked for a retry.
func Retryable(err error) bool {
	if err == nil || backoff.IsPermanent(err) {
		return false
	}
	_, asked := errors.AsType[askedError](err)
	return asked || !errtree.Any(err, hopeless)
}

// An askedError is a verdict of Classify that would otherwise be taken for a hopeless error of Base.
type askedError struct{ error }

func (e askedError) Unwrap() error { return e.error }

// hopeless judges one error, and not those that it wraps.
func hopeless(err error) bool {
	switch err := err.(type) { //nolint:errorlint // errtree.Any does the unwrapping
	case *tls.CertificateVerificationError, tls.RecordHeaderError, *net.AddrError:
		return true
	case x509.UnknownAuthorityError, x509.CertificateInvalidError, x509.HostnameError: // from a tls.Config's own checks
		return true
	case *net.OpError:
		return err.Op == "remote error"
	case *net.DNSError:
		return err.IsNotFound
	}
	if err == context.Canceled || err == http.ErrSchemeMismatch { //nolint:errorlint // as above
		return true
	}
	text := err.Error()
	return proxyRefused(text) || slices.ContainsFunc(badRequests, func(start string) bool { return strings.HasPrefix(text, start) })
}

// proxyRefused knows a lasting answer to CONNECT by its reason phrase, which is all that net/http reports.
func proxyRefused(text string) bool {
	for status := http.StatusBadRequest; status <= http.StatusNetworkAuthenticationRequired && text != ""; status++ {
		if text == http.StatusText(status) {
			return !isTransient(status) && !isTurnedAway(status)
		}
	}
	return false
}

// badRequests are the starts of the messages, which have no types, for requests that can never work.
var badRequests = []string{
	"unsupported protocol scheme",
	"http: nil Request.",
	"http: no Host in request URL",
	"http: invalid Host header",
	"http: ContentLength=",
	"http: Request.ContentLength=",
	"http2: invalid",
	"http2: request body larger than specified",
	"http2: unsupported scheme",
	"net/http: invalid",
	"net/http: can't write control character",
	"net/http: server response headers exceeded",
	"idna: ",
	"request header list larger than peer's advertised limit",
	http.StatusText(http.StatusProxyAuthRequired), // some proxies add to this phrase
}

type headerTimeoutError time.Duration

func (e headerTimeoutError) Error() string {
	return fmt.Sprintf("no response within the attempt timeout of %v", time.Duration(e))
}

func (headerTimeoutError) Unwrap() error { return context.DeadlineExceeded }

// withContextEnd makes err match the end of ctx and its cause. The loop adds neither to a permanent error,
// and net/http reports one or the other, or only that the body was cut off.
func withContextEnd(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	for _, end := range []error{context.Cause(ctx), ctx.Err()} {
		if !errors.Is(err, end) {
			err = fmt.Errorf("%w: %w", end, err)
		}
	}
	return err
}

// keepTimeout lets [url.Error.Timeout], which does not unwrap, see a timeout under our wrappers.
func keepTimeout(err error) error {
	if _, visible := err.(net.Error); visible || errors.Is(err, context.Canceled) { //nolint:errorlint // as url.Error looks
		return err
	}
	if errtree.Any(err, func(err error) bool {
		timeout, ok := err.(interface{ Timeout() bool })
		return ok && timeout.Timeout()
	}) {
		return timeoutError{err}
	}
	return err
}

type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }
