package wire

import (
	"net"
	"net/http/httptrace"
	"time"
)

const (
	// earlyAnswerLimit ends the wait if the caller leaves the answer open, or the connection does not show a close.
	earlyAnswerLimit = 5 * time.Second
	closeCheckGap    = 10 * time.Millisecond
)

// awaitEarlyAnswer keeps a failed write from net/http until it has read what the server left. An HTTP/1 server may
// answer, as with a 429, and hang up before it has read the body. net/http would drop that answer if it heard of the
// write first. If it finds no answer, it closes the connection.
func (c *baseCall) awaitEarlyAnswer(info httptrace.WroteRequestInfo) {
	if info.Err == nil || !saysPeerHungUp(info.Err) {
		return
	}
	conn := c.sends.latestConn()
	if conn == nil || isHTTP2(conn) {
		return
	}
	for waited := time.Duration(0); waited < earlyAnswerLimit && !isClosed(conn); waited += closeCheckGap {
		select {
		case <-c.ctx.Done():
			return
		case <-time.After(closeCheckGap):
		}
	}
}

// isClosed clears the write deadline, which is harmless after a write has failed.
func isClosed(conn net.Conn) bool { return conn.SetWriteDeadline(time.Time{}) != nil }
