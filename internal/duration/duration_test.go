package duration_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff/internal/duration"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "0.0": 0, "+1s": time.Second, "1.s": time.Second, " 1H 30 Min ": 90 * time.Minute,
		"1w1d": 8 * 24 * time.Hour, "0.5 days": 12 * time.Hour, "2562047h47m16.854775807s": math.MaxInt64,
	} {
		if got, err := duration.Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseRefusals(t *testing.T) {
	for text, advice := range map[string]string{
		"": "not a duration", "s": "not a duration", ".s": "not a duration", "1.2.3s": "not a duration",
		"1:30": "not a duration", "1 000ms": "not a duration", "1m30": "30 needs a unit", "P1D": "ISO 8601",
		"1mo": "not a unit", "30s1m": "larger unit first", "2562047h47m16.854775808s": "292 years", "106752d": "292 years",
	} {
		if got, err := duration.Parse(text); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("Parse(%q) = %v, %v; want %q", text, got, err, advice)
		}
	}
}

func TestFormat(t *testing.T) {
	for _, text := range []string{"0s", "51.2us", "10s", "10m", "1m10s", "10h", "1h10m", "1h0m1s"} {
		if d, _ := duration.Parse(text); duration.Format(d) != text {
			t.Errorf("%s prints as %s", text, duration.Format(d))
		}
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		want := time.Duration(r.Int64() >> r.IntN(63))
		if got, err := duration.Parse(duration.Format(want)); got != want || err != nil {
			t.Fatalf("%d prints as %s, which parses as %d, %v", want, duration.Format(want), got, err)
		}
	}
}

func TestRough(t *testing.T) {
	for d, want := range map[time.Duration]string{
		51 * time.Microsecond:     "51us",
		340499 * time.Microsecond: "340ms",
		999600 * time.Microsecond: "1s",
		4249 * time.Millisecond:   "4.2s",
		90400 * time.Millisecond:  "1m30s",
		time.Hour:                 "1h",
	} {
		if got := duration.Rough(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}
