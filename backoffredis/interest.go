package backoffredis

import (
	"sync/atomic"
	"time"
)

const (
	// idleAfter is how long a jam is still read after its last use. No default wait is longer.
	idleAfter = 30 * time.Second

	// sleepLimit takes its place while a retry sleeps. It has to end too: a loop can leave a call unfinished.
	sleepLimit = 10 * time.Minute
)

// An interest says whether anyone in this process may soon want to know of a jam.
type interest struct {
	touched atomic.Bool
	retries atomic.Int64 // reserved and not yet recorded
	lastUse time.Time
}

// touch notes a use. Reading first keeps busy callers from fighting over the cache line.
func (i *interest) touch() {
	if !i.touched.Load() {
		i.touched.Store(true)
	}
}

// lasts reports whether the jam is worth reading again. It is for one goroutine at a time.
func (i *interest) lasts(now time.Time, hold time.Duration) bool {
	if i.touched.Swap(false) {
		i.lastUse = now.Add(hold).Add(hold / 10) // callers who are held come back by then
	}
	idle := now.Sub(i.lastUse)
	return idle < idleAfter || idle < sleepLimit && i.retries.Load() > 0
}
