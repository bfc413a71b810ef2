package backoffhttp

import (
	"context"
	"sync/atomic"
)

// A fuse is a context that, once blown, has ended for whoever asks from then on. It stops net/http's
// endless HTTP/2 resends, and stands in for [context.WithCancel], which would more than double the
// allocations that we add to a request.
//
// Until it blows it is exactly its parent. Blowing breaks one rule of [context.Context]: Done returns
// another channel, so nobody who already waits is woken. That is safe because:
//
//   - Only an [http.Transport] is given one, for http and https. It blows in the GotConn hook, on the
//     goroutine of RoundTrip, between one send and the next. The earlier streams are over by then, and
//     HTTP/2 asks for Done afresh before it writes a byte. HTTP/1 does not, but its resends are finite.
//   - It never unblows, so Err is set whenever any channel that Done returned is closed. That is the
//     rule on which package context panics.
//   - Whoever already waits has the parent's channel, and is still woken by the caller.
//   - A context derived before the blow cannot unregister itself, and stays with the caller's until that
//     ends. These cannot pile up, since a Transport that has seen one blow uses no more fuses.
//
// TestResendsAreBounded fails on a version of net/http that no longer asks.
type fuse struct {
	context.Context
	blown atomic.Bool
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (f *fuse) Done() <-chan struct{} { return f.current().Done() }
func (f *fuse) Err() error            { return f.current().Err() }

func (f *fuse) current() context.Context {
	if f.blown.Load() {
		return ended
	}
	return f.Context
}
