// Package testserver starts real PostgreSQL, PgBouncer, MariaDB, Redis and nginx servers for tests and benchmarks.
//
// Each server listens on 127.0.0.1 and has a folder of its own. It is ready when the function that starts it
// returns, and it is removed when the test ends.
//
// The servers come from Debian's packages. A test is skipped under -short, on systems other than Linux, and if
// its server is not installed. A missing server fails the test if BACKOFF_TEST_REQUIRE_SERVERS is set.
package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startTimeout is generous, because a busy machine starts a database slowly.
const startTimeout = 2 * time.Minute

// Options are the choices that a test can make about a server.
type Options struct {
	// Port is the port to listen on. Zero picks a free one.
	Port int

	// Args are added to the server's command line, such as "--max_connections=5".
	Args []string
}

// A Server is a running server. Call its methods from the test's own goroutine.
type Server struct {
	Addr string // such as "127.0.0.1:40123"
	Port int
	Dir  string // the server's working folder

	tb      testing.TB
	program string
	args    []string
	ready   *regexp.Regexp // what the server logs once it accepts clients
	stop    syscall.Signal // ends the server and its children at once

	process *os.Process
	exited  chan struct{}
}

// FreePort returns a port of 127.0.0.1 that nothing listens on.
func FreePort(tb testing.TB) int {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(tb, err)
	must(tb, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// newServer prepares a folder for the last program that matches pattern, which comes in debianPackage.
func newServer(tb testing.TB, pattern, debianPackage string) *Server {
	tb.Helper()
	if testing.Short() || runtime.GOOS != "linux" {
		tb.Skip("real servers start only on Linux, and not under -short")
	}
	programs, err := filepath.Glob(pattern)
	must(tb, err)
	if len(programs) == 0 {
		stop := tb.Skipf
		if os.Getenv("BACKOFF_TEST_REQUIRE_SERVERS") != "" {
			stop = tb.Fatalf
		}
		stop("there is no %s; install it with: apt-get install %s", pattern, debianPackage)
	}

	//nolint:usetesting // TempDir is closed to other users, and too long for a socket
	dir, err := os.MkdirTemp("", "testserver")
	must(tb, err)
	s := &Server{Dir: dir, tb: tb, program: programs[len(programs)-1], stop: syscall.SIGKILL}
	tb.Cleanup(func() {
		s.Stop()
		must(tb, os.RemoveAll(dir))
	})
	must(tb, giveToServer(dir))
	return s
}

// listen starts the server with the arguments that configure returns for s.Port. If another process takes
// a free port before the server does, listen picks a new one.
func (s *Server) listen(opts Options, ready string, configure func() []string) *Server {
	s.tb.Helper()
	s.ready = regexp.MustCompile(ready)
	for {
		if s.Port = opts.Port; s.Port == 0 {
			s.Port = FreePort(s.tb)
		}
		s.Addr = "127.0.0.1:" + strconv.Itoa(s.Port)
		s.args = append(configure(), opts.Args...)
		if s.launch() {
			return s
		}
		if opts.Port != 0 || !s.logsTakenPort() {
			s.tb.Fatalf("%s did not start:\n%s", s.program, s.Log())
		}
	}
}

func (s *Server) logsTakenPort() bool {
	log := s.Log()
	return strings.Contains(log, "Address already in use") && strings.Contains(log, strconv.Itoa(s.Port))
}

// launch starts the process, and reports whether it became ready.
func (s *Server) launch() bool {
	s.tb.Helper()
	log, err := os.OpenFile(s.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	must(s.tb, err)
	defer log.Close()
	cmd := s.command(s.program, s.args...)
	cmd.Stdout, cmd.Stderr = log, log

	started, exited := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // The process is ended when the thread that started it ends.
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // The log says more than the status.
	}()
	must(s.tb, <-started)
	s.process, s.exited = cmd.Process, exited

	for timeout := time.After(startTimeout); !s.ready.MatchString(s.Log()); {
		select {
		case <-exited:
			s.process = nil
			return false
		case <-timeout:
			s.Stop()
			return false
		case <-time.After(5 * time.Millisecond):
		}
	}
	return true
}

// Start starts a stopped server again, with the same port and data.
func (s *Server) Start() {
	s.tb.Helper()
	if s.process != nil {
		s.tb.Fatal("the server must be stopped before it is started again")
	}
	if !s.launch() {
		s.tb.Fatalf("%s did not start again:\n%s", s.program, s.Log())
	}
}

// Stop ends the server at once, without letting clients finish, and waits until it has exited.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	// Both fail only if the server has exited already.
	_ = s.process.Signal(s.stop)
	_ = resume(s.process)
	s.Wait()
}

// Wait waits until the server exits, such as after a signal that asks it to shut down.
func (s *Server) Wait() {
	<-s.exited
	s.process = nil
}

// Pause freezes the server's main process, and returns once it is frozen. Connections stay open.
func (s *Server) Pause() {
	s.tb.Helper()
	must(s.tb, pause(s.process))
}

// Resume undoes Pause.
func (s *Server) Resume() {
	s.tb.Helper()
	must(s.tb, resume(s.process))
}

// Log returns what the server has printed since it last started.
func (s *Server) Log() string {
	s.tb.Helper()
	text, err := os.ReadFile(s.logPath())
	must(s.tb, err)
	return string(text)
}

// WriteFile writes a file in the server's folder that the server can read.
func (s *Server) WriteFile(name, text string) {
	s.tb.Helper()
	path := filepath.Join(s.Dir, name)
	must(s.tb, os.WriteFile(path, []byte(text), 0o600))
	must(s.tb, giveToServer(path))
}

func (s *Server) logPath() string { return filepath.Join(s.Dir, "log") }

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR=" + s.Dir}
	cmd.SysProcAttr = processAttributes(s.stop)
	return cmd
}

// install runs a program that prepares the server's data.
func (s *Server) install(program string, args ...string) {
	s.tb.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if output, err := s.command(program, args...).CombinedOutput(); err != nil {
		s.tb.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
