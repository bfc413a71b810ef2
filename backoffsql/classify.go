package backoffsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/errtree"
)

// Retryable reports whether err says that a transaction lost to another and is worth running again from
// its start: a serialization failure, a deadlock, a lock timeout or a busy SQLite file. It looks through
// wrapped and joined errors, and fits [backoff.Policy.RetryIf]. Roll back before the retry.
//
// A lost connection or a timeout is Retryable only as [Transact] reports it, having seen that it came
// before the commit. The driver's own error is not, since a lost reply to COMMIT looks the same.
func Retryable(err error) bool {
	if backoff.IsPermanent(err) {
		return false
	}
	_, cutShort := errors.AsType[*cutShortError](err)
	return cutShort || errtree.Any(err, conflict)
}

func conflict(err error) bool {
	switch sqlState(err) {
	case "40001", "40P01", "55P03": // serialization_failure, deadlock_detected, lock_not_available
		return true
	}
	switch mysqlNumber(err) {
	case 1020, 1205, 1213, 3572: // ER_CHECKREAD, ER_LOCK_WAIT_TIMEOUT, ER_LOCK_DEADLOCK, ER_LOCK_NOWAIT
		return true
	}
	return sqliteCode(err) == sqliteBusy
}

// disconnected reports whether err tells of a connection that broke, or could not be made for now.
func disconnected(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "dial" || op.Op == "read" || op.Op == "write" // the others are TLS alerts
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errtree.Any(err, sessionEnded)
}

func sessionEnded(err error) bool {
	switch sqlState(err) {
	case "08000", "08001", "08003", "08006", // connection exceptions
		"25P03", "57P05", // idle for too long
		"57P01", "57P02", "57P03": // shut down, crashed, starting up
		return true
	}
	switch mysqlNumber(err) {
	case 1053, 1927, 4031: // ER_SERVER_SHUTDOWN, ER_CONNECTION_KILLED, ER_CLIENT_INTERACTION_TIMEOUT
		return true
	}
	// The sentinels of pgx and mysql have nothing but their text to be known by.
	return err.Error() == "conn closed" || err.Error() == "invalid connection"
}

// interrupted reports whether err is what a statement gives when its transaction's context ends.
func interrupted(err error) bool {
	return errors.Is(err, sql.ErrTxDone) || errors.Is(err, context.Canceled) || errtree.Any(err, func(err error) bool {
		return sqlState(err) == "57014" || sqliteCode(err) == sqliteInterrupt // query_canceled
	})
}

// refusedCommit reports whether err, which a commit gave, proves that nothing was committed.
func refusedCommit(err error) bool {
	return errtree.Any(err, func(err error) bool {
		if state := sqlState(err); len(state) == 5 {
			switch state[:2] {
			case "08", "53", "57", "58", "XX": // trouble with the connection or the server can follow the commit
				return false
			}
			return state != "40003" // statement_completion_unknown
		}
		switch err.Error() {
		case "commit unexpectedly resulted in rollback", "pq: could not complete operation in a failed transaction":
			return true // pgx and lib/pq, after a statement's error was ignored
		}
		return conflict(err) || sqliteCode(err) == sqliteConstraint
	})
}

// The functions below read a driver's code from one error, and give zero for any other's.

func sqlState(err error) string {
	if postgres, ok := err.(interface{ SQLState() string }); ok {
		return postgres.SQLState()
	}
	return ""
}

func mysqlNumber(err error) uint64 {
	value := reflect.Indirect(reflect.ValueOf(err))
	if value.Kind() != reflect.Struct || value.Type().Name() != "MySQLError" {
		return 0
	}
	if number := value.FieldByName("Number"); number.CanUint() {
		return number.Uint()
	}
	return 0
}

// SQLite's primary result codes, which are the low byte of its extended ones.
const (
	sqliteBusy       = 5
	sqliteInterrupt  = 9
	sqliteConstraint = 19
)

func sqliteCode(err error) int {
	coded, ok := err.(interface{ Code() int })
	if !ok {
		return 0
	}
	// Applications' errors have such a method too, and their 5 means something else.
	if value := reflect.Indirect(reflect.ValueOf(err)); !value.IsValid() || !strings.HasSuffix(value.Type().PkgPath(), "sqlite") {
		return 0
	}
	return coded.Code() & 0xff
}
