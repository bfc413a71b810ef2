package backoffhttp

import (
	"errors"
	"io"
	"slices"
	"sync"
)

var errEndOfTape = errors.New("backoffhttp: no more of the body can be read ahead")

// A tape records the start of a stream, so that it can be read more than once. The stream is read only
// on demand, and on a goroutine of its own, so that a reader can give up waiting and no byte is lost.
type tape struct {
	source io.Reader

	mu      sync.Mutex
	limit   int // recording ends with the first byte past this, which tells a stream that fits from one that does not
	data    []byte
	err     error         // what ended the source
	pending chan struct{} // open while a read of the source is out
}

// readAt reads from the record, and waits for more unless one of the channels is closed first, when
// it returns (0, nil). After errEndOfTape the tape will not touch the source again, and the rest is there.
func (t *tape) readAt(p []byte, offset int, stop, alsoStop <-chan struct{}) (int, error) {
	for len(p) > 0 {
		n, pending, err := t.poll(p, offset)
		if pending == nil {
			return n, err
		}
		select {
		case <-pending:
		case <-stop:
			return 0, nil
		case <-alsoStop:
			return 0, nil
		}
	}
	return 0, nil
}

func (t *tape) poll(p []byte, offset int) (n int, pending <-chan struct{}, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch recorded := len(t.data); {
	case offset < recorded:
		return copy(p, t.data[offset:]), nil, nil
	case t.err != nil:
		return 0, nil, t.err
	case t.pending != nil:
	case recorded > t.limit:
		return 0, nil, errEndOfTape
	default:
		t.data = slices.Grow(t.data, 4096)
		t.pending = make(chan struct{})
		go t.record(t.data[recorded:min(cap(t.data), t.limit+1)])
	}
	return 0, t.pending, nil
}

func (t *tape) record(spare []byte) {
	n, err := t.source.Read(spare)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.err = t.data[:len(t.data)+n], err
	close(t.pending)
	t.pending = nil
}

// stop ends the recording, once any read that is out has come back.
func (t *tape) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.limit = -1
}

// failed reports whether the source broke off.
func (t *tape) failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err != nil && t.err != io.EOF //nolint:errorlint // a Reader's EOF is never wrapped
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
