package stream

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const (
	// spoolLimit is the most that is kept of standard input, and of one
	// attempt's standard output.
	spoolLimit = 512 << 20
	// spoolMemory is how much of that stays in memory.
	spoolMemory = 1 << 20
	// chunkSize is how much is copied at a time. It makes system calls rare, and fits in the CPU's cache.
	chunkSize = 128 << 10
)

var errSpoolFull = fmt.Errorf("it is over the limit of %d MiB", spoolLimit>>20)

// A spool keeps a stream: the start in memory, and the rest in a private file.
// The zero value is empty.
type spool struct {
	head []byte
	tail *os.File
	size int64
}

// Write appends p. After an error the spool holds what it held and the first n
// bytes of p, so the caller can still account for every byte.
func (s *spool) Write(p []byte) (n int, err error) {
	n = min(len(p), spoolMemory-len(s.head))
	s.head = append(s.head, p[:n]...)
	s.size += int64(n)
	rest := p[n:]
	if len(rest) == 0 {
		return n, nil
	}
	if s.size+int64(len(rest)) > spoolLimit {
		return n, errSpoolFull
	}
	if s.tail == nil {
		if s.tail, err = CreateUnnamedFile(); err != nil {
			return n, err
		}
	}
	written, err := s.tail.WriteAt(rest, s.tailSize())
	s.size += int64(written)
	return n + written, err
}

// from returns what is kept, from an offset on.
func (s *spool) from(offset int64) io.Reader {
	inHead := min(offset, int64(len(s.head)))
	inTail := offset - inHead
	return io.MultiReader(bytes.NewReader(s.head[inHead:]), io.NewSectionReader(s.tail, inTail, s.tailSize()-inTail))
}

func (s *spool) tailSize() int64 { return s.size - int64(len(s.head)) }

// reset empties the spool and gives its space back.
func (s *spool) reset() {
	if s.tail != nil {
		s.tail.Close()
	}
	*s = spool{}
}

// copyPlainly hides the methods that its arguments have for copying. They would choose a small buffer, or
// splice(2), which can hold a lock on the destination while it waits, and so stall its other writers.
func copyPlainly(dest io.Writer, src io.Reader) (sent int64, err error) {
	return io.CopyBuffer(struct{ io.Writer }{dest}, struct{ io.Reader }{src}, make([]byte, chunkSize))
}
