package await

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/backoff/backoff/cmd/backoff/internal/board"
	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/internal/duration"
)

// A progress keeps the state of each target, and tells the user. On a terminal
// the targets that are not ready change in place. A log gets a line for each change.
type progress struct {
	out   *board.Board
	quiet bool
	began time.Time

	mu     sync.Mutex
	states []state
}

type state struct {
	name   string
	ready  bool
	cause  string          // why it is not ready
	logged map[string]bool // a target that flips between two causes must not fill the log
}

func newProgress(out *board.Board, targets []Target, quiet bool) *progress {
	p := &progress{out: out, quiet: quiet, began: time.Now()}
	for _, target := range targets {
		p.states = append(p.states, state{name: target.String(), cause: "no answer yet", logged: make(map[string]bool)})
	}
	if !quiet {
		p.showWaiting()
	}
	return p
}

// record notes the outcome of an attempt on the target with this index.
func (p *progress) record(index int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &p.states[index]
	if s.ready = err == nil; !s.ready {
		s.cause = err.Error()
	}
	if p.quiet {
		return
	}
	p.showWaiting()
	switch {
	case s.ready:
		p.out.Say("%s is ready after %s", s.name, p.elapsed())
	case !s.logged[s.cause] && !p.out.Live():
		s.logged[s.cause] = true
		p.out.Say("waiting for %s: %s", s.name, s.cause)
	}
}

func (p *progress) showWaiting() {
	var lines []string
	for _, s := range p.states {
		if !s.ready {
			lines = append(lines, fmt.Sprintf("waiting for %s: %s", s.name, s.cause))
		}
	}
	p.out.Show(lines...)
}

// finish names each target that is not ready, and reports whether there is none.
func (p *progress) finish(interrupt syscall.Signal) (allReady bool) {
	p.out.Show()
	ending := "gave up"
	if interrupt != 0 {
		ending = "received " + child.SignalName(interrupt)
	}
	allReady = true
	for _, s := range p.states {
		if !s.ready {
			allReady = false
			p.out.Say("%s after %s; %s is not ready: %s", ending, p.elapsed(), s.name, s.cause)
		}
	}
	return allReady
}

func (p *progress) elapsed() string {
	return duration.Rough(max(time.Since(p.began), time.Millisecond))
}
