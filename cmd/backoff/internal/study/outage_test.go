package study

import (
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/sim"
)

func TestTheConclusionNamesTheWorstRowAndTheBest(t *testing.T) {
	const never = -1
	none, budget := noGate, Gate("budget")
	for _, test := range []struct {
		study      Outage
		recoveries [][]int // of each run of each row, in seconds
		want       string
	}{
		{Outage{}, [][]int{{never}, {11}, {27}, {6}, {6}},
			"Without a gate this server never recovers; with one shared budget it recovers in 6 s."},
		{Outage{Gates: []Gate{"pacer+budget"}}, [][]int{{0}}, "With a pacer+budget in each client this server recovers at once."},
		{Outage{Gates: []Gate{none}}, [][]int{{5, 6, never}}, "Without a gate this server recovers in only 67% of the runs."},
		{Outage{Gates: []Gate{none}}, [][]int{{5, never, never}}, "Without a gate this server recovers in only 33% of the runs."},
		{Outage{Gates: []Gate{none, budget}}, [][]int{{never}, {never}}, "Without a gate this server never recovers, and the other rows do the same."},
		{Outage{Gates: []Gate{none, budget}}, [][]int{{never, never}, {9, never}},
			"Without a gate this server never recovers; with a budget in each client it recovers in only 50% of the runs."},
		{Outage{Gates: []Gate{budget}, Clients: []int{10, 9000}}, [][]int{{7}, {never}},
			"With 9000 clients and a budget in each client this server never recovers; with 10 clients and a budget in each client it recovers in 7 s."},
		{Outage{Options: Options{Policies: []backoff.Policy{{}, parse(t, "aws")}}}, [][]int{{9}, {2}},
			`With "default" and no gate this server recovers in 9 s; with "aws" and no gate it recovers in 2 s.`},
	} {
		o := test.study
		o.Model.Stall = time.Second
		if o.Clients == nil {
			o.Clients = []int{1000}
		}
		o.defences = o.listDefences()
		for _, times := range test.recoveries {
			var runs []sim.OutageResult
			for _, seconds := range times {
				runs = append(runs, sim.OutageResult{Recovered: seconds != never, Recovery: time.Duration(seconds) * time.Second})
			}
			o.rows = append(o.rows, row[sim.OutageResult]{results: runs})
		}
		if got := strings.Join(o.conclusion(), " "); !strings.HasPrefix(got, test.want) {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestAPolicyThatGivesUpDoesNotWinTheRace(t *testing.T) {
	policies := []backoff.Policy{parse(t, "attempts=2"), parse(t, "steps=0"), parse(t, "base=1s")}
	race := Contention{Options{Policies: policies, Runs: 5, Progress: func(float64) {}}, []int{50, 1}}
	r, err := race.Run(t.Context())
	if err != nil || !strings.HasSuffix(r.Conclusion[0], "with base=1s and 50 clients.") {
		t.Errorf("got %q and %v", r.Conclusion, err)
	}
}
