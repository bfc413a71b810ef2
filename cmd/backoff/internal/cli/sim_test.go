package cli

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/backoff/backoff"
	"github.com/backoff/backoff/gate"
	"github.com/backoff/backoff/sim"
)

// printed runs a command line, of which line is split at spaces and the rest is not.
func printed(t *testing.T, line string, rest ...string) string {
	t.Helper()
	root := newRootCommand(append(strings.Fields(line), rest...))
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(t.Output())
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func jsonRows(t *testing.T, line string, rest ...string) (rows []map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(printed(t, line, append(rest, "--json")...)), &rows); err != nil {
		t.Fatal(err)
	}
	return rows
}

// wantFigure allows four of the row's own standard errors, and the reference's rounding.
func wantFigure(t *testing.T, row map[string]any, key string, want, rounding float64) {
	t.Helper()
	if got := row[key].(float64); math.Abs(got-want) > 4*row[key+"_stderr"].(float64)+rounding {
		t.Errorf("%s = %v, want %v, in %v", key, got, want, row)
	}
}

const (
	smallOutage = "sim outage --rate 80 --capacity 100 --queue 200 --clients 100 --stall-at 2s --stall 10s --duration 50s"
	tinyOutage  = "sim outage --rate 8 --capacity 10 --queue 20 --stall-at 2s --stall 5s --duration 20s"
	tinyLimit   = "sim limit --rate 10 --callers 5 --duration 10s"
)

func TestSimFiguresReachTheirKeys(t *testing.T) {
	pair := jsonRows(t, "sim ethernet --stations 2 --frame 64 --frames 1 --runs 1000")[0]
	wantFigure(t, pair, "collisions_per_frame", 1.641633, 0)
	busy := jsonRows(t, "sim ethernet --stations 24 --frame 1518 --duration 3s")[0]
	wantFigure(t, busy, "utilization", 0.9528, 0.0005)
	wantFigure(t, busy, "dropped_fraction", 0.121, 0.0005)

	writers := jsonRows(t, "sim contention --clients 10 --runs 200 --policy", "base=10ms cap=2s jitter=equal")[0]
	wantFigure(t, writers, "calls", 42.49, 0.06)
	wantFigure(t, writers, "seconds", 0.727, 0.0005)

	flaky := jsonRows(t, "sim outage --stall 0 --duration 100s --rate 50 --error-rate 50% --runs 8 --policy", "attempts=4 steps=0")[0]
	wantFigure(t, flaky, "amplification", 1.875, 0)
	wantFigure(t, flaky, "goodput", 0.9375, 0)

	gates := jsonRows(t, smallOutage+" --gate none,budget --shared")
	if never, present := gates[0]["recovery_seconds"]; never != nil || !present || gates[0]["shared"] != false {
		t.Errorf("with no gate, got %v, want a null recovery", gates[0])
	}
	if gates[1]["recovery_seconds"] == nil || gates[1]["shared"] != true {
		t.Errorf("with a shared budget, got %v, want a recovery", gates[1])
	}
}

func TestRunsThatDeliverNothingHaveNoDelay(t *testing.T) {
	t.Chdir(t.TempDir())
	const pair = "sim ethernet --stations 2 --frame 64 --frames 1 --runs 300 --html page.html --policy attempts=1"
	rows := jsonRows(t, pair, "--policy", "ethernet attempts=2")
	// Half of the runs drop both frames. In the rest, one is delivered at 79.3us and the other at 149us.
	wantFigure(t, rows[1], "dropped_fraction", 0.5, 0)
	wantFigure(t, rows[1], "delay_seconds", 114.15e-6, 1e-12)
	wantFigure(t, rows[1], "fairness", 1, 0)
	wantFigure(t, rows[1], "capture", 1, 0)
	for _, row := range []map[string]any{rows[0], jsonRows(t, pair)[0]} {
		for _, key := range []string{"delay_seconds", "fairness", "capture"} {
			if got, present := row[key]; got != nil || !present {
				t.Errorf("with nothing delivered, %s = %v, want null", key, got)
			}
		}
	}
}

func TestSimDependsOnTheSeedAlone(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, line := range []string{"sim ethernet --stations 3,5 --frames 5 --frame 1518", "sim contention --clients 5,20", tinyOutage, tinyLimit} {
		line += " --runs 3 --json --seed "
		runtime.GOMAXPROCS(1)
		want := printed(t, line+"7")
		runtime.GOMAXPROCS(8)
		if printed(t, line+"7") != want || printed(t, line+"8") == want {
			t.Errorf("%s: the output does not follow the seed", line)
		}
	}
}

func TestSimReadsFlagsAsPeopleTypeThem(t *testing.T) {
	const ethernet = "sim ethernet --json --frames 2 --runs 2 "
	want := printed(t, ethernet+"--stations 2,3 --frame 64 --speed 100")
	for _, typed := range [][]string{
		{"--stations", " 2, 3 ", "--frame", "64B", "--speed", "100 Mb/s"},
		{"--stations", "2", "--stations", "3;2", "--frame", "64", "--speed", "100M", "--policy", "Ethernet"},
		{"--Stations=2 3", "--frame", "64", "--speed", "1e8", "--propagation", "2.5µs"},
	} {
		if got := printed(t, ethernet, typed...); got != want {
			t.Errorf("%q gave\n%s\nwant\n%s", typed, got, want)
		}
	}
	row := jsonRows(t, "sim outage --gate none --stall 0 --duration 10s --clients 1M --rate 0.15K --capacity 2k/s --queue 3k --limit 600/min --runs 1")[0]
	for key, want := range map[string]float64{"clients": 1e6, "rate": 150, "limit": 10, "capacity": 2000, "queue": 3000} {
		if row[key] != want {
			t.Errorf("%s = %v, want %v", key, row[key], want)
		}
	}
	if got := jsonRows(t, tinyLimit+" --hints --gate", "None, Budget = 50 + Pacer"); len(got) != 2 || got[1]["gate"] != "pacer+budget=50" {
		t.Errorf("got %v, want no gate and a combination", got)
	}
	for text, want := range map[string]float64{"99.5%": 0.995, "99.5 %": 0.995, "99.5": 0.995, "0.995": 0.995, "1": 1, "1%": 0.01} {
		if got, err := parseShare(text); got != want || err != nil {
			t.Errorf("parseShare(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestSimCSVKeepsPolicyTextWhole(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(printed(t, "sim contention --clients 3 --csv --policy", "-Attempts = 4;\r\nsteps=1s, 2s"))).ReadAll()
	if err != nil || len(records) != 2 || records[0][0] != "policy" || records[1][0] != "attempts=4 steps=1s,2s" {
		t.Errorf("got %q and %v", records, err)
	}
}

func TestOutageFlagsReachTheModel(t *testing.T) {
	const flags = "sim outage --rate 30 --stall-at 2s --stall 4s --duration 30s --workers 3 --latency 80ms --queue 40 --runs 1 --policy attempts=3 --gate budget "
	seen := make(map[[3]any]string)
	for more, change := range map[string]func(*sim.Outage){
		"":                   func(*sim.Outage) {},
		"--spread 0":         func(m *sim.Outage) { m.Spread = sim.NoSpread },
		"--spread 3":         func(m *sim.Outage) { m.Spread = 3 },
		"--abandoned skip":   func(m *sim.Outage) { m.Abandoned = sim.Skip },
		"--abandoned Cancel": func(m *sim.Outage) { m.Abandoned = sim.Cancel },
		"--gate budget=1 --shared": func(m *sim.Outage) {
			m.Shared, m.NewGate = true, func(rand.Source) backoff.Gate { return &gate.Budget{Burst: 1} }
		},
		"--order random":       func(m *sim.Outage) { m.RandomOrder = true },
		"--when-full drop":     func(m *sim.Outage) { m.DropWhenFull = true },
		"--limit 35":           func(m *sim.Outage) { m.Limit = 35 },
		"--limit 35 --burst 2": func(m *sim.Outage) { m.Limit, m.Burst = 35, 2 },
		"--limit 35 --hints":   func(m *sim.Outage) { m.Limit, m.Hints = 35, true },
		"--hop attempts=2":     func(m *sim.Outage) { m.Hops = []sim.Hop{{Policy: backoff.Policy{Attempts: 2}, NewGate: m.NewGate}} },
		"--hop attempts=2 --detach": func(m *sim.Outage) {
			m.Hops, m.Detach = []sim.Hop{{Policy: backoff.Policy{Attempts: 2}, NewGate: m.NewGate}}, true
		},
	} {
		m := sim.NewOutage(backoff.Policy{Attempts: 3})
		m.Rate, m.StallAt, m.Stall, m.Duration = 30, 2*time.Second, 4*time.Second, 30*time.Second
		m.Workers, m.Latency, m.Queue = 3, 80*time.Millisecond, 40
		m.NewGate = func(rand.Source) backoff.Gate { return &gate.Budget{} }
		change(&m)
		want, err := m.Run(t.Context(), rand.NewPCG(1, 0).Uint64())
		if err != nil {
			t.Fatal(err)
		}
		rows := jsonRows(t, flags+more)
		row := rows[len(rows)-1]
		if math.Abs(row["amplification"].(float64)-want.Amplification)+math.Abs(row["goodput"].(float64)-want.Goodput) > 1e-5 || row["capacity"] != 37.5 {
			t.Errorf("%s: got %v, want %v and %v", more, row, want.Amplification, want.Goodput)
		}
		figures := [3]any{row["amplification"], row["goodput"], row["rejected_fraction"]}
		if other, ok := seen[figures]; ok {
			t.Errorf("%q and %q give the same figures, so this test cannot tell them apart", more, other)
		}
		seen[figures] = more
	}
}

func TestTheCommandThatTuneRecommendsBearsOutItsAdvice(t *testing.T) {
	for _, outlast := range []time.Duration{2 * time.Second, 70500 * time.Millisecond, 4 * time.Minute, 10 * time.Minute} {
		answer := printed(t, "tune --policy attempts=1 --outlast", outlast.String())
		burst := regexp.MustCompile(`Budget{Burst: (\d+)}`).FindStringSubmatch(answer)[1]
		command := regexp.MustCompile(`backoff (sim outage --policy) '(.*)' (.*)`).FindStringSubmatch(answer)
		rows := jsonRows(t, command[1], append([]string{command[2]}, strings.Fields(command[3])...)...)
		none, got := rows[0], rows[1]
		if got["gate"] != "budget="+burst || got["shared"] != true || got["stall_seconds"] != outlast.Seconds() {
			t.Errorf("got %v, want a shared budget of %s and a stall of %v", got, burst, outlast)
		}
		if calls := got["rate"].(float64) * outlast.Seconds(); math.Round(calls) != 100 {
			t.Errorf("%v: %v calls start during the outage, want 100", outlast, calls)
		}
		load := got["amplification"].(float64)
		if load <= 1 || load != none["amplification"] || got["recovered_fraction"] != 1.0 {
			t.Errorf("got %v, want a recovery, and the same retries as in %v", got, none)
		}
	}
}

func TestTuneRecommendsNoCommandThatWouldMislead(t *testing.T) {
	for _, outlast := range []string{"1ms", "1999ms", "601s", "1d", "365d"} {
		answer := printed(t, "tune --policy attempts=1 --outlast", outlast)
		if strings.Contains(answer, "sim outage") || !strings.Contains(answer, "There is no command") {
			t.Errorf("%s: got %s", outlast, answer)
		}
	}
}

func TestThreeLayersMultiplyTheirAttempts(t *testing.T) {
	const layer = "attempts=3,steps=0"
	row := jsonRows(t, "sim outage --rate 2 --stall 0 --duration 10s --capacity 1e7 --error-rate 100% --policy", layer, "--hop", layer, "--hop", layer)[0]
	if row["amplification"] != 27.0 {
		t.Errorf("got %v, want 27 requests for each call", row)
	}
}

func TestAPacerKeepsToTheLimit(t *testing.T) {
	rows := jsonRows(t, "sim limit --rate 20 --callers 20 --duration 60s --runs 1")
	none, pacer := rows[0], rows[2]
	if none["refused_fraction"].(float64) < 0.4 || pacer["refused_fraction"].(float64) > 0.1 || pacer["goodput"].(float64) < 0.85 {
		t.Errorf("got %v with no gate, and %v with a pacer", none, pacer)
	}
}
