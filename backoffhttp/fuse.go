package backoffhttp

import (
	"context"
	"sync/atomic"
)

// A fuse is a context that, once blown, has ended for whoever asks from then on. It wakes nobody who
// is already waiting, so it is no general context and only an [http.Transport] is given one.
//
// That is all it takes to stop a resend, since the fuse blows in the GotConn hook and HTTP/2 consults
// the context after it. A context that can really be cancelled would double what we add to a request.
//
// A context derived from a blown fuse stays registered with the caller's until that ends. So that
// these cannot pile up, a Transport that has seen one blow uses no more fuses.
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
