package scope

import (
	"testing"
	"time"
)

func TestFullTableKeepsMostEntries(t *testing.T) {
	const limit, extra = 5000, 100
	var table Table[int, int]
	for key := range limit + extra {
		table.makeRoom(limit)
		table.Get(key, func(key int) int { return key }, time.Hour)
	}
	kept := 0
	for key := range extra {
		if table.entries[key] != nil {
			kept++
		}
	}
	if len(table.entries) != limit || kept < extra/2 {
		t.Errorf("the table has %d entries, and %d of the %d oldest", len(table.entries), kept, extra)
	}
}

func TestSweepKeepsAnEntryUntilItsLastUserLeaves(t *testing.T) {
	var table Table[int, int]
	create, next := func(key int) int { return key }, 0
	crowd := func() {
		for range 2 * fewEntries {
			next++
			table.Get(next, create, 0)
		}
	}
	used := table.acquire(0, create)
	table.acquire(0, create)
	for users := 2; users > 0; users-- {
		if crowd(); table.entries[0] != used {
			t.Fatalf("an entry with %d users was forgotten", users)
		}
		table.release(used, 0)
	}
	if crowd(); table.entries[0] != nil {
		t.Error("an idle entry was kept")
	}
}
