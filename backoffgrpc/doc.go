// Package backoffgrpc has gRPC client interceptors that retry as a [backoff.Policy] says.
//
// They retry what [Retryable] accepts, unless the policy has a RetryIf of its own. They obey the
// grpc-retry-pushback-ms trailer and google.rpc.RetryInfo, and send grpc-previous-rpc-attempts with each
// retry. Interceptors later in the chain run on every attempt, and earlier ones once for the call.
//
// After giving up, [google.golang.org/grpc/status.FromError] gives the last attempt's code, message and details, and
// [errors.As] finds the [*backoff.Error].
package backoffgrpc
