package backoffhttp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// A hungUpConn leads to a server that has left an answer and hung up without reading the request's body.
// The client is so busy that it reads the answer only after lag.
type hungUpConn struct {
	net.Conn
	answer  io.Reader
	lag     time.Duration
	written int
}

func (c *hungUpConn) Read(p []byte) (int, error) {
	time.Sleep(c.lag)
	return c.answer.Read(p)
}

func (c *hungUpConn) Write(p []byte) (int, error) {
	c.written += len(p)
	if c.written > 8<<10 {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: os.NewSyscallError("write", syscall.EPIPE)}
	}
	return len(p), nil
}

// postAfterHangUp sends a large POST to a site whose first connection is a hungUpConn.
func postAfterHangUp(t *testing.T, answer string, lag time.Duration) (*site, result) {
	s := inMemory(t, false, failing(0, 0))
	dial, dials := s.base.DialContext, new(atomic.Int32)
	s.base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) == 1 {
			conn, _ := net.Pipe()
			return &hungUpConn{Conn: conn, answer: strings.NewReader(answer), lag: lag}, nil
		}
		return dial(ctx, network, address)
	}
	return s, s.do(newRequest(t.Context(), http.MethodPost, s.url, bytes.NewReader(make([]byte, 64<<10))))
}

func TestAnEarlyAnswerIsHeardOnABusyMachine(t *testing.T) {
	const refusal = "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nContent-Length: 4\r\n\r\nslow"
	for _, lag := range []time.Duration{time.Millisecond, 300 * time.Millisecond, 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, got := postAfterHangUp(t, refusal, lag)
			got.want(t, 200, "ok")
			s.wantRequests(t, 1)
		})
	}
}

func TestAHangUpWithNoAnswerFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		s, got := postAfterHangUp(t, "", time.Millisecond)
		if !errors.Is(got.err, syscall.EPIPE) || time.Since(began) > 20*time.Millisecond {
			t.Errorf("got %v after %v", got.err, time.Since(began))
		}
		s.wantRequests(t, 0)
	})
}

func TestABodyWhoseSourceHangsUpFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := inMemory(t, false, failing(0, 0)), time.Now()
		cut := &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
		body := io.MultiReader(strings.NewReader("start"), iotest.ErrReader(cut))
		got := s.do(newRequest(t.Context(), http.MethodPost, s.url, body))
		if !errors.Is(got.err, cut) || time.Since(began) > 20*time.Millisecond {
			t.Errorf("got %v after %v", got.err, time.Since(began))
		}
	})
}
