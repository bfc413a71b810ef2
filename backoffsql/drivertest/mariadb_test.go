//go:build linux

package drivertest

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
)

func TestMariaDB(t *testing.T) {
	t.Parallel()
	must(t, mysql.SetLogger(&mysql.NopLogger{}))
	on := target{
		driver: "mysql", socket: startMariaDB(t),
		source:        func(p *proxy) string { return fmt.Sprintf("root@tcp(%s)/test", p.addr) },
		begin:         "start transaction",
		shortLockWait: "SET innodb_lock_wait_timeout = 1",
		sessionID:     "SELECT CONNECTION_ID()",
		kill:          "KILL %d",
		deadlock:      "1213", lockTimeout: "1205",
	}
	on.test(t)

	t.Run("stale snapshot", func(t *testing.T) {
		db := open(t, on.driver, on.source(startProxy(t, on.socket))+"?innodb_snapshot_isolation=ON")
		testStaleRead(t, newBank(t, db), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}, "1020")
	})
}
