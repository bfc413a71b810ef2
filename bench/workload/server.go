package workload

import (
	"cmp"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ThrottleHeader marks an answer that is a throttle. It stands for the error code by which the AWS SDK knows one.
// No other client reads it.
const ThrottleHeader = "Simulated-Throttle"

const (
	travel     = 8 * time.Millisecond // each way, and up to half as much again
	usualTime  = 60 * time.Millisecond
	noListener = -1 // a fault's status for a connection that is refused
)

// A fault returns the status with which a request fails, or zero. Luck is uniform from 0 to 1.
type fault func(sinceStart time.Duration, luck float64) int

// A server is a Case's API, as a RoundTripper with no socket.
type server struct {
	Case
	began time.Time
	ask   meter

	front chan struct{} // held by the first of the requests that wait for the limit

	mu                sync.Mutex
	random            *rand.Rand
	requests, refused int
}

type callKey struct{}

// A call is what the server knows of a request from its content.
type call struct {
	cost             float64
	limited, counted bool
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	c, _ := ctx.Value(callKey{}).(call)
	s.mu.Lock()
	spread := cmp.Or(s.spread, 0.4)
	takes := scale(cmp.Or(s.answer, usualTime), math.Exp(spread*s.random.NormFloat64()-spread*spread/2))
	way, luck := scale(travel, 1+s.random.Float64()/2), s.random.Float64()
	s.mu.Unlock()
	if err := sleep(ctx, way); err != nil {
		return nil, err
	}

	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Request: req, ProtoMajor: 1, ProtoMinor: 1}
	body := s.answerTo(c, takes, luck, resp)
	if resp.StatusCode != http.StatusOK {
		takes = 0
	}
	resp.Header.Set("Date", time.Now().Add(takes+s.clockAhead).UTC().Format(http.TimeFormat))
	if err := sleep(ctx, takes+way); err != nil {
		return nil, err
	}
	if resp.StatusCode == noListener {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	if strings.HasPrefix(body, "{") {
		resp.Header.Set("Content-Type", "application/json")
	}
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	return resp, nil
}

// answerTo sets the status and the headers of resp, and returns its body.
func (s *server) answerTo(c call, takes time.Duration, luck float64, resp *http.Response) (body string) {
	var q quota
	switch {
	case s.fault != nil:
		resp.StatusCode = cmp.Or(s.fault(time.Since(s.began), luck), http.StatusOK)
	case s.limit != nil && c.limited:
		q = s.take(takes, c.cost)
	}
	if s.dialect != nil && c.limited {
		headers, status, refusal := s.dialect(time.Now().Add(s.clockAhead), q)
		for i := 0; i < len(headers); i += 2 {
			resp.Header.Set(headers[i], headers[i+1])
		}
		if q.wait > 0 {
			resp.StatusCode, body = status, refusal
		}
	}
	if q.wait > 0 || resp.StatusCode == tooMany {
		resp.Header.Set(ThrottleHeader, "true")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.counted {
		s.requests++
		if resp.StatusCode != http.StatusOK {
			s.refused++
		}
	}
	if resp.StatusCode == http.StatusOK {
		return "{}"
	}
	return body
}

// take asks the limit. A request that waits in the queue keeps its place, even if its caller has gone.
func (s *server) take(takes time.Duration, cost float64) quota {
	s.front <- struct{}{}
	defer func() { <-s.front }()
	for {
		q := s.ask(time.Now(), takes, cost)
		if q.wait == 0 || !s.queues {
			return q
		}
		time.Sleep(q.wait)
	}
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
