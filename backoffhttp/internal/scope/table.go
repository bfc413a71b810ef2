package scope

import (
	"sync"
	"time"
)

const (
	// fewEntries is the size up to which a table forgets nothing.
	fewEntries = 1024

	// mostEntries bounds the memory, whatever the entries were promised.
	mostEntries = 1_000_000

	sweepInterval = time.Minute
)

// A Table keeps a value for each key that is in use. The zero Table is empty, and is safe for concurrent use.
type Table[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]

	// Idle entries are forgotten when the table has doubled, or after a time.
	sweepSize int
	sweepTime time.Time
}

type entry[V any] struct {
	value     V
	users     int
	keepUntil time.Time
}

// Get returns the key's value, and creates it if there is none. The value is kept for at least the given time.
func (t *Table[K, V]) Get(key K, create func(K) V, keep time.Duration) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.find(key, create)
	e.keepFor(keep)
	return e.value
}

// acquire is like Get, but keeps the entry until it is released.
func (t *Table[K, V]) acquire(key K, create func(K) V) *entry[V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.find(key, create)
	e.users++
	return e
}

func (t *Table[K, V]) release(e *entry[V], keep time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.users--
	e.keepFor(keep)
}

func (e *entry[V]) keepFor(d time.Duration) {
	if d <= 0 {
		return
	}
	if until := time.Now().Add(d); until.After(e.keepUntil) {
		e.keepUntil = until
	}
}

func (t *Table[K, V]) find(key K, create func(K) V) *entry[V] {
	e := t.entries[key]
	if len(t.entries) >= fewEntries && (len(t.entries) >= t.sweepSize || time.Now().After(t.sweepTime)) {
		t.sweep(e)
	}
	if e == nil {
		t.makeRoom(mostEntries)
		e = &entry[V]{value: create(key)}
		t.entries[key] = e
	}
	return e
}

// sweep forgets the idle entries, except wanted. It fills a new map, because a map never shrinks.
func (t *Table[K, V]) sweep(wanted *entry[V]) {
	now, kept := time.Now(), make(map[K]*entry[V])
	for key, e := range t.entries {
		if e == wanted || e.users > 0 || now.Before(e.keepUntil) {
			kept[key] = e
		}
	}
	t.entries, t.sweepSize, t.sweepTime = kept, 2*len(kept), now.Add(sweepInterval)
}

// makeRoom leaves fewer than limit entries. It drops random ones. If it dropped the oldest, a client that visits
// its hosts in turn would lose every one just before it is needed.
func (t *Table[K, V]) makeRoom(limit int) {
	if t.entries == nil {
		t.entries = make(map[K]*entry[V])
	}
	if len(t.entries) < limit {
		return
	}
	for key := range t.entries {
		delete(t.entries, key)
		if len(t.entries) < limit {
			return
		}
	}
}
