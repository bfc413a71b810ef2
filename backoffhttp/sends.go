package backoffhttp

import (
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"reflect"
	"slices"
	"strings"
	"sync"
)

const (
	// maxSends bounds how often Base may send a request in one attempt. Left alone, net/http redials and
	// resends without end when an HTTP/2 server resets every stream with PROTOCOL_ERROR.
	maxSends = 3

	// maxAnswers is how many requests of its own, for a token or after a redirect, Base may make for
	// free. It needs a limit because a 100 Continue before a reset looks like an answer too.
	maxAnswers = 16
)

var errResends = fmt.Errorf("the server reset or refused the request %d times in a row", maxSends)

// A sendLog is what httptrace has told of the times that Base sent a request.
type sendLog struct {
	mu       sync.Mutex
	sought   bool     // Base has asked for a connection, so it does fire the hooks
	sent     bool     // it has got one
	conn     net.Conn // the latest that it got
	counted  int      // the sends that count against maxSends
	answers  int
	doubtful bool // a send before the latest may have been processed
}

func (l *sendLog) getConn(string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sought = true
}

// add notes a send that is about to be made, and reports whether it is within the bound.
func (l *sendLog) add(info httptrace.GotConnInfo) (allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only after REFUSED_STREAM does net/http send a request again on the same connection.
	moved := l.sent && (!reflect.ValueOf(info.Conn).Comparable() || info.Conn != l.conn)
	l.sent, l.conn, l.doubtful = true, info.Conn, l.doubtful || moved
	if !moved || !info.WasIdle { // working through a pool of stale connections comes to an end by itself
		l.counted++
	}
	return l.counted <= maxSends
}

func (l *sendLog) gotAnswer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doubtful = true
	if l.answers++; l.answers <= maxAnswers {
		l.counted = 0
	}
}

// unprocessed does not trust the error alone: a dial can fail after a send on an older connection.
func (l *sendLog) unprocessed(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.sent {
		return l.sought
	}
	return !l.doubtful && (errors.Is(err, errResends) || refusedByHTTP2(err))
}

// strike forgets the sends so far if err proves that HTTP/2 refused them, and reports whether it did.
func (l *sendLog) strike(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.doubtful || !refusedByHTTP2(err) {
		return false
	}
	l.sought, l.sent = false, false
	return true
}

// refusals are net/http's words, which have no types, for a stream that was not processed.
var refusals = []string{
	"; REFUSED_STREAM; received from peer",
	"received Server's graceful shutdown GOAWAY",
	"received GOAWAY from server ErrCode:",     // one with an error, and below the connection's first stream
	"cannot rewind body after connection loss", // one that came before the stream was opened
}

func refusedByHTTP2(err error) bool {
	text := err.Error()
	return slices.ContainsFunc(refusals, func(words string) bool { return strings.Contains(text, words) })
}
