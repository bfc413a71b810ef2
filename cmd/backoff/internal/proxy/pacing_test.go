package proxy

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/backoffhttp"
	"github.com/backoff/backoff/cmd/backoff/internal/board"
)

// onPipes returns a handler for a test in virtual time. serve is the upstream's end of each connection.
func onPipes(t *testing.T, cfg Config, serve func(net.Conn)) (h *handler, log func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { file.Close() })
	cfg.Upstream = &url.URL{Scheme: "http", Host: "localhost"}
	h = newHandler(cfg, true, board.New(file))
	h.base.DialContext = func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go serve(theirs)
		return ours, nil
	}
	t.Cleanup(h.base.CloseIdleConnections)
	return h, (&site{t: t, logFile: file.Name()}).log
}

// roundTrip sends a POST from the proxy to the upstream, and returns the status, or zero if there is none.
func roundTrip(ctx context.Context, h *handler, header http.Header) int {
	ctx, _ = withClaims(context.WithValue(ctx, visitKey{}, new(visit)), header)
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost", nil)
	maps.Copy(r.Header, header)
	resp, err := h.RoundTrip(r)
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

// Like gunicorn, this upstream gives up a connection after 2 s. Its notice crosses the next request.
func TestIdleConnectionIsClosedBeforeTheUpstreamDoesIt(t *testing.T) {
	for pause, wantConnections := range map[time.Duration]int32{time.Second: 1, 2 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			var connections atomic.Int32
			h, _ := onPipes(t, Config{}, func(conn net.Conn) {
				defer conn.Close()
				connections.Add(1)
				for reader := bufio.NewReader(conn); ; {
					idleSince := time.Now()
					if _, err := http.ReadRequest(reader); err != nil || time.Since(idleSince) >= 2*time.Second {
						return
					}
					fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n")
				}
			})
			for range 2 {
				equal(t, "status", roundTrip(t.Context(), h, nil), http.StatusNoContent)
				time.Sleep(pause)
			}
			equal(t, "connections", connections.Load(), wantConnections)
		})
	}
}

// answerWith returns an upstream that answers one request on each connection.
func answerWith(head func(*http.Request) string) func(net.Conn) {
	return func(conn net.Conn) {
		defer conn.Close()
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", head(r))
		}
	}
}

func TestLongHoldIsLoggedWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, log := onPipes(t, Config{MaxRate: 1}, answerWith(func(*http.Request) string {
			time.Sleep(time.Hour)
			return "200 OK"
		}))
		roundTrip(t.Context(), h, nil)
		equal(t, "the log of a slow answer", log(), "")

		var clients sync.WaitGroup
		for range 30 {
			clients.Go(func() { roundTrip(t.Context(), h, nil) })
		}
		time.Sleep(longHold + time.Second)
		equal(t, "lines", strings.Count(log(), "backoff: a request has waited 10s"), 1)
		clients.Wait()
		equal(t, "lines in the end", strings.Count(log(), "\n"), 1)
	})
}

func TestHintHoldsEveryClient(t *testing.T) {
	t.Parallel()
	cfg := Config{Policy: backoff.Policy{MaxHint: time.Second}}
	s := start(t, cfg, func(w http.ResponseWriter, _ *http.Request, _ int32) {
		w.Header().Set("Retry-After", "60")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	})
	held := s.do("GET", "/", nil)
	equal(t, "the upstream's own answer", held.body, "slow down\n")
	for range fewRefusals {
		if held.body == "slow down\n" {
			held = s.do("GET", "/", nil)
		}
	}
	wait, _ := time.ParseDuration(held.header.Get("Retry-After") + "s")
	own := strings.HasPrefix(held.body, "backoff proxy: ")
	if held.status != 429 || wait < time.Second || wait > 70*time.Second || !own {
		t.Fatalf("got %v", held)
	}
	sent := s.arrived.Load()
	s.awaitCounts(fmt.Sprintf("queue 0, requests %d, throttled %d, retries 0, failed %[1]d", sent+1, sent))
	equal(t, "lines about the queue", strings.Count(s.log()+held.body, queueTooLong), 2)
}

// fewRefusals is enough for a pacer to tell a limit from chance.
const fewRefusals = 10

func TestBudgetStopsAStorm(t *testing.T) {
	for _, cfg := range []Config{{}, {MaxRate: 1e6}} {
		synctest.Test(t, func(t *testing.T) {
			h, _ := onPipes(t, cfg, answerWith(func(*http.Request) string { return "503 Service Unavailable" }))
			ctx := backoffhttp.WithIdempotent(t.Context())
			var clients sync.WaitGroup
			for range 1000 {
				clients.Go(func() { equal(t, "status", roundTrip(ctx, h, nil), 503) })
			}
			clients.Wait()
			if got := h.meter.attempts.Load(); got <= 1000 || got > 1200 {
				t.Errorf("1,000 requests made %d attempts", got)
			}
		})
	}
}

func TestOneTokensHintHoldsNoOther(t *testing.T) {
	for rate, longest := range map[float64]time.Duration{0: 0, 10: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			refusals := 0
			h, _ := onPipes(t, Config{MaxRate: rate}, answerWith(func(r *http.Request) string {
				if r.Header.Get("Authorization") == "Bearer spent" {
					refusals++
					return "429 Too Many Requests\r\nRetry-After: 3600"
				}
				return "200 OK"
			}))
			began := time.Now()
			for i := range 20 {
				roundTrip(t.Context(), h, http.Header{"Authorization": {"Bearer spent"}})
				other := http.Header{"Authorization": {fmt.Sprint("Bearer ", i%2)}}
				equal(t, "status", roundTrip(t.Context(), h, other), 200)
			}
			equal(t, "the others are not held", time.Since(began) <= longest, true)
			equal(t, "the spent token is held", refusals <= fewRefusals, true)
		})
	}
}

// The upstream closes for 30 s while 200 requests of two tokens wait for their turns.
func TestMaxRateHoldsThroughAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var arrivals []time.Duration
		began := time.Now()
		h, _ := onPipes(t, Config{MaxRate: 10}, answerWith(func(*http.Request) string {
			mu.Lock()
			defer mu.Unlock()
			at := time.Since(began)
			arrivals = append(arrivals, at)
			if at > time.Second && at < 31*time.Second {
				return fmt.Sprintf("429 Too Many Requests\r\nRetry-After: %d", 31-at/time.Second)
			}
			return "200 OK"
		}))
		var clients sync.WaitGroup
		for i := range 200 {
			header := http.Header{"Authorization": {fmt.Sprint("Bearer ", i%2)}}
			clients.Go(func() { equal(t, "status", roundTrip(t.Context(), h, header), 200) })
		}
		clients.Wait()
		t.Logf("%d refusals in %v", len(arrivals)-200, time.Since(began))
		equal(t, "the queue keeps to the pause", len(arrivals) <= 200+2*fewRefusals, true)
		for i := 10; i < len(arrivals); i++ {
			if span := arrivals[i] - arrivals[i-10]; span < 980*time.Millisecond {
				t.Fatalf("11 attempts within %v, at %v", span, arrivals[i])
			}
		}
	})
}

func TestMaxRateKeepsThePolicysLimits(t *testing.T) {
	for _, c := range []struct {
		policy backoff.Policy
		answer string
		delay  time.Duration // of the first answer
		status int
		took   time.Duration
	}{
		{backoff.Policy{AttemptTimeout: time.Second}, "200 OK", 2 * time.Second, 200, 20 * time.Second},
		{backoff.Policy{AttemptTimeout: time.Second, Attempts: 1}, "200 OK", 2 * time.Second, 0, 11 * time.Second},
		{backoff.Policy{MaxElapsed: 5 * time.Second}, "200 OK", 0, 0, 0},
		{backoff.Policy{MaxElapsed: 12 * time.Second}, "429 No\r\nRetry-After: 5", 0, 429, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int32
			h, _ := onPipes(t, Config{MaxRate: 0.1, Policy: c.policy}, answerWith(func(*http.Request) string {
				if requests.Add(1) != 2 {
					return "200 OK"
				}
				time.Sleep(c.delay)
				return c.answer
			}))
			roundTrip(t.Context(), h, nil) // This takes the first turn.
			began := time.Now()
			equal(t, c.policy.String(), roundTrip(backoffhttp.WithIdempotent(t.Context()), h, nil), c.status)
			equal(t, c.policy.String(), time.Since(began).Round(time.Second), c.took)
			time.Sleep(c.delay)
		})
	}
}

func TestPriorityAndCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, arrivals := time.Now(), make(chan string, 4)
		h, _ := onPipes(t, Config{MaxRate: 1}, answerWith(func(r *http.Request) string {
			arrivals <- fmt.Sprint(r.Header.Get("Name"), " ", time.Since(began).Round(time.Second))
			return "200 OK"
		}))
		var clients sync.WaitGroup
		for _, header := range []http.Header{
			{"Name": {"first"}},
			{"Name": {"low"}, priorityHeader: {"-1"}},
			{"Name": {"plain"}},
			{"Name": {"high"}, priorityHeader: {"+1"}, costHeader: {"5"}},
		} {
			clients.Go(func() { roundTrip(t.Context(), h, header) })
			synctest.Wait()
		}
		clients.Wait()
		for _, want := range []string{"first 0s", "high 1s", "plain 6s", "low 7s"} {
			equal(t, "arrival", <-arrivals, want)
		}
		metrics := httptest.NewRecorder()
		h.meter.serveMetrics(metrics, nil)
		_, total, _ := strings.Cut(metrics.Body.String(), "\nbackoff_proxy_queued_seconds_total ")
		queued, _ := time.ParseDuration(strings.TrimSpace(total) + "s")
		equal(t, "time in the queue", queued.Round(time.Second), 14*time.Second)
	})
}

func TestBadPriorityOrCostIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t, Config{}, func(http.ResponseWriter, *http.Request, int32) { t.Error("the request arrived") })
	for name, values := range map[string][]string{
		priorityHeader: {"high", "1.5"}, costHeader: {"1,200", "-1", "NaN", "inf"},
	} {
		for _, value := range values {
			got := s.send("GET / HTTP/1.1\nHost: localhost\n" + name + ": " + value + "\n\n")
			equal(t, value, got.status == 400 && strings.Contains(got.body, name), true)
		}
	}
}
