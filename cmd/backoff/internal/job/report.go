package job

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
)

// runRecord is the document that --report writes. It leaves out the command
// line, because that often holds secrets, and CI systems publish reports.
type runRecord struct {
	Status   int             `json:"status"`
	Reason   string          `json:"reason"`
	Policy   string          `json:"policy"`
	Start    time.Time       `json:"start"`
	Duration float64         `json:"duration_seconds"`
	Attempts []attemptRecord `json:"attempts"`
}

type attemptRecord struct {
	Attempt  int          `json:"attempt"`
	Start    time.Time    `json:"start"`
	Duration float64      `json:"duration_seconds"`
	Status   int          `json:"status"`
	Ended    child.Ending `json:"ended"`
	Signal   string       `json:"signal,omitempty"`
	Wait     float64      `json:"wait_seconds"`
}

// A report collects a run's record for a file. Without a file it collects
// nothing, so that memory does not grow with attempts.
type report struct {
	mu      sync.Mutex // a stuck run is reported from another goroutine
	file    *os.File   // nil once it is written
	regular bool
	record  runRecord
}

// open empties the report's file, if there is one. A full disk is no error yet, because the command may free it.
func (r *report) open(cfg Config) error {
	if cfg.ReportPath == "" {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record = runRecord{Policy: cfg.Policy.String(), Start: time.Now(), Attempts: []attemptRecord{}}
	if err := r.openFile(cfg.ReportPath, cfg.Streams.Files); err != nil {
		return fmt.Errorf("--report: %w; write the name of a file that can be written", err)
	}
	return nil
}

func (r *report) openFile(path string, files stream.Files) (err error) {
	// Opening /dev/stderr again would empty the log that it leads to.
	if r.file = sameFileAmong(path, files.Stderr, files.Stdout); r.file != nil {
		return nil
	}
	info, err := os.Stat(path)
	r.regular = err != nil || info.Mode().IsRegular()
	switch {
	case err != nil, !r.regular:
	case sameFileAmong(path, files.Stdin) != nil:
		return errors.New(path + " is standard input")
	case info.Mode()&0o111 != 0 && !replaceable(path):
		return errors.New(path + " is a program") // An unset variable left the name out, so the flag took the command.
	}
	r.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	return err
}

// replaceable reports whether a file is empty or starts as a report does. On
// some file systems every file is executable.
func replaceable(path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && (len(content) == 0 || bytes.HasPrefix(content, []byte("{\n  \"status\":")))
}

// sameFileAmong returns the one of files that path leads to, or nil.
func sameFileAmong(path string, files ...*os.File) *os.File {
	named, err := os.Stat(path)
	if err != nil {
		return nil
	}
	for _, file := range files {
		if info, err := file.Stat(); err == nil && os.SameFile(named, info) {
			return file
		}
	}
	return nil
}

func (r *report) addAttempt(a attempt) {
	record := attemptRecord{
		Attempt: a.number, Start: a.began.UTC(), Duration: toSeconds(time.Since(a.began)),
		Status: a.Status, Ended: a.Ending,
	}
	if a.Ending == child.Killed {
		record.Signal = child.SignalName(a.Signal)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.record.Attempts = append(r.record.Attempts, record)
	}
}

// addWait notes the wait that follows the latest attempt.
func (r *report) addWait(wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.record.Attempts[len(r.record.Attempts)-1].Wait = toSeconds(wait)
	}
}

// write completes the report. Only the first call counts.
func (r *report) write(end conclusion) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return nil
	}
	record := r.record
	record.Status, record.Reason = end.status, end.reason.name
	record.Start, record.Duration = record.Start.UTC(), toSeconds(time.Since(record.Start))
	encoder := json.NewEncoder(r.file)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(record)
	if err == nil && r.regular {
		err = r.file.Close() // A network file system may refuse the write only now.
	}
	r.file = nil
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

// toSeconds divides once. Duration.Seconds adds two parts, which can leave a stray last digit.
func toSeconds(d time.Duration) float64 { return float64(d) / float64(time.Second) }
