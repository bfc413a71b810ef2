package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
)

const (
	// maxBody is the longest body that can be sent again.
	maxBody = 32 << 20
	// maxBodyInMemory is the longest that may need no file.
	maxBodyInMemory = 256 << 10
	// bodyMemory is what all the bodies in memory may take together.
	bodyMemory = 16 << 20
)

var errCannotStore = errors.New("cannot store a request's body; set TMPDIR to a writable folder with free space")

// A keptBody holds a request's body in memory or in a file, so that it can be sent again.
type keptBody struct {
	memory   *semaphore.Weighted // the bytes of bodyMemory, which all requests share
	reserved int64
	file     *os.File
}

// keep reads the whole body before the request joins the queue, because only then can net/http notice a
// client that leaves. It sets GetBody, unless the body is longer than maxBody.
func (b *keptBody) keep(r *http.Request) error {
	if r.ContentLength == 0 || r.ContentLength > maxBody {
		return nil
	}
	r.Header.Del("Expect") // The proxy answers it by reading the body.

	b.reserve(r)
	start, err := io.ReadAll(io.LimitReader(r.Body, b.reserved+1))
	if err != nil {
		return err
	}
	if int64(len(start)) > b.reserved {
		return b.keepInFile(r, start)
	}
	b.keepReserved(int64(len(start)))
	setBody(r, func() io.Reader { return bytes.NewReader(start) })
	return nil
}

// reserve takes memory for a body that may be short. If there is none and no file either, as on a
// read-only file system, it waits for memory.
func (b *keptBody) reserve(r *http.Request) {
	size := r.ContentLength
	if size < 0 {
		size = maxBodyInMemory
	}
	if size <= maxBodyInMemory &&
		(b.memory.TryAcquire(size) || b.createFile() != nil && b.memory.Acquire(r.Context(), size) == nil) {
		b.reserved = size
	}
}

// keepReserved gives back the memory beyond size.
func (b *keptBody) keepReserved(size int64) {
	b.memory.Release(b.reserved - size)
	b.reserved = size
}

func (b *keptBody) keepInFile(r *http.Request, start []byte) error {
	if err := b.createFile(); err != nil {
		return fmt.Errorf("%w: %w", errCannotStore, err)
	}
	size, err := io.Copy(b.file, io.LimitReader(io.MultiReader(bytes.NewReader(start), r.Body), maxBody+1))
	b.keepReserved(0)
	if _, fromFile := errors.AsType[*fs.PathError](err); fromFile {
		return fmt.Errorf("%w: %w", errCannotStore, err)
	}
	stored := func() io.Reader { return io.NewSectionReader(b.file, 0, size) }
	if size > maxBody {
		r.Body = io.NopCloser(io.MultiReader(stored(), r.Body))
	} else {
		setBody(r, stored)
	}
	return err
}

func setBody(r *http.Request, open func() io.Reader) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
	r.Body, _ = r.GetBody()
}

// createFile makes the file, once.
func (b *keptBody) createFile() (err error) {
	if b.file == nil {
		b.file, err = stream.CreateUnnamedFile()
	}
	return err
}

func (b *keptBody) release() {
	b.keepReserved(0)
	if b.file != nil {
		b.file.Close()
	}
}
