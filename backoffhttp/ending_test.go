package backoffhttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func TestPOSTEndsWithItsContext(t *testing.T) {
	overPipes(t, func(t *testing.T, start starter) {
		for _, want := range []error{context.Canceled, context.DeadlineExceeded} {
			s := start(silent(9))
			ctx, cancel := context.WithCancelCause(t.Context())
			if errors.Is(want, context.Canceled) {
				time.AfterFunc(time.Second, func() { cancel(errStub) })
			}
			ctx, stop := context.WithTimeoutCause(ctx, time.Minute, errStub)
			err := s.post(ctx).err
			stop()
			cancel(nil)
			equal(t, "the context's error", errors.Is(err, want), true)
			equal(t, "its cause", errors.Is(err, errStub), true)
			equal(t, "a timeout", os.IsTimeout(err), errors.Is(want, context.DeadlineExceeded))
			equal(t, "permanent", backoff.IsPermanent(err), true)
		}
	})
}

// Over HTTP/1, the body's error races with the context's, and this Base always lets it win.
func TestStalledPOSTEndsWithItsContext(t *testing.T) {
	overPipes(t, func(t *testing.T, start starter) {
		s := start(nil)
		s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			defer req.Body.Close()
			_, err := io.ReadAll(req.Body)
			return nil, err
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stalled, _ := io.Pipe()
		err := s.do(newRequest(ctx, "POST", s.url, stalled)).err
		equal(t, "the context's error", errors.Is(err, context.DeadlineExceeded), true)
		equal(t, "a timeout", os.IsTimeout(err), true)
	})
}

func TestFailureAfterARedirectedPOST(t *testing.T) {
	tests := []struct {
		name      string
		redirects []int
		header    []string
		permanent bool
	}{
		{"see other", []int{303}, nil, true},
		{"found, and then moved", []int{302, 307}, nil, true},
		{"moved, and then see other", []int{308, 303}, nil, true},
		{"only moved", []int{307}, nil, false},
		{"with a key", []int{303}, []string{"Idempotency-Key", "1"}, false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			overLoopback(t, func(t *testing.T, start starter) {
				s := start(func(w http.ResponseWriter, r *http.Request, n int) {
					http.Redirect(w, r, "/next", tt.redirects[n-1])
				})
				s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
					if int(s.requests.Load()) < len(tt.redirects) {
						return s.base.RoundTrip(req)
					}
					return (&http.Transport{DialContext: refuse}).RoundTrip(req)
				})
				err := s.post(t.Context(), tt.header...).err
				equal(t, "out of attempts", errors.Is(err, backoff.ErrAttempts), true)
				equal(t, "permanent", backoff.IsPermanent(err), tt.permanent)
			})
		})
	}
}

func refuse(context.Context, string, string) (net.Conn, error) { return nil, errRefused }
