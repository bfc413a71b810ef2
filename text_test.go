package backoff_test

import (
	"context"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
)

func mustParse(t *testing.T, text string) backoff.Policy {
	t.Helper()
	p, err := backoff.Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return p
}

// Users store policy text, so a row here may be added but never changed.
var storedTexts = map[string]backoff.Policy{
	"": {},
	"attempts=4 base=100ms cap=5s jitter=equal": {Attempts: 4, Base: 100 * ms, Cap: 5 * sec, Jitter: backoff.EqualJitter},
	"attempts=forever cap=none max-hint=none":   {Attempts: backoff.Forever, Cap: backoff.NoLimit, MaxHint: backoff.NoLimit},
	"growth=1.5 jitter=20%":                     {Growth: backoff.Exponential(1.5), Jitter: backoff.Between(0.8, 1.2)},
	"growth=constant jitter=none":               {Growth: backoff.Constant, Jitter: backoff.NoJitter},
	"growth=linear jitter=0.75..1":              {Growth: backoff.Linear, Jitter: backoff.Between(0.75, 1)},
	"growth=quadratic jitter=full slot=51.2us":  {Growth: backoff.Quadratic, Jitter: backoff.FullJitter, Slot: 51200},
	"growth=n^4":          {Growth: backoff.Polynomial(4)},
	"growth=fibonacci":    {Growth: backoff.Fibonacci},
	"jitter=decorrelated": {Jitter: backoff.Decorrelated},
	"steps=0s,1m30s,24h":  {Growth: backoff.Steps{0, 90 * sec, 24 * time.Hour}},
	"max-elapsed=1h attempt-timeout=10s reset-after=5m max-hint=1m": {
		MaxElapsed: time.Hour, AttemptTimeout: 10 * sec, ResetAfter: 5 * time.Minute, MaxHint: time.Minute,
	},
}

func TestStoredText(t *testing.T) {
	for text, want := range storedTexts {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) || want.String() != text {
			t.Errorf("%q parses as %#v, and its policy prints as %q", text, got, want)
		}
	}
}

var spellings = map[string][]string{
	"": {" \r\n", "\ufeff", `""`, "slot=0 attempt-timeout=0s", "slot=none attempt-timeout=none reset-after=none"},
	"attempts=4 max-elapsed=2m": {
		"ATTEMPTS=4 Max_Elapsed=2M", "attempts = 4 , maxElapsed = 2 min", "attempts=4;max-elapsed=120s;", "attempts=4,max-elapsed=2m",
		"attempts=4\r\nmax-elapsed=2m\r\n", "attempts=4\rmax-elapsed=2m", "\ufeffattempts=4\tmax-elapsed=2\u00a0minutes",
		"attempts=4\u2028max-elapsed=1m 60s", `"attempts=4 max-elapsed=2m"`, `attempts='4' max-elapsed="2 m"`, "--attempts=4 --max-elapsed=2m",
		",attempts=4,,max-elapsed=2m",
	},
	"base=10ms":           {"base=.01s", "base=10 MS", "base=10000us"},
	"base=51.2us":         {"base=51.2\u00b5s", "base=51.2\u03bcs", "BASE=51.2\u039cS"},
	"base=36h":            {"base=1.5d", "base=1d12h", "base=1 day 12 hours"},
	"base=168h":           {"base=1w"},
	"steps=1s,5s":         {"steps=1s, 5s", "steps=1s 5s", "steps=1 s; 5 sec", "steps=[1s, 5s]", "steps=\n1s\n5s\n", "steps=1s,5s,"},
	"steps=0s":            {"steps=0"},
	"steps=0s,1m30s":      {"steps=0, 1m30s", "steps=0 90s"},
	"steps=0s,1s,5s":      {"steps=0,1s,5s"},
	"attempts=3 cap=none": {"attempts=3 max-elapsed=none cap=unlimited"},
	"growth=2":            {"growth=Exponential", "growth=2.0", "growth=2x", "growth=x2", "growth=2^n"},
	"growth=constant":     {"growth=fixed", "growth=n^0"},
	"growth=n^4":          {"growth=N ^ 4"},
	"jitter=full":         {"jitter=true", "jitter=0..1", "jitter=FULL"},
	"jitter=none":         {"jitter=false", "jitter=0", "jitter=0%"},
	"jitter=20%":          {"jitter=0.2", "jitter=.2", "jitter=20 %", "jitter=±20%", "jitter=0.8..1.2", "jitter=80% .. 120%"},
	"attempts=forever":    {"attempts=Forever", "attempts=unlimited"},

	"attempts=3 steps=1s,5s jitter=none":                               {"steps=1s, 5s, attempts=3; jitter=none"},
	"attempts=5 base=50ms cap=20s growth=2 jitter=full":                {"aws attempts=5", "AWS, attempts=5", "attempts=5 preset=aws"},
	"attempts=3 base=50ms cap=20s steps=1s jitter=full":                {"aws steps=1s"},
	"attempts=16 base=2ms cap=1.024s growth=2 jitter=full slot=1ms":    {"ethernet slot=1ms"},
	"attempts=16 base=2ms cap=8ms growth=2 jitter=full slot=1ms":       {"ethernet cap=8ms slot=1ms", "ethernet slot=1ms cap=8ms"},
	"attempts=6 base=1s cap=none growth=quadratic jitter=full slot=1s": {"squares slot=1s"},
}

func TestSpellings(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			if got, err := backoff.Parse(text); err != nil || got.String() != want {
				t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

// refusals maps text to the advice that it must get.
var refusals = map[string]string{
	"base=100":                 "write 100s or 100ms",
	"base=1,5s":                "as in 1.5s",
	"steps=1,5s":               "step 1: 1 needs a unit",
	"base=PT1S":                "such as 1s",
	"base=-1s":                 "negative",
	"base=1y":                  "not a unit",
	"base=1s 5s":               "more than one duration",
	"base=":                    "not a duration",
	"base=none":                "not a duration",
	"base=99999w":              "292 years",
	"attempts=0":               "attempts=1 for no retry, or attempts=forever",
	"attempts=-1":              "attempts=1 for no retry, or attempts=forever",
	"attempts=1,000":           "plain digits",
	"attempts=2.5":             "whole number",
	"base=0":                   "steps=0",
	"base=0.1ns":               "steps=0",
	"cap=0s":                   "cap=none",
	"max-elapsed=0":            "attempts=forever",
	"max-hint=0":               "max-hint=none",
	"reset-after=0":            "reset-after=none",
	"growth=0":                 "1 or more",
	"growth=1,5":               "such as 1.5",
	"growth=1 5":               "such as 1.5",
	"growth=nan":               "1 or more",
	"growth=n^-1":              "n^3",
	"growth=custom":            "fibonacci",
	"jitter=20":                "such as 20%",
	"jitter=100ms":             "such as 20%",
	"jitter=1..0.5":            "0.75..1",
	"jitter=0...5":             "0.75..1",
	"steps=":                   "one or more",
	"steps=1m 30s":             "write 1m30s or 1m,30s",
	"steps=1m 30s 5m":          "write 1m30s or 1m,30s",
	"steps=0,5s":               "write 0.5s or 0s,5s",
	"steps=0,25s, 0,5s, 1s":    "write 0.5s or 0s,5s",
	"growth=1_5":               "such as 1.5",
	"jitter=0_1":               "such as 20%",
	"max-elapsed=none":         "add attempts=forever",
	"max-elapsed=forever":      "attempts=forever",
	"max-elapsed=1h30":         "1h30m",
	"attempts=4 base: 1s":      "key=value",
	"steps=1s growth=2":        "write one of them",
	"retries=3":                "attempts=4",
	"max_retries=0":            "attempts=1",
	"base=1s BASE=1s":          "twice",
	"aws preset=grpc":          "twice",
	"initial_interval=1s":      "write base",
	"min_backoff=1s":           "write base",
	"max_interval=1s":          "write cap",
	"MaxBackoff=1s":            "write cap",
	"max_attempts=3":           "write attempts",
	"multiplier=2":             "write growth",
	"randomization_factor=0.5": "write jitter",
	"timeout=1s":               "attempt-timeout to end each attempt, or max-elapsed",
	"base=1s max elapsed=1m":   "write max-elapsed",
	"colour=red":               "the keys are attempts, base",
	"attempts: 4":              "key=value",
	"attempts=4 aws":           "a preset goes first",
	"azure":                    "ethernet, squares, aws or grpc",
	"=4":                       "no key",
	"base=2s cap=1s":           "Cap 1s is below Base 2s",
	"attempts=forever steps=0": "spin",

	"attempts=4" + strings.Repeat(" ", 64<<10): "64 KiB",
}

func TestRefusals(t *testing.T) {
	for text, advice := range refusals {
		p := backoff.Policy{ResetAfter: sec}
		err := p.UnmarshalText([]byte(text))
		if !backoff.IsPermanent(err) || !strings.Contains(err.Error(), advice) {
			t.Errorf("%.40q: got %v, want a permanent error with %q", text, err, advice)
		}
		if !reflect.DeepEqual(p, backoff.Policy{ResetAfter: sec}) {
			t.Errorf("%.40q changed the policy to %v", text, p)
		}
	}
}

func TestUnmarshalKeepsWhatIsNotMentioned(t *testing.T) {
	g := &scriptedGate{}
	p := backoff.Policy{
		Attempts: 9, MaxElapsed: time.Hour, Gate: g, Rand: shortest,
		RetryIf: func(error) bool { return true }, Observe: func(context.Context, backoff.Event) {},
	}
	for _, step := range []struct{ text, want string }{
		{"", "attempts=9 max-elapsed=1h"},
		{"base=1s", "attempts=9 base=1s max-elapsed=1h"},
		{"squares", "attempts=6 base=500ms cap=none growth=quadratic jitter=full slot=500ms max-elapsed=1h"},
		{"slot=2s max-elapsed=none", "attempts=6 base=2s cap=none growth=quadratic jitter=full slot=2s"},
		{"ethernet cap=1s", "attempts=16 base=102.4us cap=1s growth=2 jitter=full slot=51.2us"},
		{"slot=1ms", "attempts=16 base=2ms cap=1s growth=2 jitter=full slot=1ms"},
	} {
		if err := p.UnmarshalText([]byte(step.text)); err != nil || p.String() != step.want {
			t.Errorf("after %q: %q, %v; want %q", step.text, p, err, step.want)
		}
		if p.Gate != g || p.RetryIf == nil || p.Observe == nil || p.Rand != shortest {
			t.Errorf("%q dropped a field that has no text", step.text)
		}
	}
}

func TestOwnGrowthIsNotStoredAsSomethingElse(t *testing.T) {
	p := backoff.Policy{Growth: growthFunc(nil)}
	if text, err := p.MarshalText(); err == nil || p.String() != "growth=custom" {
		t.Errorf("it marshals as %q, %v, and prints as %q", text, err, p)
	}
}

func wantRoundTrip(t *testing.T, p backoff.Policy) {
	t.Helper()
	if got := mustParse(t, p.String()); !reflect.DeepEqual(got, p) {
		t.Fatalf("%#v prints as %q, which parses as %#v", p, p, got)
	}
}

func TestPropertyTextRoundTrips(t *testing.T) {
	r := rand.New(seeded(9))
	for range 10_000 {
		if p := randomPolicy(r); p.Validate() == nil {
			wantRoundTrip(t, p)
		}
	}
}

func FuzzParse(f *testing.F) {
	for want, texts := range spellings {
		f.Add(want)
		f.Add(texts[0])
	}
	for text := range refusals {
		f.Add(text[:min(len(text), 100)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := backoff.Parse(text)
		if err != nil {
			if !backoff.IsPermanent(err) || len(err.Error()) > 1000 {
				t.Fatalf("the error is not permanent, or too long: %v", err)
			}
			return
		}
		if wait := p.Delay(len(text)); wait < 0 {
			t.Fatalf("%v waits %v", p, wait)
		}
		if len(p.String()) <= 64<<10 {
			wantRoundTrip(t, p)
		}
	})
}
