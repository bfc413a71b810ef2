// Package drivertest tests backoffsql with real drivers and databases. It is a module of its own so that
// the drivers stay out of the root module.
//
// The tests start their own PostgreSQL and MariaDB servers, from Debian's packages postgresql and
// mariadb-server. Where one is not installed its tests skip, or fail if the environment variable
// BACKOFF_TEST_REQUIRE_SERVERS is set.
package drivertest
