package proxy

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff"
)

func TestRetryTakesItsTurnAheadOfNewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrivals []string
		cfg := Config{MaxRate: 1, Policy: backoff.Policy{Growth: backoff.Steps{time.Millisecond}}}
		h, _ := onPipes(t, cfg, answerWith(func(r *http.Request) string {
			if arrivals = append(arrivals, r.Header.Get("Name")); len(arrivals) > 1 {
				return "200 OK"
			}
			time.Sleep(100 * time.Millisecond) // The others join the queue meanwhile.
			return "429 Too Many Requests"
		}))
		var clients sync.WaitGroup
		for _, header := range []http.Header{
			{"Name": {"retried"}}, {"Name": {"plain"}}, {"Name": {"high"}, priorityHeader: {"1000"}},
		} {
			clients.Go(func() { equal(t, "status", roundTrip(t.Context(), h, header), 200) })
			synctest.Wait()
		}
		clients.Wait()
		equal(t, "arrivals", strings.Join(arrivals, " "), "retried retried high plain")
	})
}
