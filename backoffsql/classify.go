package backoffsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/errtree"
)

// Retryable reports whether err proves that a transaction was not committed, and may succeed if it runs again from
// its start. It accepts conflicts such as a deadlock, statements that a change of schema made stale, a server
// with no room for another connection, and pgx's failures to connect. It looks through wrapped and joined errors.
//
// Retryable fits [backoff.Policy.RetryIf]. In a loop of your own, roll back before the retry.
//
// A lost connection or a timeout is Retryable only if the error comes from [Transact] or [TransactWith], which
// know that it came before the commit. The driver's own error is not, because a lost reply to COMMIT looks the same.
func Retryable(err error) bool {
	_, beforeCommit := errors.AsType[*beforeCommitError](err)
	cannotConnect := errtree.Any(err, func(err error) bool { return pgxConnectError(err) && unavailable(err) })
	return !backoff.IsPermanent(err) && (beforeCommit || cannotConnect || has(err, conflict|stale|noRoom))
}

// A cause is a set of the things that an error can mean.
type cause uint16

const (
	conflict      cause = 1 << iota // the transaction lost to another one
	stale                           // a prepared statement is out of date, and the next attempt will prepare a new one
	noRoom                          // the server takes no new connection or transaction for now
	notReady                        // a connect timed out, or met the wrong role or a pooler with no server
	broken                          // a connection broke or could not be made, or the server ended the session
	poolerError                     // any of PgBouncer's own errors, from a wrong password to a lost server
	unknownHost                     // the server's name has no address
	rejectedLogin                   // the server refused the user or the database
	interrupted                     // the transaction's context ended during a statement
	readOnly                        // the server may have stopped being the primary while the pool was connected
	rolledBack                      // if a commit says this, nothing was committed
)

// has reports whether any error in err's tree has one of the causes.
func has(err error, causes cause) bool {
	return errtree.Any(err, func(err error) bool { return (causeByCode(err)|causeByType(err))&causes != 0 })
}

// unavailable reports whether err, from connecting or from BEGIN, may pass with time. A driver that tries several
// addresses joins their errors. If one server rejected the login, it does not matter that another was down.
func unavailable(err error) bool { return has(err, broken|noRoom|notReady) && !has(err, rejectedLogin) }

// disconnected reports whether err, from a transaction that had begun, can mean that its connection was lost.
func disconnected(err error) bool { return has(err, broken|poolerError) }

// causeByCode judges what a server or a driver says in one error of a tree.
func causeByCode(err error) cause {
	state, number, sqlite := sqlState(err), mysqlNumber(err), sqliteCode(err)
	c := postgresCauses[state] | mysqlCauses[number] | sqliteCauses[sqlite] | sqliteCauses[sqlite&0xff]
	c |= sentinels[fmt.Sprint(err)] // unlike Error, Sprint can take a nil pointer
	// Trouble with the connection or the server can come after the commit. The last two are
	// statement_completion_unknown and transaction_timeout.
	inDoubt := func(prefix string) bool { return strings.HasPrefix(state, prefix) }
	if len(state) == 5 && !slices.ContainsFunc([]string{"08", "53", "57", "58", "XX", "40003", "25P04"}, inDoubt) {
		c |= rolledBack
	}

	// These codes have several meanings. PostgreSQL may translate its message, but not the name of its routine.
	switch routine := postgresRoutine(err); {
	case state == "0A000" && (mentions(err, "cached plan must not change") || routine == "RevalidateCachedQuery"):
		if !strings.HasPrefix(err.Error(), "pq: ") { // Lib/pq has no cache, so the program's statement stays stale.
			c |= stale
		}
	case state == "26000" && mentions(err, "stmtcache_"): // The server has dropped a statement that pgx has cached.
		c |= stale
	case state == "0A000" && mentions(err, "hot standby", "during recovery"),
		state == "0A000" && strings.HasSuffix(routine, "_check_hook"),
		number == 1290 && mentions(err, "read-only", "read_only"):
		c |= readOnly // A standby refuses to begin a transaction that is SERIALIZABLE or READ WRITE.
	case number == 1226 && mentions(err, "max_user_connections"):
		c |= noRoom // The other limits of ER_USER_LIMIT_REACHED last an hour.
	case sqlite&0xff == sqliteLocked && mentions(err, "deadlocked"):
		c |= conflict // A plain LOCKED is a connection in its own way, as in DROP TABLE during a SELECT.
	case c&poolerError != 0 && mentions(err, poolerNotReady...):
		c |= notReady
	}
	return c
}

// causeByType judges one error of a tree that comes from the standard library.
func causeByType(err error) (c cause) {
	if timeout, ok := err.(interface{ Timeout() bool }); ok && timeout.Timeout() {
		c = notReady
	}
	switch e := err.(type) { //nolint:errorlint // the caller walks the tree
	case *net.DNSError:
		if e.IsNotFound {
			return unknownHost
		}
		return broken
	case *net.OpError: // Its other operations are TLS alerts.
		if slices.Contains([]string{"dial", "read", "write"}, e.Op) && !has(e.Err, unknownHost) {
			return broken
		}
	}
	switch {
	case errors.Is(err, driver.ErrBadConn), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		c |= broken
	case errors.Is(err, sql.ErrTxDone), errors.Is(err, context.Canceled):
		c |= interrupted
	}
	return c
}
