package bench_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/backoff/backoff/backoffhttp"
)

// BenchmarkHTTPFirstTry measures a request that succeeds at once, over loopback.
//
// The three clients share one connection and take turns, so noise falls on all alike. "x-bare" is the
// median time over that of the bare transport, and "added-allocs" the allocations beyond its own.
// go-retryablehttp is used as a transport, as backoffhttp is, and its log is turned off.
func BenchmarkHTTPFirstTry(b *testing.B) {
	for _, protocol := range []string{"http1", "https1", "https2"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			b.Run("protocol="+protocol+"/method="+method, func(b *testing.B) {
				compareTransports(b, startHTTPServer(b, protocol), method)
			})
		}
	}
}

func startHTTPServer(b *testing.B, protocol string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	b.Cleanup(server.Close)
	server.EnableHTTP2 = protocol == "https2"
	if protocol == "http1" {
		server.Start()
	} else {
		server.StartTLS()
	}
	return server
}

func compareTransports(b *testing.B, server *httptest.Server, method string) {
	base := server.Client().Transport
	peer := retryablehttp.NewClient()
	peer.HTTPClient, peer.Logger = &http.Client{Transport: base}, nil
	clients := []*http.Client{{Transport: base}, {Transport: &backoffhttp.Transport{Base: base}}, peer.StandardClient()}

	times := make([][]time.Duration, len(clients))
	for round := 0; b.Loop(); round++ {
		for turn := range clients {
			i := (round + turn) % len(clients)
			start := time.Now()
			fetch(b, clients[i], method, server.URL)
			times[i] = append(times[i], time.Since(start))
		}
	}
	var medians, allocs []float64
	for i, client := range clients {
		slices.Sort(times[i])
		medians = append(medians, float64(times[i][len(times[i])/2]))
		allocs = append(allocs, testing.AllocsPerRun(500, func() { fetch(b, client, method, server.URL) }))
	}
	b.ReportMetric(medians[1], "ns/op")
	b.ReportMetric(medians[1]/medians[0], "x-bare")
	b.ReportMetric(allocs[1]-allocs[0], "added-allocs")
	b.ReportMetric(medians[2]/medians[0], "retryablehttp-x-bare")
	b.ReportMetric(allocs[2]-allocs[0], "retryablehttp-added-allocs")
}

func fetch(b *testing.B, client *http.Client, method, url string) {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(`{"amount":100}`)
	}
	req, err := http.NewRequestWithContext(b.Context(), method, url, body)
	if err != nil {
		b.Fatal(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		b.Fatalf("status %d, error %v", resp.StatusCode, err)
	}
}
