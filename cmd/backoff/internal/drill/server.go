package drill

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"mime"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxRequests = 100     // then a run is stopped, so that a busy loop does not slow the others
	maxCompared = 1 << 20 // bytes of a body that tell one request from another
	wholeBody   = `{"message": "This is backoff drill."}` + "\n"

	// keyPattern finds an idempotency key in a header, a query, a form or JSON.
	keyPattern = `(?i)(?:idempoten[a-z]*[-_]?(?:key|token|id)|(?:paypal|repeatability)-request-id)` +
		`"? *[:=] *"?(?:(?:null|none|undefined)\b|([^\s"&,}]+))`
)

// A run is one execution of the command against one fault.
type run struct {
	fault    *fault
	called   chan struct{} // closed at the first request
	requests atomic.Int32

	mu           sync.Mutex
	calls, final []call // as they grow, and as they were when the command ended
}

// A call is the requests of a run that have one method and one path, up to the first that succeeded.
type call struct {
	method, path string
	attempts     []attempt
	gaps         []time.Duration
	succeeded    bool
	timeout      time.Duration // after which the client hung up on an attempt, if it did
	startup      time.Duration // how long the command took to start, if each attempt may be a new process

	status   int           // the command's exit status
	stopped  bool          // by the drill, so status means nothing
	watched  time.Duration // from the first attempt to the end of the run
	lingered bool          // it was stopped, after this call had been watched for half of the drill or more
}

// An attempt is one request. Its time is taken before it is answered, so a gap is never shorter than the real wait.
type attempt struct {
	at              time.Time
	connection, key string
	content         [sha256.Size]byte
}

// handler records requests and answers them until ctx ends. It calls stop if there are too many.
func (r *run) handler(ctx context.Context, stop func()) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		a, err := readAttempt(req)
		if err != nil || ctx.Err() != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(wholeBody)))
		answer := r.fault.answer
		r.update(req, func(c *call) {
			if !c.succeeded {
				c.add(a)
				c.succeeded = len(c.attempts) > r.fault.times
			}
			if c.succeeded {
				answer = status(http.StatusOK)
			}
		})
		// The request is recorded first, because a stop may end the run at once.
		switch r.requests.Add(1) {
		case 1:
			close(r.called)
		case maxRequests:
			stop()
		}
		answer(w, req)
		if req.Context().Err() != nil && ctx.Err() == nil {
			r.update(req, func(c *call) { c.timeout = max(c.timeout, time.Since(a.at)) })
		}
	}
}

func readAttempt(req *http.Request) (attempt, error) {
	body, err := io.ReadAll(io.LimitReader(req.Body, maxCompared))
	if err == nil {
		_, err = io.Copy(io.Discard, req.Body)
	}
	// A client may draw a new boundary or a new key for each attempt at the same request.
	_, parameters, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	content := bytes.ReplaceAll(append([]byte(req.URL.RawQuery+"\n"), body...), []byte(parameters["boundary"]), nil)
	keys := regexp.MustCompile(keyPattern)
	a := attempt{at: time.Now(), connection: req.RemoteAddr, content: sha256.Sum256(keys.ReplaceAll(content, nil))}
	var headers bytes.Buffer
	_ = req.Header.Write(&headers) // A buffer takes every write.
	for _, match := range keys.FindAllSubmatch(append(headers.Bytes(), content...), -1) {
		a.key += string(match[1])
	}
	return a, err
}

// update changes the call that req belongs to.
func (r *run) update(req *http.Request, change func(*call)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.calls, func(c call) bool { return c.method == req.Method && c.path == req.URL.Path })
	if i < 0 {
		i, r.calls = len(r.calls), append(r.calls, call{method: req.Method, path: req.URL.Path})
	}
	change(&r.calls[i])
}

func (c *call) add(a attempt) {
	if n := len(c.attempts); n > 0 {
		c.gaps = append(c.gaps, max(a.at.Sub(c.attempts[n-1].at), 0))
	}
	c.attempts = append(c.attempts, a)
}

func (r *run) finish(began time.Time, watch time.Duration, stopped bool, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.calls {
		c.stopped, c.status, c.watched = stopped, status, time.Since(c.attempts[0].at)
		c.lingered = stopped && c.watched >= watch/2
		if c.retried() && c.attempts[0].connection != c.attempts[1].connection {
			c.startup = r.calls[0].attempts[0].at.Sub(began)
		}
		r.final = append(r.final, c)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, wholeBody) // A client that has gone needs no answer.
	}
}

func throttle(wait time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		status(http.StatusTooManyRequests)(w, req)
	}
}

// throttleByDate rounds up. So a client that counts in whole seconds still waits for shortHint, and is not blamed.
func throttleByDate(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Retry-After", time.Now().Add(shortHint+time.Second).UTC().Format(http.TimeFormat))
	status(http.StatusTooManyRequests)(w, req)
}

func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0) // This fails only if the client has gone.
		conn.Close()
	}
}

func neverAnswer(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

// cutBody writes less than its Content-Length, after which net/http closes the connection.
func cutBody(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, wholeBody[:10]) }
