package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func TestNoRequestNamesAnotherServer(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("another server was called")
	}))
	defer other.Close()
	s := start(t, Config{}, func(http.ResponseWriter, *http.Request, int32) {})
	const never = 0
	for request, want := range map[string][2]int{ // on loopback, and elsewhere
		"GET / HTTP/1.1\nHost: LocalHost.:1":           {200, 200},
		"GET / HTTP/1.1\nHost: [::1]:8080":             {200, 200},
		"GET / HTTP/1.0":                               {200, 200},
		"GET //OTHER/ HTTP/1.1\nHost: OTHER":           {200, 200},
		"GET /@OTHER/ HTTP/1.1\nHost: localhost":       {200, 200},
		"GET / HTTP/1.1\nHost: example.test":           {403, 200},
		"GET / HTTP/1.1\nHost: localhost.example.test": {403, 200},
		"GET / HTTP/1.1\nHost: 127.0.0.1.example.test": {403, 200},
		"GET http://OTHER/ HTTP/1.1\nHost: localhost":  {400, 400},
		"CONNECT OTHER HTTP/1.1\nHost: localhost":      {400, 400},
	} {
		for i, loopback := range []bool{true, false} {
			s.handler.loopback = loopback
			s.arrived.Store(never)
			got := s.send(strings.ReplaceAll(request, "OTHER", other.Listener.Addr().String()) + "\n\n")
			equal(t, request, got.status, want[i])
			equal(t, request+" arrived", s.arrived.Load() != never, want[i] == 200)
		}
	}
}

func TestPostIsRepeatedOnlyIfSafe(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cfg         Config
		first, want int
	}{
		{Config{}, 503, 503},
		{Config{}, 429, 200},
		{Config{Idempotent: true}, 503, 200},
		{Config{Idempotent: true}, 404, 404},
		{Config{ThrottleOn: []int{420, 503}}, 503, 200},
		{Config{ThrottleOn: []int{420, 503}}, 420, 200},
		{Config{ThrottleOn: []int{420, 503}}, 502, 502},
	} {
		s := start(t, c.cfg, func(w http.ResponseWriter, r *http.Request, n int32) {
			body, _ := io.ReadAll(r.Body)
			if n == 1 {
				w.WriteHeader(c.first)
			}
			_, _ = w.Write(body)
		})
		got := s.do("POST", "/", strings.NewReader("order"))
		equal(t, fmt.Sprint(c), fmt.Sprint(got.status, " ", got.body), fmt.Sprint(c.want, " order"))
	}
}

func TestResponsesStream(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"Content-Type": "text/event-stream", "Content-Length": "16"} {
		seen := make(chan struct{})
		s := start(t, Config{}, func(w http.ResponseWriter, r *http.Request, _ int32) {
			w.Header().Set(name, value)
			for i := range 2 {
				fmt.Fprintf(w, "data: %d\n", i)
				_ = http.NewResponseController(w).Flush()
				select {
				case <-seen:
				case <-r.Context().Done():
				}
			}
		})
		s.Client().Timeout = time.Minute
		resp, err := s.Client().Get(s.URL)
		must(t, err)
		line, err := bufio.NewReader(resp.Body).ReadString('\n')
		must(t, err)
		equal(t, "the first line, before the second is written", line, "data: 0\n")
		close(seen)
		resp.Body.Close()
	}
}

func TestFailuresQuoteNothing(t *testing.T) {
	t.Parallel()
	echo := func(w http.ResponseWriter, r *http.Request, _ int32) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", r.URL.RawQuery)
		conn.Close()
	}
	hang := func(_ http.ResponseWriter, r *http.Request, _ int32) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	fail := func(w http.ResponseWriter, _ *http.Request, _ int32) {
		http.Error(w, "s3cr3t", http.StatusInternalServerError)
	}
	for want, s := range map[int]*site{
		502: start(t, Config{}, echo),
		504: start(t, Config{Policy: backoff.Policy{Attempts: 2, AttemptTimeout: 10 * time.Millisecond}}, hang),
		500: start(t, Config{}, fail),
	} {
		got := s.send("PUT /s3cr3t?key=s3cr3t HTTP/1.1\nHost: localhost\nX-Api-Key: s3cr3t\n" +
			"Content-Length: 6\n\ns3cr3t")
		equal(t, "status", got.status, want)
		if log := s.log(); strings.Count(log, "\n") != 1 || strings.Contains(log, "s3cr3t") {
			t.Errorf("the log of a %d is %q", want, log)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"9000": "127.0.0.1:9000", "\tHTTP://Localhost:80/\r\n": "localhost:80", "[::1]:0": "[::1]:0", ":80": ":80",
		"": "", "localhost": "", "localhost:": "", "70000": "", "https://localhost:1": "",
	} {
		got, err := ParseListen(text)
		equal(t, text, fmt.Sprint(got, err == nil), fmt.Sprint(want, want != ""))
	}
	upstream, err := ParseUpstream("HTTPS://api.example.test/v1#top")
	equal(t, "upstream", fmt.Sprint(upstream, err), "https://api.example.test/v1 <nil>")
	for _, text := range []string{
		"", "api.example.test", "ftp://a", "http://", "http://a:70000",
		"http://u:s3cr3t@a", "http://u:s3cr3t", "http://a?k=s3cr3t",
	} {
		if _, err := ParseUpstream(text); err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%q: got %v", text, err)
		}
	}
	for text, want := range map[string]bool{
		"http://localhost:80": true, "http://127.0.0.1:81": false, "http://127.0.0.2:80": false, "http://a:80": false,
	} {
		upstream, _ := ParseUpstream(text)
		equal(t, text+" is the proxy", leadsTo(upstream, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80}), want)
	}
}

// A client that hears "not sent" may repeat a write.
func TestStoppedRequestIsToldWhetherItWasSent(t *testing.T) {
	t.Parallel()
	const post = "POST / HTTP/1.1\nHost: localhost\nContent-Length: 0\n\n"
	arrived := make(chan struct{})
	s := start(t, Config{MaxRate: 0.001}, func(_ http.ResponseWriter, r *http.Request, _ int32) {
		close(arrived)
		<-r.Context().Done()
	})
	sent := s.open(post)
	<-arrived
	queued := s.open(post)
	s.awaitCounts("queue 1,")
	s.handler.stop()
	for conn, want := range map[net.Conn]string{
		sent:   "502 backoff proxy: stopped before the upstream answered\n",
		queued: "503 backoff proxy: not sent: the proxy is stopping\n",
	} {
		got := s.receive(conn)
		equal(t, "answer", fmt.Sprint(got.status, " ", got.body), want)
	}
}
