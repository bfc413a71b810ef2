package workload

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/backoff/backoff/hedge"
)

// A Backend answers one request, or returns when ctx ends.
type Backend func(ctx context.Context) error

// A source draws service times for any number of goroutines.
type source struct {
	sync.Mutex
	*rand.Rand
}

const meanService = 10 * time.Millisecond

// usual draws a time of about 10 ms, with a lognormal spread of 25%.
func (s *source) usual() time.Duration {
	const sigma = 0.25
	return time.Duration(float64(meanService) * math.Exp(sigma*s.NormFloat64()-sigma*sigma/2))
}

// LongTail returns a backend with no limit on its workers. Answers take about 10 ms, but 3% of them stall
// for 100 ms or much more, with a Pareto tail.
func LongTail(seed uint64) Backend {
	s := &source{Rand: rand.New(rand.NewPCG(seed, 3))}
	return func(ctx context.Context) error {
		s.Lock()
		takes := s.usual()
		if s.Float64() < 0.03 {
			takes += time.Duration(float64(100*time.Millisecond) * math.Exp(s.ExpFloat64()/1.5))
		}
		s.Unlock()
		return sleep(ctx, takes)
	}
}

// Overloaded returns a backend with 12 workers, which are 87% busy at 1,000 requests a second. They take
// requests in order, and finish cancelled ones too. From the 5th second to the 7th they are 1.5 times slower.
func Overloaded(seed uint64) Backend {
	const workers, load = 12, 0.87
	s := &source{Rand: rand.New(rand.NewPCG(seed, 4))}
	began, freeAt := time.Now(), make([]time.Duration, workers)
	return func(ctx context.Context) error {
		s.Lock()
		now, worker := time.Since(began), slices.Index(freeAt, slices.Min(freeAt))
		start, takes := max(now, freeAt[worker]), float64(s.usual())*load*workers/(meanService.Seconds()*hedgedRate)
		if 5*time.Second <= start && start < 7*time.Second {
			takes *= 1.5
		}
		freeAt[worker] = start + time.Duration(takes)
		wait := freeAt[worker] - now
		s.Unlock()
		return sleep(ctx, wait)
	}
}

// A Hedging makes one call, in one or more attempts.
type Hedging func(ctx context.Context, attempt func(context.Context) error) error

// Unhedged makes one attempt.
func Unhedged(ctx context.Context, attempt func(context.Context) error) error { return attempt(ctx) }

// HedgedBy returns the Hedging of h.
func HedgedBy(h *hedge.Hedger) Hedging {
	return func(ctx context.Context, attempt func(context.Context) error) error {
		_, err := hedge.Value(ctx, h, func(ctx context.Context) (bool, error) { return true, attempt(ctx) }, nil)
		return err
	}
}

// HedgedResult holds the percentiles of the calls' times.
type HedgedResult struct {
	P50, P99, P999 time.Duration

	// ExtraLoad is the requests beyond one for each call, as a share of the calls.
	ExtraLoad float64
}

const (
	hedgedCalls = 20_000
	hedgedRate  = 1000 // calls a second
)

// Hedged makes 20,000 calls to backend through client. They arrive at random, 1,000 a second.
func Hedged(seed uint64, backend Backend, client Hedging) HedgedResult {
	random := rand.New(rand.NewPCG(seed, 5))
	var requests atomic.Int64
	var calls sync.WaitGroup
	times := make([]time.Duration, hedgedCalls)
	for i := range times {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / hedgedRate))
		calls.Go(func() {
			began := time.Now()
			err := client(context.Background(), func(ctx context.Context) error {
				requests.Add(1)
				return backend(ctx)
			})
			times[i] = time.Since(began)
			if err != nil {
				times[i] = math.MaxInt64
			}
		})
	}
	calls.Wait()
	slices.Sort(times)
	return HedgedResult{
		P50: times[hedgedCalls/2], P99: times[hedgedCalls*99/100], P999: times[hedgedCalls*999/1000],
		ExtraLoad: float64(requests.Load())/hedgedCalls - 1,
	}
}
