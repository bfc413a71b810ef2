package child

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// bytesPending is the FIONREAD request.
const bytesPending = unix.TIOCINQ

// resize sets a pipe's capacity, and reports whether it could.
func resize(pipe *os.File, size int) (ok bool) {
	control(pipe, func(fd uintptr) {
		_, err := unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size)
		ok = err == nil
	})
	return ok
}

// widen makes a pipe fit for bulk data, if the user's quota allows.
func widen(pipe *os.File) { resize(pipe, bulk) }

// control calls use with the descriptor of file, unless it is closed. Unlike
// File.Fd, it leaves writes interruptible.
func control(file *os.File, use func(fd uintptr)) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(use)
	}
}

// stopInheritance keeps the descriptors that this process inherited, beyond
// the standard three, from the processes that it starts from now on.
func stopInheritance() {
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) // Linux before 5.11 refuses.
}

// sendFile writes the first size bytes of src to dest without copying them
// through this process, and returns how many it could. Plain writes of the
// rest either work or find out what is wrong.
func sendFile(dest, src *os.File, size int64) (sent int64) {
	conn, err := dest.SyscallConn()
	if err != nil {
		return 0
	}
	_ = conn.Write(func(fd uintptr) (done bool) {
		for sent < size {
			if n, err := unix.Sendfile(int(fd), int(src.Fd()), &sent, int(size-sent)); n <= 0 && err != unix.EINTR {
				return err != unix.EAGAIN
			}
		}
		return true
	})
	return sent
}
