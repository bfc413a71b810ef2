package backoff_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/backoff/backoff"
)

func TestUnmarshalJSON(t *testing.T) {
	for document, want := range map[string]string{
		`null`:                   "reset-after=1s",
		`{}`:                     "reset-after=1s",
		`""`:                     "reset-after=1s",
		`{"reset_after": null}`:  "reset-after=1s",
		`"attempts=4 base=1s"`:   "attempts=4 base=1s reset-after=1s",
		`{"Attempts": 1e6}`:      "attempts=1000000 reset-after=1s",
		`{"steps": [0, "5 s"]}`:  "steps=0s,5s reset-after=1s",
		`{"jitter": false}`:      "jitter=none reset-after=1s",
		`{"resetAfter": "none"}`: "",

		`{"growth": 1.5, "jitter": 0.2, "max elapsed": "1m"}`: "growth=1.5 jitter=20% max-elapsed=1m reset-after=1s",
		`{"slot": "1s", "preset": "squares"}`:                 "attempts=6 base=1s cap=none growth=quadratic jitter=full slot=1s reset-after=1s",
	} {
		p := backoff.Policy{ResetAfter: sec}
		if err := json.Unmarshal([]byte(document), &p); err != nil || p.String() != want {
			t.Errorf("%s gives %q, %v; want %q", document, p, err, want)
		}
	}
}

func TestUnmarshalJSONRefusals(t *testing.T) {
	for document, advice := range map[string]string{
		`4`:                                "neither text",
		`["attempts=4"]`:                   "neither text",
		`{"base": 100}`:                    "write 100s or 100ms",
		`{"base": "1s cap=2s"}`:            "base=",
		`{"base": ["1s"]}`:                 "not a duration",
		`{"base": "1s", "base": "2s"}`:     "twice",
		`{"retries": null}`:                "unknown key",
		`{"steps": ["0,5s"]}`:              "0.5s",
		`{"retries": 3}`:                   "attempts=4",
		`{"jitter": {"lo": 0}}`:            "0.75..1",
		`{"base": "1s", "attempts": true}`: "whole number",

		`{"steps": [` + strings.Repeat(`"1s",`, 20_000) + `"1s"]}`: "64 KiB",
	} {
		var p backoff.Policy
		if err := json.Unmarshal([]byte(document), &p); !backoff.IsPermanent(err) || !strings.Contains(err.Error(), advice) || p.String() != "" {
			t.Errorf("%.40s gives %q, %v; want no change and %q", document, p, err, advice)
		}
	}
}

func TestJSONRoundTrip(t *testing.T) {
	type config struct{ Retry backoff.Policy }
	for text, p := range storedTexts {
		var got config
		data, err := json.Marshal(config{p})
		if err == nil {
			err = json.Unmarshal(data, &got)
		}
		if err != nil || got.Retry.String() != text {
			t.Errorf("%q became %s and then %q, %v", text, data, got.Retry, err)
		}
	}
}
