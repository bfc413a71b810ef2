package backoffsql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffsql"
)

func ExampleTransact() {
	// A stand-in for a database, which refuses the first commit with a serialization failure.
	db := sql.OpenDB(&fake{commits: []error{state("40001")}})
	defer db.Close()
	ctx := context.Background()

	opts := &sql.TxOptions{Isolation: sql.LevelSerializable}
	err := backoffsql.Transact(ctx, db, backoff.Policy{}, opts, func(ctx context.Context, tx *sql.Tx) error {
		fmt.Println("transferring")
		if _, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - 10 WHERE id = 1"); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + 10 WHERE id = 2")
		return err
	})
	switch {
	case errors.Is(err, backoffsql.ErrCommitUnknown):
		fmt.Println("it may have happened: look before trying again")
	case err != nil:
		fmt.Println("it did not happen:", err)
	default:
		fmt.Println("it happened once")
	}
	// Output:
	// transferring
	// transferring
	// it happened once
}
