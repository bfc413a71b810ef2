package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/internal/duration"
)

// Outage models a fleet of clients whose one server stalls for a while.
//
// Calls arrive as a Poisson stream, each at a client chosen at random. The server takes requests
// first come, first served, with exponential service times, and rejects at once when it is full.
// The network takes no time.
type Outage struct {
	// Policy is every call's. Its AttemptTimeout, if set, takes the place of Timeout.
	Policy backoff.Policy

	// NewGate, if set, makes each client's gate, which takes the place of Policy.Gate. A policy that
	// has a gate needs it, since a run would leave its mark on the real one. A gate that draws
	// numbers, as the Cooldown of a breaker does, is repeatable if it takes them from source.
	NewGate func(source rand.Source) backoff.Gate

	// Shared gives all the clients one gate.
	Shared bool

	Clients int           // from 1 to 10,000,000
	Rate    float64       // new calls a second, in all
	Timeout time.Duration // how long a client waits for an answer

	Capacity    float64 // requests a second that the server can serve
	Queue       int     // requests that it holds, the one in service included; math.MaxInt for no limit
	SkipExpired bool    // it spends no time on a request whose client has already timed out
	ErrorRate   float64 // the chance that a served request fails anyway, from 0 to 1

	// The server does no work from StallAt for the length of Stall, though it still queues requests.
	// With no Stall, the figures of the result are those of the whole run.
	StallAt, Stall time.Duration

	// Duration is the length of the run, which must go on for at least 10 s after the stall.
	Duration time.Duration

	// Progress, if set, is called now and then with the share of the run that is done.
	Progress func(done float64)
}

// An OutageResult is what one run of [Outage] measured.
type OutageResult struct {
	// Amplification is attempts per new call during the stall.
	Amplification float64

	// Goodput is successes per new call in the 60 s after the stall, or in what the run has of them.
	Goodput float64

	// Recovery is the time from the stall's end to the first of ten seconds in a row whose successes
	// are each at least 90% of their new calls. It means nothing unless Recovered is set.
	Recovery  time.Duration
	Recovered bool

	// Total counts the whole run.
	Total Traffic

	// Timeline counts each Interval of it, and leaves out a last one that is cut short. The interval
	// is 1 s, or as many seconds as keep the timeline to 600 entries.
	Timeline []Traffic
	Interval time.Duration
}

// Traffic counts what happened in a span of time.
type Traffic struct {
	Calls     int // new calls
	Attempts  int // requests sent
	Rejected  int // requests that found the server full
	Successes int // calls that succeeded
	GaveUp    int // calls that gave up
}

const (
	goodputWindow   = time.Minute
	recoverySeconds = 10
	timelineEntries = 600
	maxInFlight     = 5_000_000
)

// NewOutage returns 1,000 clients with no gate that make 800 calls a second and time out after 1 s.
// Their server serves 1,000 a second, holds 2,000, and stalls from 120 s to 150 s. The run ends at 450 s.
func NewOutage(policy backoff.Policy) Outage {
	return Outage{
		Policy: policy, Clients: 1000, Rate: 800, Timeout: time.Second, Capacity: 1000, Queue: 2000,
		StallAt: 120 * time.Second, Stall: 30 * time.Second, Duration: 450 * time.Second,
	}
}

// Cost returns roughly how many steps a run takes, or the error with which Run would refuse to start.
// It counts up to 32 attempts for each call, since only the run shows whether there is a storm.
func (m Outage) Cost() (float64, error) {
	if err := m.validate(); err != nil {
		return 0, err
	}
	const few = 32
	typical := failingCall{policy: simulated(m.Policy, middle)}
	attempts := typical.runUntil(m.Duration, few)
	return affordable(m.Rate*m.Duration.Seconds()*float64(attempts), "use a lower rate or a shorter duration")
}

func (m *Outage) validate() error {
	if err := cmp.Or(
		m.Policy.Validate(),
		within("clients", m.Clients, 1, 10_000_000),
		perSecond("rate", m.Rate),
		perSecond("capacity", m.Capacity),
		within("timeout", m.Timeout, time.Microsecond, year),
		within("error rate", m.ErrorRate, 0, 1),
		within("the stall's start", m.StallAt, 0, year),
		within("stall", m.Stall, 0, year),
		within("duration", m.Duration, recoverySeconds*time.Second, year),
	); err != nil {
		return err
	}
	switch _, end := m.stall(); {
	case m.Queue < 1:
		return fmt.Errorf("sim: queue must be 1 or more, since it includes the request in service, not %d", m.Queue)
	case m.Duration < end+recoverySeconds*time.Second:
		return fmt.Errorf("sim: the stall ends at %v, so duration must be at least %v to show a recovery, not %v",
			duration.Format(end), duration.Format(end+recoverySeconds*time.Second), duration.Format(m.Duration))
	case m.Policy.Gate != nil && m.NewGate == nil:
		return errors.New("sim: a run would change the state of the policy's Gate; set NewGate to make fresh ones like it")
	}
	return nil
}

func perSecond(name string, rate float64) error {
	if 0.001 <= rate && rate <= 1e7 {
		return nil
	}
	return fmt.Errorf("sim: %s must be from 0.001 to 10000000 a second, not %v", name, rate)
}

// stall returns the span in which the server does no work. No stall is an empty one at the start.
func (m *Outage) stall() (from, to time.Duration) {
	if m.Stall == 0 {
		return 0, 0
	}
	return m.StallAt, m.StallAt + m.Stall
}

// Run simulates the model once.
func (m Outage) Run(ctx context.Context, seed uint64) (OutageResult, error) {
	if _, err := m.Cost(); err != nil {
		return OutageResult{}, err
	}
	m.Timeout = cmp.Or(m.Policy.AttemptTimeout, m.Timeout)
	f := newFleet(ctx, &m, seed)
	if err := f.run(); err != nil {
		return OutageResult{}, err
	}
	return f.tally.result(), nil
}

// exponential draws the time to the next event of a Poisson stream.
func exponential(random *rand.Rand, perSecond float64) time.Duration {
	return time.Duration(math.Round(random.ExpFloat64() / perSecond * float64(time.Second)))
}
