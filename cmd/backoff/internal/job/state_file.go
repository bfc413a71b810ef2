package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/backoff/backoff/internal/duration"
)

const (
	// lockSuffix names the lock file. The state file cannot carry the lock,
	// because every change replaces it. The suffix is not ".lock", which a
	// caller's own flock(1) may be holding for the whole run.
	lockSuffix = ".backoff-lock"

	// A run holds the lock for one read and one write. The longest wait passes
	// only if a process was stopped just then, or if the disk hangs.
	longestLockWait  = 30 * time.Second
	shortestLockWait = 250 * time.Millisecond // lets a run that has ended record its outcome
	lockPoll         = 5 * time.Millisecond

	// maxStateSize is far above any real state, and keeps a large file from being read.
	maxStateSize = 64 << 10
	maxLinks     = 40
)

// A stateFile is a state on disk that many processes change.
type stateFile struct {
	path  string // with symbolic links followed, so that every name leads to one lock
	clock func() time.Time
}

// followLinks returns the name that path leads to. Unlike filepath.EvalSymlinks, it needs no file to be there.
func followLinks(path string) string {
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target // Cleaning would be wrong if the folder is a link too.
		}
		path = target
	}
	return path
}

// A snapshot is a state file at one moment.
type snapshot struct {
	state
	now  time.Time
	info fs.FileInfo // nil if the file is missing
}

// update changes the state, and writes the file only if that makes a difference. It may call change twice.
// If the file can be read but not written, it returns the changed state along with the error.
func (f *stateFile) update(ctx context.Context, change func(*state, time.Time)) (s snapshot, err error) {
	// Most calls change nothing, and need no lock. But Windows cannot replace a file while it is read.
	var changed bool
	if runtime.GOOS != "windows" {
		if s, changed, err = f.preview(change); err != nil || !changed {
			return s, err
		}
	}
	lock, err := f.lock(ctx, s.info)
	if err != nil {
		return s, err
	}
	defer lock.Close()
	if s, changed, err = f.preview(change); err != nil || !changed {
		return s, err
	}
	if err := f.write(s); err != nil {
		return s, fmt.Errorf("cannot replace %s: %w", f.path, err)
	}
	return s, nil
}

// preview returns the state as change would leave it, and whether the file must be written to match.
func (f *stateFile) preview(change func(*state, time.Time)) (s snapshot, changed bool, err error) {
	before, err := f.read()
	if err != nil {
		return snapshot{}, false, err
	}
	s = before
	s.Cooldown.adjustToClock(s.now)
	s.Hold.adjustToClock(s.now)
	change(&s.state, s.now)
	return s, s.state != before.state, nil
}

// read returns the state. A missing file is a new state.
func (f *stateFile) read() (s snapshot, err error) {
	var data []byte
	switch s.info, err = os.Stat(f.path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return s, err
	case !s.info.Mode().IsRegular():
		return s, fmt.Errorf("%s is not a regular file", f.path)
	case s.info.Size() > maxStateSize:
		return s, fmt.Errorf("%s %w", f.path, errForeignState)
	default:
		if data, err = os.ReadFile(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return s, err
		}
	}
	if s.state, err = decodeState(data); err != nil {
		return s, fmt.Errorf("%s %w", f.path, err)
	}
	s.now = f.clock().UTC()
	return s, nil
}

// write replaces the file in one step, so that it is whole whenever a run is killed.
func (f *stateFile) write(s snapshot) error {
	data, err := s.withoutEndedPauses(s.now).encode()
	if err != nil {
		return err
	}
	folder, _ := filepath.Split(f.path)
	temp, err := createLike(folder+".tmp-"+rand.Text(), s.info)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if _, err = temp.Write(data); err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), f.path)
	}
	return err
}

// createLike creates a file with the mode and the owner of model. With no model, the umask applies, and
// a file that root creates belongs to the folder's owner. So a run by root does not shut the usual user out.
func createLike(path string, model fs.FileInfo) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	if model != nil {
		_ = file.Chmod(model.Mode().Perm()) // Some file systems have no modes.
		copyOwner(file, model)
	} else if os.Geteuid() == 0 {
		folder, _ := filepath.Split(path)
		if info, err := os.Stat(folder + "."); err == nil {
			copyOwner(file, info)
		}
	}
	return file, nil
}

// lock waits for the lock until the run ends. A new lock file is made like model.
func (f *stateFile) lock(run context.Context, model fs.FileInfo) (*flock.Flock, error) {
	if file, err := createLike(f.path+lockSuffix, model); err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(run), longestLockWait)
	defer cancel()
	lock, began := flock.New(f.path+lockSuffix, flock.SetPermissions(0o666)), time.Now()
	stop := context.AfterFunc(run, func() { time.AfterFunc(shortestLockWait-time.Since(began), cancel) })
	defer stop()

	_, err := lock.TryLockContext(ctx, lockPoll)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("another process has kept %s locked for %s", lock.Path(), duration.Rough(time.Since(began)))
	}
	return lock, err
}
