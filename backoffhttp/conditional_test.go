package backoffhttp_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
)

func TestConditionalWrites(t *testing.T) {
	const lost = 0
	create := []string{"If-None-Match", "*"}
	tests := []struct {
		name, method string
		header       []string
		answers      []int
		want         int // the status that comes back, or 0 for ErrMaybeApplied
	}{
		{"the answer is lost", "PUT", create, []int{lost, 412}, 0},
		{"a gateway times out", "PUT", []string{"If-Match", `"v1"`}, []int{504, 412}, 0},
		{"a conflict, as on Azure", "PUT", create, []int{lost, 409}, 0},
		{"already deleted", "DELETE", []string{"If-Unmodified-Since", date}, []int{lost, 404}, 0},
		{"a condition in the query", "PUT", nil, []int{lost, 412}, 0},
		{"a conflict, with no condition", "PUT", nil, []int{lost, 409}, 0},
		{"a throttle in between", "PUT", create, []int{lost, 429, 412}, 0},
		{"only throttles afterwards", "PUT", create, []int{lost, 429, 429}, 0},
		{"no answer at all", "PUT", create, []int{lost, lost, lost}, 0},
		{"a POST with a key", "POST", []string{"If-Match", `"v1"`, "Idempotency-Key", "k"}, []int{500, 412}, 0},

		{"the first attempt", "PUT", create, []int{412}, 412},
		{"a conflict at once", "PUT", nil, []int{409}, 409},
		{"after a throttle", "PUT", create, []int{429, 412}, 412},
		{"the retry succeeds", "PUT", create, []int{lost, 201}, 201},
		{"a status that is already unclear", "PUT", create, []int{lost, 503, 503}, 503},
		{"a read", "GET", []string{"If-Match", `"v1"`}, []int{503, 412}, 412},
		{"no condition", "DELETE", nil, []int{503, 404}, 404},
	}
	overPipes(t, func(t *testing.T, start starter) {
		for _, tt := range tests {
			s := start(func(w http.ResponseWriter, r *http.Request, n int) {
				_, _ = io.Copy(io.Discard, r.Body)
				if tt.answers[n-1] == lost {
					reset()
				}
				w.WriteHeader(tt.answers[n-1])
			})
			got := s.do(newRequest(t.Context(), tt.method, s.url, strings.NewReader("payload"), tt.header...))
			if got.status != tt.want || errors.Is(got.err, backoffhttp.ErrMaybeApplied) != (tt.want == 0) {
				t.Errorf("%s: status %d, error %v", tt.name, got.status, got.err)
			}
			if last := tt.answers[len(tt.answers)-1]; tt.want == 0 && last != lost {
				status, ok := errors.AsType[*backoffhttp.StatusError](got.err)
				equal(t, tt.name+": permanent, with the status", backoff.IsPermanent(got.err) && ok && status.StatusCode == last, true)
			}
		}
	})
}

func TestConditionalWriteThatWasNeverSent(t *testing.T) {
	s := onLoopback(t, false, failing(1, 412))
	s.failDials(func(n int32) error { return map[int32]error{1: errRefused}[n] })
	s.do(newRequest(t.Context(), "PUT", s.url, nil, "If-None-Match", "*")).want(t, 412, "failure")
}

func TestConditionalWriteOverRawHTTP2(t *testing.T) {
	for first, maybeApplied := range map[reply]bool{goAway: false, refusedStream: false, protocolError: true} {
		s := rawHTTP2(t, func(n int) reply { return []reply{first, status412}[n-1] })
		got := s.do(newRequest(t.Context(), "PUT", s.url, strings.NewReader("payload"), "If-None-Match", "*"))
		if errors.Is(got.err, backoffhttp.ErrMaybeApplied) != maybeApplied || (got.status == 412) == maybeApplied {
			t.Errorf("after %q: status %d, error %v", first, got.status, got.err)
		}
	}
}
