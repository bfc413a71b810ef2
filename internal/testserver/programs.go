package testserver

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// PostgreSQL starts a server for "postgres://postgres@" + Addr + "/postgres?sslmode=disable".
// Its data is in the folder "data" under Dir.
func PostgreSQL(tb testing.TB, opts Options) *Server {
	tb.Helper()
	s := newServer(tb, "/usr/lib/postgresql/*/bin/postgres", "postgresql")
	s.stop = syscall.SIGQUIT
	s.install(filepath.Join(filepath.Dir(s.program), "initdb"), "--pgdata=data", "--username=postgres", "--auth=trust",
		"--no-sync", "--no-locale", "--encoding=UTF8")
	return s.listen(opts, "database system is ready to accept", func() []string {
		return []string{"-D", "data", "-k", s.Dir, "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port), "--fsync=off"}
	})
}

// PgBouncer starts a pooler in front of postgres, for the same user and database.
// The settings are lines of the section [pgbouncer], such as "pool_mode = transaction".
func PgBouncer(tb testing.TB, postgres *Server, settings string, opts Options) *Server {
	tb.Helper()
	s := newServer(tb, "/usr/sbin/pgbouncer", "pgbouncer")
	return s.listen(opts, "process up", func() []string {
		s.WriteFile("pgbouncer.ini", fmt.Sprintf(pgBouncerConfig, postgres.Port, s.Port, settings))
		return []string{"pgbouncer.ini"}
	})
}

const pgBouncerConfig = `[databases]
postgres = host=127.0.0.1 port=%d user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
ignore_startup_parameters = extra_float_digits
%s
`

// MariaDB starts a server for "root@tcp(" + Addr + ")/test".
func MariaDB(tb testing.TB, opts Options) *Server {
	tb.Helper()
	s := newServer(tb, "/usr/sbin/mariadbd", "mariadb-server")
	with := func(args ...string) []string {
		return append([]string{
			"--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), "--skip-name-resolve",
			"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
		}, args...)
	}
	s.install("/usr/bin/mariadb-install-db", with("--auth-root-authentication-method=normal")...)
	return s.listen(opts, "ready for connections", func() []string {
		socket := filepath.Join(s.Dir, "socket")
		return with("--socket="+socket, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port))
	})
}

// Redis starts a server that saves nothing. It has an empty config file, so Args can be "--sentinel" too.
func Redis(tb testing.TB, opts Options) *Server {
	tb.Helper()
	s := newServer(tb, "/usr/bin/redis-server", "redis-server")
	return s.listen(opts, "(?i)ready to accept connections|Sentinel ID is", func() []string {
		s.WriteFile("redis.conf", "")
		config := filepath.Join(s.Dir, "redis.conf")
		return []string{config, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--save", ""}
	})
}

// Nginx starts a server with one worker. The config is the inside of the block "http". In it, {{addr}} stands
// for Addr and {{dir}} for Dir:
//
//	server { listen {{addr}}; location / { empty_gif; } }
//
// The worker runs as the user nobody if the test runs as root. Use WriteFile for files that it must read.
func Nginx(tb testing.TB, config string, opts Options) *Server {
	tb.Helper()
	s := newServer(tb, "/usr/sbin/nginx", "nginx")
	s.stop = syscall.SIGTERM
	return s.listen(opts, "start worker process", func() []string {
		filled := strings.NewReplacer("{{addr}}", s.Addr, "{{dir}}", s.Dir).Replace(config)
		s.WriteFile("nginx.conf", fmt.Sprintf(nginxConfig, filled))
		return []string{"-p", s.Dir, "-c", "nginx.conf", "-e", "stderr"}
	})
}

const nginxConfig = `daemon off;
pid nginx.pid;
error_log stderr notice;
events { worker_connections 4096; }
http {
access_log off;
client_body_temp_path body;
fastcgi_temp_path fastcgi;
proxy_temp_path proxy;
scgi_temp_path scgi;
uwsgi_temp_path uwsgi;
%s
}
`
