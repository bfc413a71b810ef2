package backoffhttp_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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
	status412     = reply{headersFrame, 5, "\x08\x03412"}
	protocolError = reply{resetFrame, 0, "\x00\x00\x00\x01"}
	internalError = reply{resetFrame, 0, "\x00\x00\x00\x02"}
	refusedStream = reply{resetFrame, 0, "\x00\x00\x00\x07"}
	earlyHints    = reply{headersFrame, 4, "\x08\x03103"}
	goAwayInError = reply{goAwayFrame, 0, "\x00\x00\x00\x00\x00\x00\x00\x0b"}
	goAway        = reply{goAwayFrame, 0, "\x00\x00\x00\x00\x00\x00\x00\x00"}
)

func (r reply) send(w io.Writer, stream uint32) {
	if r.kind == goAwayFrame {
		stream = 0
	}
	frame := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(r.payload)), r.kind, r.flags}, stream)
	_, _ = w.Write(append(frame, r.payload...))
}

// rawHTTP2 starts a server that can do what net/http's will not. Each answer follows the replies in before.
func rawHTTP2(t *testing.T, answer func(n int) reply, before ...reply) *site {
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
				skip = int64(binary.BigEndian.Uint32(head) >> 8)
				if head[3] == headersFrame {
					for _, r := range slices.Concat(before, []reply{answer(int(s.requests.Add(1)))}) {
						r.send(conn, binary.BigEndian.Uint32(head[5:]))
					}
				}
			}
		},
	}
	startTLS(server)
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

// withEachBase runs test with net/http's transport as Base, and with a wrapper around it.
func withEachBase(t *testing.T, test func(t *testing.T, use func(*site) *site)) {
	t.Run("bare", func(t *testing.T) { test(t, func(s *site) *site { return s }) })
	t.Run("wrapped", func(t *testing.T) {
		test(t, func(s *site) *site {
			s.transport.Base = roundTripFunc(s.base.RoundTrip)
			return s
		})
	})
}

// resendsAfterProtocolError reports whether net/http sends a request again after PROTOCOL_ERROR.
// Go 1.26 does, and Go 1.27 does not.
func resendsAfterProtocolError(t *testing.T) bool {
	s := rawHTTP2(t, firstThen200(1, protocolError))
	s.client.Transport = s.base
	return s.get(t.Context()).err == nil
}

func TestResendsAreBounded(t *testing.T) {
	sends, cause := 1, "PROTOCOL_ERROR"
	if resendsAfterProtocolError(t) {
		sends, cause = 3, "perhaps after acting" // with no body, net/http does not say why it resends
	}
	withEachBase(t, func(t *testing.T, use func(*site) *site) {
		s := use(rawHTTP2(t, firstThen200(50, protocolError)))
		err := s.do(newRequest(t.Context(), "POST", s.url, nil)).err
		if !backoff.IsPermanent(err) || !strings.Contains(err.Error(), cause) {
			t.Errorf("POST: got %v", err)
		}
		s.wantRequests(t, 1)

		s = use(rawHTTP2(t, firstThen200(50, protocolError)))
		equal(t, "out of attempts", errors.Is(s.get(t.Context()).err, backoff.ErrAttempts), true)
		s.wantRequests(t, sends*quick.Attempts)

		// Every version dials and sends again without end after a GOAWAY.
		s = use(rawHTTP2(t, firstThen200(50, goAway)))
		equal(t, "out of attempts", errors.Is(s.get(t.Context()).err, backoff.ErrAttempts), true)
		s.wantRequests(t, 3*quick.Attempts)

		s = use(rawHTTP2(t, firstThen200(50, protocolError), earlyHints))
		s.transport.Policy.Attempts = 1
		if err := s.get(t.Context()).err; err == nil || s.requests.Load() > 19 {
			t.Errorf("with a 103 before each reset: %d requests, error %v", s.requests.Load(), err)
		}
	})
}

// The resends of one request are stopped without harm to the caller's context, or to others under it.
func TestStoppingResendsSparesOtherRequests(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	healthy := onLoopback(t, true, func(w http.ResponseWriter, r *http.Request, _ int) { stalled(w, r) })
	resp, err := healthy.client.Do(newRequest(ctx, "GET", healthy.url, nil))
	must(t, err)
	defer resp.Body.Close()

	broken := rawHTTP2(t, func(int) reply { return protocolError })
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			err := healthy.do(newRequest(ctx, "GET", broken.url, nil)).err
			equal(t, "out of attempts", errors.Is(err, backoff.ErrAttempts), true)
			equal(t, "taken for a cancellation", errors.Is(err, context.Canceled), false)
		})
	}
	callers.Wait()
	wantNext(t, resp.Body, "some")
	cancel()
	_, err = io.ReadAll(resp.Body)
	equal(t, "the caller can still cancel", errors.Is(err, context.Canceled), true)
}

func TestRefusalCostsNoAttempt(t *testing.T) {
	withEachBase(t, func(t *testing.T, use func(*site) *site) {
		for _, r := range []reply{refusedStream, goAway, goAwayInError} {
			s := use(rawHTTP2(t, firstThen200(1, r)))
			s.transport.Policy.Attempts = 1
			s.post(t.Context()).want(t, 200, "")
			s.wantRequests(t, 2)
		}
	})
}

func TestPOSTThroughARestart(t *testing.T) {
	s := rawHTTP2(t, firstThen200(1, goAway))
	s.failDials(func(n int32) error { return map[int32]error{2: errRefused}[n] })
	s.post(t.Context()).want(t, 200, "")
}

func TestEachPOSTArrivesOnceWhileConnectionsRotate(t *testing.T) {
	const senders, each = 8, 25
	var arrivals [senders * each]atomic.Int32
	s := onLoopback(t, true, func(w http.ResponseWriter, r *http.Request, n int) {
		var id int
		if _, err := fmt.Fscan(r.Body, &id); err == nil {
			arrivals[id].Add(1)
		}
		if n%20 == 0 {
			w.Header().Set("Connection", "close") // a GOAWAY
		}
	})
	s.transport.Policy.Attempts = 20
	var callers sync.WaitGroup
	for sender := range senders {
		callers.Go(func() {
			for id := sender * each; id < (sender+1)*each; id++ {
				got := s.do(newRequest(t.Context(), "POST", s.url, strings.NewReader(fmt.Sprintln(id))))
				if n := arrivals[id].Load(); n != 1 || got.err != nil {
					t.Errorf("POST %d arrived %d times, with the error %v", id, n, got.err)
				}
			}
		})
	}
	callers.Wait()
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
	t.Run("refused twice", func(t *testing.T) {
		s := rawHTTP2(t, firstThen200(2, refusedStream))
		events := s.observe()
		s.post(t.Context()).want(t, 200, "")
		equal(t, "attempts", events.last().Attempt, 2)
	})
}

func TestStreamsThatMayHaveBeenProcessed(t *testing.T) {
	withEachBase(t, func(t *testing.T, use func(*site) *site) {
		for _, r := range []reply{internalError, protocolError} {
			for _, body := range []io.Reader{strings.NewReader("payload"), openAt(t, "payload", 0), &countedBody{Reader: strings.NewReader("payload")}} {
				s := use(rawHTTP2(t, func(n int) reply { return []reply{status200, r}[1-n%2] }))
				s.post(t.Context()).want(t, 200, "")
				err := s.do(newRequest(t.Context(), "POST", s.url, body)).err
				if !backoff.IsPermanent(err) || !strings.HasSuffix(err.Error(), "_ERROR; received from peer") {
					t.Errorf("with a %T: got %v", body, err)
				}
				s.wantRequests(t, 2)
			}
		}
	})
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

func TestPOSTArrivesOnceAtAHostThatChangesToHTTP2(t *testing.T) {
	s := rawHTTP2(t, firstThen200(50, protocolError))
	s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodGet {
			return &http.Response{StatusCode: http.StatusOK, ProtoMajor: 1}, nil
		}
		return s.base.RoundTrip(req)
	})
	s.get(t.Context()).want(t, 200, "")
	equal(t, "permanent", backoff.IsPermanent(s.post(t.Context()).err), true)
	s.wantRequests(t, 1)
}
