module github.com/backoff/backoff/backoffgrpc

go 1.26.0

require (
	github.com/backoff/backoff v0.0.0-20261231132242-132f7e48aaa1
	golang.org/x/net v0.60.0
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.42.0 // indirect
)

replace github.com/backoff/backoff => ../
