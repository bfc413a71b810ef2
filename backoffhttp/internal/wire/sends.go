package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"reflect"
	"sync"
)

const (
	// maxSends bounds how often a request is sent in one attempt. Left alone, Go 1.26 dials and sends
	// again without end when an HTTP/2 server resets every stream with PROTOCOL_ERROR.
	maxSends = 3

	// maxAnswers is how many requests of its own, for a token or after a redirect, Base may make for
	// free. It needs a limit because a 100 Continue before a reset looks like an answer too.
	maxAnswers = 16
)

// The reasons for stopping Base just before it sends a request.
var (
	errTooManySends = fmt.Errorf("the server reset or refused the request %d times in a row", maxSends)

	// If this send failed too, net/http would sleep for seconds. That wait is the policy's to set.
	errStreamRefused = errors.New("the server refused the request without processing it (REFUSED_STREAM)")

	// net/http is moving to another connection. It would sleep as above, or use a body that it has closed.
	errConnectionClosing = errors.New("the connection was closing")

	// With no body to withhold, net/http does not say whether it moved on after a GOAWAY or a PROTOCOL_ERROR.
	errMayRepeat = errors.New("the server reset the request or closed its connection, perhaps after acting on it")

	// Base has GetBody, which it must not have over HTTP/2. See [Server.Send].
	errFoundHTTP2 = errors.New("the request was held back because the connection uses HTTP/2")
)

// sendRules say what a sendLog must watch for.
type sendRules struct {
	sendsLeft      int
	bareBase       bool // Base is an *http.Transport, so it makes no requests of its own
	trackDelivery  bool // it matters whether the server may have processed the request
	singleUseBody  bool // the request has a body, and Base has no GetBody for it
	stopAtHTTP2    bool
	onceOnHTTP2    bool // the request must not arrive twice, and Base may resend it after PROTOCOL_ERROR
	mayUseHTTP2    bool // as far as is known before there is a connection
	endsHandshakes bool // a TLS handshake may follow a dial of NewBase
	wasRefused     bool // the server has just refused this request
	http3          bool // HTTP/3 sends again only what the server has not processed
}

// A sendLog records what httptrace tells about the times that Base sends a request in one call.
type sendLog struct {
	rules sendRules

	mu         sync.Mutex
	firesHooks bool // Base has asked for a connection through httptrace
	sent       bool
	latest     sendRecord
	counted    int // the sends that count against the limit
	answers    int
	lostSend   bool // an earlier send got no answer, and may have been processed
	stopped    error
}

type sendRecord struct {
	conn                           net.Conn
	reused, wroteHeaders, answered bool
}

func (l *sendLog) getConn(string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.firesHooks = true
}

// gotConn notes a send that is about to be made. It returns the reason to stop that send, or nil.
func (l *sendLog) gotConn(info httptrace.GotConnInfo) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.latest
	resend := l.sent && !previous.answered
	moved := l.sent && (!reflect.ValueOf(info.Conn).Comparable() || info.Conn != previous.conn)
	unwritten := l.rules.trackDelivery && !previous.wroteHeaders
	l.sent, l.latest = true, sendRecord{conn: info.Conn, reused: info.Reused}
	l.lostSend = l.lostSend || resend && moved && !unwritten && (!l.rules.http3 || isHTTP2(previous.conn))

	switch {
	case l.stopped != nil:
	case l.rules.stopAtHTTP2 && isHTTP2(info.Conn):
		l.stopped = errFoundHTTP2
	case l.lostSend && l.rules.onceOnHTTP2 && (l.rules.mayUseHTTP2 || isHTTP2(previous.conn)):
		l.stopped = errMayRepeat
	case resend && unwritten && l.rules.singleUseBody:
		l.stopped = errConnectionClosing
	case resend && !moved && (l.rules.bareBase || info.WasIdle || l.rules.wasRefused):
		// Only after REFUSED_STREAM does net/http send again on the same connection. A Base of
		// another kind may instead be sending two copies at once, so that needs more evidence.
		l.stopped = errStreamRefused
	case moved && info.WasIdle && !isHTTP2(info.Conn):
		// Working through a pool of stale connections comes to an end by itself.
	case l.counted >= l.rules.sendsLeft:
		l.stopped = errTooManySends
	case resend && l.rules.bareBase && isHTTP2(info.Conn):
		l.stopped = errConnectionClosing
	default:
		l.counted++
	}
	return l.stopped
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

func (l *sendLog) wroteHeaders() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest.wroteHeaders = true
	l.lostSend = l.lostSend || l.stopped != nil // Base went on, though it was stopped
}

func (l *sendLog) gotAnswer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest.answered = true
	if l.answers++; l.answers <= maxAnswers {
		l.counted = 0
	}
}

func (l *sendLog) latestConn() net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest.conn
}

func (l *sendLog) stopReason() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopped
}

// A sendReport says what became of one call of Base.
type sendReport struct {
	sends        int
	reusedConn   bool
	mayHaveActed bool // the server may have processed a send whose answer the call did not return
	canResend    bool // net/http would have sent the request again at once, if it could
}

// report is for a call that ended with err, or with a response if err is nil. It does not trust the
// error alone: a dial can fail after a send on an older connection.
func (l *sendLog) report(err error) sendReport {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := sendReport{sends: l.counted, reusedConn: l.latest.reused}
	inDoubt := l.lostSend || l.answers > 0
	switch {
	case err == nil:
		r.mayHaveActed = l.lostSend
	case !l.sent:
		r.mayHaveActed = !l.firesHooks
	case l.stopped != nil:
		r.mayHaveActed = inDoubt
		final := errors.Is(err, errTooManySends) || errors.Is(err, errMayRepeat)
		r.canResend = errors.Is(err, l.stopped) && !final && !l.latest.wroteHeaders
	default:
		r.canResend = !inDoubt && (saysStreamRefused(err) || saysConnectionWasClosing(err))
		r.mayHaveActed = !r.canResend
	}
	return r
}
