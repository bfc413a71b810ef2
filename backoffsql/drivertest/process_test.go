//go:build linux

package drivertest

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// nobody runs the servers when the tests run as root, as which PostgreSQL will not start.
const nobody = 65534

// A server is a database server's folder and processes. Both go when the test ends.
type server struct {
	t     *testing.T
	dir   string
	owner *syscall.Credential
}

func newServer(t *testing.T) *server {
	dir, err := os.MkdirTemp("", "drivertest") //nolint:usetesting // t.TempDir is closed to other users, and too long for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	s := &server{t: t, dir: dir}
	if os.Geteuid() == 0 {
		s.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(dir, nobody, nobody))
	}
	return s
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR=" + s.dir}
	// Pdeathsig covers a test binary that times out or is killed, which runs no cleanups.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (s *server) install(program string, args ...string) {
	runtime.LockOSThread() // Pdeathsig follows the thread that started the process
	defer runtime.UnlockOSThread()
	if output, err := s.command(program, args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// serve starts cmd, waits until db answers, and ends cmd with the signal stop after the test.
func (s *server) serve(cmd *exec.Cmd, stop os.Signal, db *sql.DB) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log

	started, exited := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the log says more than the status
	}()
	must(s.t, <-started)
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(stop) // it may have exited already
		<-exited
	})

	for db.PingContext(s.t.Context()) != nil {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			s.t.Fatalf("%s: %v\n%s", cmd.Path, cmd.ProcessState, output)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// installed returns the last file that matches pattern, which Debian's package pkg provides.
func installed(t *testing.T, pattern, pkg string) string {
	matches, err := filepath.Glob(pattern)
	must(t, err)
	if len(matches) == 0 {
		stop := t.Skipf
		if os.Getenv("BACKOFF_TEST_REQUIRE_SERVERS") != "" {
			stop = t.Fatalf
		}
		stop("there is no %s; install it with: apt-get install %s", pattern, pkg)
	}
	return matches[len(matches)-1]
}

// startPostgres returns the socket of a new server.
func startPostgres(t *testing.T) (socket string) {
	postgres := installed(t, "/usr/lib/postgresql/*/bin/postgres", "postgresql")
	s := newServer(t)
	s.install(filepath.Join(filepath.Dir(postgres), "initdb"), "--pgdata=data", "--username=postgres", "--auth=trust",
		"--no-sync", "--no-locale", "--encoding=UTF8")
	cmd := s.command(postgres, "-D", "data", "-k", s.dir, "--listen_addresses=", "--fsync=off", "--deadlock_timeout=20ms")
	s.serve(cmd, syscall.SIGINT, open(t, "pgx", "user=postgres dbname=postgres port=5432 host="+s.dir))
	return filepath.Join(s.dir, ".s.PGSQL.5432")
}

// startMariaDB returns the socket of a new server, which has a database named test.
func startMariaDB(t *testing.T) (socket string) {
	mariadbd := installed(t, "/usr/sbin/mariadbd", "mariadb-server")
	s := newServer(t)
	socket = filepath.Join(s.dir, "socket")
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"}
	s.install("/usr/bin/mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-name-resolve")...)
	cmd := s.command(mariadbd, append(common, "--skip-networking", "--socket="+socket)...)
	s.serve(cmd, syscall.SIGKILL, open(t, "mysql", "root@unix("+socket+")/test"))
	return socket
}
