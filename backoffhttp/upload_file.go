package backoffhttp

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
)

var errFileChanged = errors.New("the file has changed")

// A fileBody is a regular file, sent from the offset at which it was handed over.
type fileBody struct {
	file  *os.File
	start int64
	info  os.FileInfo
	users atomic.Int32 // the exchange, and each open reader
}

// newFileBody returns nil for anything but a file. Having ReadAt is not enough: a type that embeds a
// file to encrypt it has the file's ReadAt, which gives other bytes than its Read.
func newFileBody(body io.ReadCloser) *fileBody {
	file, ok := body.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 { // files in /proc claim to be empty
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	f := &fileBody{file: file, start: start, info: info}
	f.users.Store(1)
	return f
}

func (f *fileBody) unchanged() bool {
	info, err := f.file.Stat()
	return err == nil && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime())
}

func (f *fileBody) reopen() (io.ReadCloser, error) {
	if !f.unchanged() {
		return nil, errFileChanged
	}
	return f.reader(), nil
}

func (f *fileBody) reader() io.ReadCloser {
	f.users.Add(1)
	return &fileReader{io.NewSectionReader(f.file, f.start, math.MaxInt64-f.start), sync.OnceFunc(f.release)}
}

func (f *fileBody) release() {
	if f.users.Add(-1) == 0 {
		f.file.Close()
	}
}

type fileReader struct {
	io.Reader
	release func()
}

func (r *fileReader) Close() error {
	r.release()
	return nil
}
