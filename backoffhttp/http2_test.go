package backoffhttp_test

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/backoff/backoff"
)

// A reply is the frame with which a raw HTTP/2 server answers a request (RFC 9113, section 6).
type reply struct {
	kind, flags byte
	payload     string
}

const (
	headersFrame  = 1
	resetFrame    = 3
	settingsFrame = 4
	goAwayFrame   = 7
)

var (
	status200     = reply{headersFrame, 5, "\x88"}
	protocolError = reply{resetFrame, 0, "\x00\x00\x00\x01"}
	internalError = reply{resetFrame, 0, "\x00\x00\x00\x02"}
	refusedStream = reply{resetFrame, 0, "\x00\x00\x00\x07"}
	goAway        = reply{goAwayFrame, 0, "\x00\x00\x00\x00\x00\x00\x00\x00"}
)

func (r reply) send(w io.Writer, stream uint32) {
	if r.kind == goAwayFrame {
		stream = 0
	}
	frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(r.payload)), r.kind, r.flags}, stream)
	_, _ = w.Write(append(frame, r.payload...))
}

// rawHTTP2 starts a server that can do what net/http's will not.
func rawHTTP2(t *testing.T, answer func(n int) reply) *site {
	s, server := new(site), httptest.NewUnstartedServer(nil)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			reply{kind: settingsFrame}.send(conn, 0)
			skip := int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
			for head := make([]byte, 9); ; {
				_, _ = io.CopyN(io.Discard, conn, skip)
				if _, err := io.ReadFull(conn, head); err != nil {
					return
				}
				if skip = int64(binary.BigEndian.Uint32(head) >> 8); head[3] == headersFrame {
					answer(int(s.requests.Add(1))).send(conn, binary.BigEndian.Uint32(head[5:]))
				}
			}
		},
	}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return s.connect(server.URL, server.Client().Transport.(*http.Transport))
}

func firstThen200(times int, r reply) func(int) reply {
	return func(n int) reply {
		if n <= times {
			return r
		}
		return status200
	}
}

func TestResendsAreBounded(t *testing.T) {
	bases := map[string]func(http.RoundTripper) http.RoundTripper{
		"bare":    func(base http.RoundTripper) http.RoundTripper { return base },
		"wrapped": func(base http.RoundTripper) http.RoundTripper { return roundTripFunc(base.RoundTrip) },
	}
	for name, wrap := range bases {
		t.Run(name, func(t *testing.T) {
			start := func() *site {
				s := rawHTTP2(t, firstThen200(50, protocolError))
				s.transport.Base = wrap(s.base)
				return s
			}
			s := start()
			err := s.post(t.Context()).err
			if !backoff.IsPermanent(err) || !strings.Contains(err.Error(), "reset or refused") {
				t.Errorf("POST: got %v", err)
			}
			s.wantRequests(t, 3)

			s = start()
			equal(t, "out of attempts", errors.Is(s.get(t.Context()).err, backoff.ErrAttempts), true)
			s.wantRequests(t, 3*quick.Attempts)
		})
	}
}

func TestUnprocessedStreams(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]reply{"REFUSED_STREAM": refusedStream, "GOAWAY": goAway} {
		t.Run(name, func(t *testing.T) {
			s := rawHTTP2(t, firstThen200(1, r))
			s.post(t.Context()).want(t, 200, "")

			// With no GetBody, net/http cannot resend it.
			s = rawHTTP2(t, firstThen200(2, r))
			s.do(newRequest(t.Context(), "POST", s.url, &countedBody{Reader: strings.NewReader("payload")})).want(t, 200, "")
			s.wantRequests(t, 3)
		})
	}
	t.Run("refused past the bound", func(t *testing.T) {
		s := rawHTTP2(t, firstThen200(3, refusedStream))
		events := s.observe()
		s.post(t.Context()).want(t, 200, "")
		equal(t, "attempts", events.last().Attempt, 2)
	})
}

func TestStreamsThatMayHaveBeenProcessed(t *testing.T) {
	for _, r := range []reply{internalError, protocolError} {
		s := rawHTTP2(t, firstThen200(1, r))
		err := s.do(newRequest(t.Context(), "POST", s.url, &countedBody{Reader: strings.NewReader("payload")})).err
		equal(t, "permanent", backoff.IsPermanent(err), true)
		s.wantRequests(t, 1)
	}
}

func TestBaseMayMakeRequestsOfItsOwn(t *testing.T) {
	overLoopback(t, func(t *testing.T, start starter) {
		s := start(func(w http.ResponseWriter, r *http.Request, n int) {
			if n < 8 {
				http.Redirect(w, r, "/", http.StatusFound)
			}
		})
		s.transport.Base = roundTripFunc((&http.Client{Transport: s.base}).Do)
		events := s.observe()
		s.get(t.Context()).want(t, 200, "")
		equal(t, "attempts", events.last().Attempt, 1)
	})
}

func TestStalePoolCostsNoAttempt(t *testing.T) {
	const pool = 8
	var filled sync.WaitGroup
	filled.Add(pool)
	var used sync.Map
	s := onLoopback(t, false, func(w http.ResponseWriter, r *http.Request, n int) {
		if _, stale := used.LoadOrStore(r.RemoteAddr, true); stale {
			reset()
		}
		if n <= pool {
			filled.Done()
			filled.Wait()
		}
		write(w, "ok")
	})
	s.base.MaxIdleConnsPerHost = pool
	s.transport.Base, s.transport.Policy.Attempts = roundTripFunc(s.base.RoundTrip), 1
	var callers sync.WaitGroup
	for range pool {
		callers.Go(func() { s.get(t.Context()) })
	}
	callers.Wait()
	s.get(t.Context()).want(t, 200, "ok")
	s.wantRequests(t, 2*pool+1)
}
