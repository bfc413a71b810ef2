//go:build unix

package stream

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// awaitInput waits until a read of src will not block, or until the pipe stop has lost its
// writer, or dest its reader. Both may be nil. It uses poll(2), because Go's poller would
// set O_NONBLOCK on descriptors that other processes share.
func awaitInput(stop, src, dest *os.File) waitResult {
	fds := []unix.PollFd{pollFor(stop, unix.POLLIN), pollFor(dest, 0), pollFor(src, unix.POLLIN)}
	poll(fds, -1)
	switch {
	case fds[0].Revents != 0:
		return canceled
	case fds[1].Revents != 0:
		return destinationClosed
	}
	return readable
}

func pollFor(file *os.File, events int16) unix.PollFd {
	return unix.PollFd{Fd: int32(descriptor(file)), Events: events}
}

func poll(fds []unix.PollFd, milliseconds int) {
	for {
		if _, err := unix.Poll(fds, milliseconds); err != unix.EINTR {
			return
		}
	}
}

// descriptor is File.Fd, except that the file's deadlines go on working. It is -1 for a nil or closed file.
func descriptor(file *os.File) int {
	number := -1
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { number = int(fd) })
	}
	return number
}

// pollNow returns the events that file has now, of those asked for and the errors.
func pollNow(file *os.File, events int16) int16 {
	fds := []unix.PollFd{pollFor(file, events)}
	poll(fds, 0)
	return fds[0].Revents
}

// unreadBytes returns how many bytes wait in a pipe.
func unreadBytes(pipe *os.File) int {
	n, _ := unix.IoctlGetInt(descriptor(pipe), unreadBytesRequest)
	return n
}

// atEnd reports whether a pipe is empty and has no writer left.
func atEnd(pipe *os.File) bool {
	return pollNow(pipe, unix.POLLIN)&unix.POLLHUP != 0 && unreadBytes(pipe) == 0
}

// otherEndClosed reports whether nobody reads a pipe or socket any more.
func otherEndClosed(dest *os.File) bool {
	return pollNow(dest, unix.POLLOUT)&(unix.POLLERR|unix.POLLHUP) != 0
}

// isNull compares device numbers, because a container has a null device of its own.
func isNull(info fs.FileInfo) bool {
	if info.Mode()&fs.ModeCharDevice == 0 {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return err == nil && info.Sys().(*syscall.Stat_t).Rdev == null.Sys().(*syscall.Stat_t).Rdev
}

func sameStream(a, b fs.FileInfo) bool { return os.SameFile(a, b) }

// brokenPipe is the error of a write that has no reader.
const brokenPipe = syscall.EPIPE

// CreateUnnamedFile creates a file that has no name, so that nothing can find it
// and nothing is left however this process ends.
func CreateUnnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "backoff-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
