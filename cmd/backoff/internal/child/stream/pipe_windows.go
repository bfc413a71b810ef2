package stream

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// pollInterval is how often awaitInput looks. Windows cannot wait on an anonymous pipe.
const pollInterval = 5 * time.Millisecond

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// peek returns how many bytes wait in a pipe, and whether it can still be read.
func peek(pipe uintptr) (n int, open bool) {
	var available uint32
	ok, _, _ := peekNamedPipe.Call(pipe, 0, 0, 0, uintptr(unsafe.Pointer(&available)), 0)
	return int(available), ok != 0
}

// awaitInput waits until a read of src will not block, or until the pipe stop has lost its writer.
func awaitInput(stop, src, _ *os.File) waitResult {
	for !atEnd(stop) {
		if n, open := peek(src.Fd()); n > 0 || !open {
			return readable
		}
		time.Sleep(pollInterval)
	}
	return canceled
}

// unreadBytes returns how many bytes wait in a pipe.
func unreadBytes(pipe *os.File) int {
	n, _ := peek(pipe.Fd())
	return n
}

// atEnd reports whether a pipe is empty and has no writer left.
func atEnd(pipe *os.File) bool {
	_, open := peek(pipe.Fd())
	return !open
}

// otherEndClosed reports false, because only a write can tell.
func otherEndClosed(*os.File) bool { return false }

// isNull takes any character device for NUL. Callers treat the console the same way.
func isNull(info fs.FileInfo) bool { return info.Mode()&fs.ModeCharDevice != 0 }

// sameStream compares files only: pipes and consoles have no identity, so they would all be equal.
func sameStream(a, b fs.FileInfo) bool { return a.Mode().IsRegular() && os.SameFile(a, b) }

// brokenPipe is the error of a write that has no reader.
const brokenPipe = windows.ERROR_NO_DATA

// CreateUnnamedFile creates a file in the user's temporary directory that is
// deleted however this process ends.
func CreateUnnamedFile() (*os.File, error) {
	name := filepath.Join(os.TempDir(), "backoff-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
