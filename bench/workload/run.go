// Package workload has the servers and the loads on which clients are measured, in virtual time.
// The README of bench describes the method.
package workload

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
	"github.com/backoff/backoff/gate"
)

// A Client makes one process's transport, which sends its attempts to base.
type Client func(base http.RoundTripper) http.RoundTripper

// Zero is the zero Transport.
func Zero(base http.RoundTripper) http.RoundTripper { return &backoffhttp.Transport{Base: base} }

// NoGate is the zero Transport with its gates turned off.
func NoGate(base http.RoundTripper) http.RoundTripper {
	return &backoffhttp.Transport{Base: base, HostGate: func(string) backoff.Gate { return nil }}
}

// Concurrency is a Transport whose only gate is a [gate.Concurrency].
func Concurrency(base http.RoundTripper) http.RoundTripper {
	return &backoffhttp.Transport{Base: base, Policy: backoff.Policy{Gate: &gate.Concurrency{}}}
}

// A Case is a server and a load.
type Case struct {
	Name string

	limit      limit
	dialect    dialect // If it is nil, the server refuses nothing, and requests wait for the limit.
	queues     bool    // The server does so even if it has a dialect.
	fault      fault
	answer     time.Duration // the mean time of a success
	spread     float64       // the standard deviation of that time's logarithm
	clockAhead time.Duration

	load
	deadline       time.Duration // of each call
	target, beside target        // If beside is set, as many workers again call it, and only they are counted.
}

type target struct{ url, token string }

// A load is workers that each make one call after another, or else calls that arrive at a rate.
type load struct {
	processes, workers int           // The workers are for each process.
	calls              int           // for each process, in a burst
	length             time.Duration // of a run that is no burst
	perSecond          float64
}

// A Result is what one client did in one case.
type Result struct {
	Calls, Lost       int
	Requests, Refused int
	InTime            int           // the successes, apart from those that ended after a run's length
	Took              time.Duration // a run's length, or the time until a burst's last call ended
}

// PerSecond is the rate of successes.
func (r Result) PerSecond() float64 { return float64(r.InTime) / r.Took.Seconds() }

// Best returns the result that counts as full goodput. If the server has a limit, it is that of a perfect
// client: the server holds each request until the limit has room. Otherwise it is that of [NoGate].
func (c Case) Best(t *testing.T) Result {
	c.queues = true
	return c.Run(t, NoGate)
}

// A Score sums up a client's results in a group of cases.
type Score struct {
	Goodput, Refused, Lost float64 // shares, each the mean over the results
}

// Add counts r as one of n results, in which best is full goodput.
func (s *Score) Add(r, best Result, n int) {
	s.Goodput += r.goodput(best) / float64(n)
	s.Refused += float64(r.Refused) / float64(r.Requests*n)
	s.Lost += float64(r.Lost) / float64(r.Calls*n)
}

// goodput is r's successes as a share of best's. A burst that took longer than best counts for that much less.
func (r Result) goodput(best Result) float64 {
	return min(float64(r.InTime)/float64(best.InTime), 1) * min(float64(best.Took)/float64(r.Took), 1)
}

// Run measures client.
func (c Case) Run(t *testing.T, client Client) Result {
	c.queues = c.queues || c.dialect == nil
	r := &runner{Case: c}
	synctest.Test(t, func(t *testing.T) {
		r.began = time.Now()
		s := &server{
			Case: c, began: r.began,
			front: make(chan struct{}, 1), random: rand.New(rand.NewPCG(1, 1)),
		}
		if c.limit != nil {
			s.ask = c.limit()
		}
		const offset = 370 * time.Millisecond // Programs do not start on a whole second.
		time.Sleep(offset)
		for process := range c.processes {
			r.start(t.Context(), client(s), uint64(process))
		}
		r.running.Wait()
		r.result.Took = cmp.Or(c.length, r.lastEnd.Sub(r.began)) - offset
		r.result.Requests, r.result.Refused = s.requests, s.refused
	})
	return r.result
}

type runner struct {
	Case
	began   time.Time
	running sync.WaitGroup

	mu      sync.Mutex
	result  Result
	lastEnd time.Time
}

func (r *runner) inTime() bool { return r.length == 0 || time.Since(r.began) < r.length }

// start starts one process.
func (r *runner) start(ctx context.Context, transport http.RoundTripper, process uint64) {
	var begun atomic.Int64
	more := func() bool { return r.inTime() && (r.calls == 0 || begun.Add(1) <= int64(r.calls)) }
	main := cmp.Or(r.target, target{"https://api.test/v1/items", "first"})
	work := func(to target, seed uint64) {
		for random := rand.New(rand.NewPCG(process, seed)); more(); {
			c := call{cost: 200 + 2800*random.Float64(), limited: to == main, counted: to == cmp.Or(r.beside, main)}
			if !r.call(ctx, transport, to, c) {
				time.Sleep(time.Second) // or a client that fails quickly would lose any number of calls
			}
		}
	}
	for worker := range uint64(r.workers) {
		r.running.Go(func() { work(main, worker) })
		if r.beside != (target{}) {
			r.running.Go(func() { work(r.beside, worker) })
		}
	}
	if r.perSecond > 0 {
		r.running.Go(func() {
			for random := rand.New(rand.NewPCG(process, 0)); more(); {
				r.running.Go(func() { r.call(ctx, transport, main, call{limited: true, counted: true}) })
				time.Sleep(scale(time.Second, random.ExpFloat64()/r.perSecond))
			}
		})
	}
}

func (r *runner) call(ctx context.Context, transport http.RoundTripper, to target, c call) (ok bool) {
	if r.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.deadline)
		defer cancel()
	}
	ok = get(context.WithValue(ctx, callKey{}, c), transport, to)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastEnd = time.Now()
	if c.counted {
		r.result.Calls++
		if !ok {
			r.result.Lost++
		} else if r.inTime() {
			r.result.InTime++
		}
	}
	return ok
}

func get(ctx context.Context, transport http.RoundTripper, to target) (ok bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, to.url, nil)
	if err != nil {
		panic(err) // The cases' URLs are constants.
	}
	req.Header.Set("Authorization", "Bearer "+to.token)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
