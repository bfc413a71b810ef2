package wire

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/backoff/backoff/backoffhttp/internal/dialect"
)

// This file holds every match on the text of an error. net/http gives these errors no types.
// wording_test.go, and internal/integration/http for other clients, make each of them happen for real.

// invalidRequestPrefixes begin the messages for requests that can never work.
var invalidRequestPrefixes = []string{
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

func saysInvalidRequest(text string) bool {
	return slices.ContainsFunc(invalidRequestPrefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

// saysProxyRefused reports whether text is a proxy's answer to CONNECT that a retry would not change.
// net/http reports only the reason phrase of that answer.
func saysProxyRefused(text string) bool {
	for status := http.StatusBadRequest; status <= http.StatusNetworkAuthenticationRequired && text != ""; status++ {
		if text == http.StatusText(status) {
			return !dialect.IsTransient(status) && !dialect.IsTurnedAway(status)
		}
	}
	return false
}

// refusedStreamPhrases appear when the server refused one stream without processing it.
var refusedStreamPhrases = []string{
	"; REFUSED_STREAM; received from peer",
	"H3_REQUEST_REJECTED", // from quic-go
}

func saysStreamRefused(err error) bool { return containsAny(err.Error(), refusedStreamPhrases) }

// closingConnectionPhrases appear when a request was not processed because its connection was closing.
var closingConnectionPhrases = []string{
	"received Server's graceful shutdown GOAWAY",
	"received GOAWAY from server ErrCode:",     // a GOAWAY with an error, before the connection's first stream
	"cannot rewind body after connection loss", // a GOAWAY that came before the stream was opened
}

func saysConnectionWasClosing(err error) bool {
	return containsAny(err.Error(), closingConnectionPhrases)
}

// saysPeerHungUp goes by the system's words, because net/http hides the cause of a failed write of a body.
// A failed read is about the body's own source. Each list ends with the words of Windows.
func saysPeerHungUp(err error) bool {
	return containsAny(err.Error(), []string{"broken pipe", "connection reset", "forcibly closed", "was aborted"}) &&
		!containsAny(err.Error(), []string{"read: ", "wsarecv: "})
}

func containsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// quotingPhrases are followed by a line of the response, which may be a cookie or an echo of the request.
var quotingPhrases = []string{
	"malformed MIME header",
	"malformed HTTP response",
	"malformed HTTP status code",
	"malformed HTTP version",
}

func withoutQuotedResponse(text string) string {
	for _, phrase := range quotingPhrases {
		if before, _, found := strings.Cut(text, phrase); found {
			text = before + phrase
		}
	}
	return text
}

// withoutGetBodyAdvice keeps the reason why a stream ended, and drops the advice to define GetBody.
// The caller may well have defined it.
func withoutGetBodyAdvice(err error) error {
	_, rest, _ := strings.Cut(err.Error(), ": Transport: cannot retry err [")
	if reason, _, found := strings.Cut(rest, "] after Request.Body was written"); found {
		return &rewordedError{reason, err}
	}
	return err
}

// refusingAlerts are the TLS alerts (RFC 8446, section 6) with which a server refuses a handshake. Others can pass,
// such as a damaged record or an internal error.
var refusingAlerts = []tls.AlertError{
	40,                                  // handshake_failure
	42, 43, 44, 45, 46, 48, 49, 51, 116, // from bad_certificate to certificate_required
	70, 71, // protocol_version, insufficient_security
	112, 120, // unrecognized_name, no_application_protocol
}

// isRefusedHandshake goes by the text, because an alert that was received has an unexported type.
func isRefusedHandshake(err *net.OpError) bool {
	return err.Op == "remote error" && err.Err != nil &&
		slices.ContainsFunc(refusingAlerts, func(alert tls.AlertError) bool { return err.Err.Error() == alert.Error() })
}

// Phrases lists the words of other packages' errors that this file looks for, so that a test can provoke each.
func Phrases() []string {
	return slices.Concat(invalidRequestPrefixes, refusedStreamPhrases, closingConnectionPhrases, quotingPhrases)
}
