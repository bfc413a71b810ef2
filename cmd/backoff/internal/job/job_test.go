package job

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
)

func TestFailureListsAsPeopleWriteThem(t *testing.T) {
	for _, list := range []string{
		"1,64-66,KILL,timeout",
		" 1, 64 - 66, SigKill, TIMEOUT, ",
		"1 64..66 137 timeout",
		"timeout;kill;64–66;1\r\n",
	} {
		var set FailureSet
		if err := set.Add(list); err != nil {
			t.Fatalf("%q: %v", list, err)
		}
		var listed []int
		for status := range 256 {
			if set.contains(child.Result{Ending: child.Exited, Status: status}) {
				listed = append(listed, status)
			}
		}
		if !slices.Equal(listed, []int{1, 64, 65, 66, 137}) ||
			!set.contains(child.Result{Ending: child.WentIdle, Status: 124}) {
			t.Errorf("%q lists %v, and timeouts: %v", list, listed, set.timeout)
		}
	}
}

func TestBadFailureListsSayWhatToWrite(t *testing.T) {
	for list, advice := range map[string]string{
		"":            failureExample,
		",":           failureExample,
		"-1":          failureExample,
		"1-":          failureExample,
		"1-2-3":       failureExample,
		"1--3":        failureExample,
		"SIG":         failureExample,
		"killed":      failureExample,
		"78-64":       "write 64-78",
		"0":           "write --until-match",
		"0-5":         "write --until-match",
		"99999999999": "write --retry-match",
	} {
		if err := new(FailureSet).Add(list); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%q: got %v, want advice with %q", list, err, advice)
		}
	}
}

func TestColourCodesAreIgnored(t *testing.T) {
	patterns := Patterns{UntilMatch: regexp.MustCompile(`^x*is Running é$`), FailMatch: regexp.MustCompile(`\x1b`)}
	for _, line := range []string{
		"is \x1b[32mRunning\x1b[0m é",
		"is \x1b[01;31m\x1b[KRun\x1b[m\x1b[Kning é",     // grep
		"\x1b[38:2::0:255:0mis Running é\x1b(B\x1b[m",   // tput
		"\x1b[2K\x1b[1G\x1b[?25l\x1b7is Running é\x1b8", // a spinner
		"is \x1b]8;;file:///é\x1b\\Running\x1b]8;;\a é", // a link
		"is Running \x1b[é",                             // a sequence that breaks off
	} {
		var found findings
		found.read(&patterns, stream.Line{Text: []byte(line)})
		if !found.untilMatch || !found.failMatch {
			t.Errorf("%q gives %+v", line, found)
		}
	}
}

func TestHintIsTheFirstGroupOfEveryMatch(t *testing.T) {
	patterns := Patterns{HintMatch: regexp.MustCompile(`wait (\S+)( more)?|sleep (\d+)|\x1b\[(5)m|nothing`)}
	for line, want := range map[string]time.Duration{
		"wait 1 more, sleep 2":  2 * time.Second,
		"wait 4 more, sleep 2":  4 * time.Second,
		"nothing":               0,
		"wait \x1b[1m3s\x1b[0m": 3 * time.Second,
		"\x1b[5m":               5 * time.Second,
	} {
		var found findings
		found.read(&patterns, stream.Line{Text: []byte(line)})
		if found.hints != (hints{longest: want}) {
			t.Errorf("%q gives %+v, want %v", line, found.hints, want)
		}
	}
}

func hintIn(text, serverDate string) (time.Duration, error) {
	var h hints
	pattern := regexp.MustCompile(`^Retry-After:(.*)`)
	h.read(pattern, []byte("< date: "+serverDate))
	h.read(pattern, []byte("Retry-After: "+text))
	if h.unreadable != "" {
		return 0, errors.New(h.unreadable)
	}
	return h.wait(), nil
}

func TestHintsAsProgramsPrintThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // The time is 2000-01-01T00:00:00Z.
		for text, want := range map[string]time.Duration{
			"30":         30 * time.Second,
			" 1.5 ":      1500 * time.Millisecond,
			"0":          0,
			"20s.":       20 * time.Second,
			`"7"}`:       7 * time.Second,
			"6m0s,":      6 * time.Minute,
			"2 Minutes)": 2 * time.Minute,
			"250ms":      250 * time.Millisecond,

			"Sat, 01 Jan 2000 00:00:30 GMT":    30 * time.Second,
			"Saturday, 01-Jan-00 00:00:30 GMT": 30 * time.Second,
			"Sat Jan  1 00:00:30 2000":         30 * time.Second,
			`"2000-01-01T01:00:30+01:00",`:     30 * time.Second,
			"946684830":                        30 * time.Second,
			"946684830000":                     30 * time.Second,
			"Fri, 31 Dec 1999 23:59:59 GMT":    0,
		} {
			if got, err := hintIn(text, ""); got != want || err != nil {
				t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
			}
		}
		for _, text := range []string{"", ".", "soon", "-5", "1,500", "1.2.3", "12:30"} {
			if got, err := hintIn(text, ""); err == nil {
				t.Errorf("%q was read as %v", text, got)
			}
		}
		if got, err := hintIn("Fri, 31 Dec 1999 23:00:30 GMT", "Fri, 31 Dec 1999 23:00:00 GMT"); got != 30*time.Second {
			t.Errorf("from a server whose clock is an hour behind: got %v, %v", got, err)
		}
	})
}
