module github.com/backoff/backoff/backoffredis

go 1.26.0

require (
	github.com/redis/go-redis/v9 v9.24.1
	github.com/backoff/backoff v0.0.0-20261231132242-132f7e48aaa1
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/backoff/backoff => ../
