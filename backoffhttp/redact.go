package backoffhttp

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/backoff/backoff/internal/errtree"
)

// quotesResponse are followed in net/http's messages by a line of the response, which may be a cookie
// or the request's own echo.
var quotesResponse = []string{
	"malformed MIME header",
	"malformed HTTP response",
	"malformed HTTP status code",
	"malformed HTTP version",
}

// minSecret keeps a path like "/2" from being found by chance, in "HTTP/2".
const minSecret = 6

// redact takes req's URL and credentials out of the text of an error that others made, before it
// reaches an observer. An error that quotes none is returned as it is.
func redact(err error, req *http.Request) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, words := range quotesResponse {
		if before, _, found := strings.Cut(text, words); found {
			text = before + words
		}
	}
	for _, secret := range secretsOf(err, req) {
		if len(secret) >= minSecret {
			text = strings.NewReplacer(strconv.Quote(secret), "[redacted]", secret, "[redacted]").Replace(text)
		}
	}
	if text == err.Error() {
		return err
	}
	return &rewordedError{text, err}
}

// secretsOf lists each whole before its parts.
func secretsOf(err error, req *http.Request) (secrets []string) {
	errtree.Any(err, func(err error) bool {
		if failed, ok := err.(*url.Error); ok { //nolint:errorlint // errtree.Any does the unwrapping
			secrets = append(secrets, failed.URL)
		}
		return false
	})
	target := cmp.Or(req.URL, new(url.URL)) // a hook may have taken it away
	password, _ := target.User.Password()
	secrets = append(secrets, target.String(), target.Redacted(), target.RequestURI(),
		target.EscapedPath(), target.Path, target.RawQuery, target.User.String(), password)
	for _, name := range []string{"Authorization", "Proxy-Authorization", "Cookie"} {
		secrets = append(secrets, req.Header.Values(name)...)
	}
	return secrets
}

// withoutAdvice keeps the cause of a stream's end, and drops net/http's advice to define GetBody,
// which the caller may well have done.
func withoutAdvice(err error) error {
	if match := cannotRetry.FindStringSubmatch(err.Error()); match != nil {
		return &rewordedError{match[1], err}
	}
	return err
}

var cannotRetry = regexp.MustCompile(`^http2: Transport: cannot retry err \[(.*)\] after Request.Body was written`)

type rewordedError struct {
	text string
	err  error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.err }
