package study

import (
	"cmp"
	"math"
	"slices"

	"github.com/backoff/backoff/cmd/backoff/internal/report"
)

// A figure is one result of a model. This one description gives its column in the table, its keys
// in JSON, its explanation, and its name in a [requirement].
type figure[Result any] struct {
	key     string
	heading string // if it is empty, only programs get the figure
	meaning string
	unit    unit
	scale   float64 // people see the figure multiplied by this; zero means 1

	// value is NaN for a run that does not count, and +Inf for a time that never comes.
	value   func(Result) float64
	summary summary
}

type unit int

const (
	plainNumber unit = iota
	share            // where 1 is 100%
	seconds
)

// A summary is how the values of a row's runs become one.
type summary int

const (
	meanWithError summary = iota
	meanAlone
	median // of two middle runs, the higher
)

// values returns those of the runs that count, sorted.
func (f figure[Result]) values(runs []Result) (values []float64) {
	for _, run := range runs {
		if x := f.value(run); !math.IsNaN(x) {
			values = append(values, x)
		}
	}
	slices.Sort(values)
	return values
}

// of returns the figure of one row, which is NaN if no run counts, and the standard error of a mean.
func (f figure[Result]) of(runs []Result) (value, stderr float64) {
	return f.summary.of(f.values(runs))
}

// of takes sorted values.
func (s summary) of(values []float64) (value, stderr float64) {
	switch {
	case len(values) == 0:
		return math.NaN(), 0
	case s == median:
		return values[len(values)/2], 0
	}
	// Welford's method gives an error of exactly zero for runs that all agree.
	var mean, squares float64
	for i, x := range values {
		change := x - mean
		mean += change / float64(i+1)
		squares += change * (x - mean)
	}
	n := float64(len(values))
	return mean, math.Sqrt(squares / max(n-1, 1) / n)
}

func (f figure[Result]) cells(runs []Result) report.Row {
	values, scale := f.values(runs), cmp.Or(f.scale, 1)
	value, stderr := f.summary.of(values)
	cell := optional(f.key, value, value < math.Inf(1))
	cell.Heading, cell.Text = f.heading, f.unit.format(value)
	switch {
	case f.summary == median && values[0] != slices.Max(values):
		cell.Text += " (" + f.unit.format(values[0]) + " to " + f.unit.format(slices.Max(values)) + ")"
	case f.summary != median && len(values) > 0:
		cell.Text = report.PlusMinus(value*scale, stderr*scale)
	}
	if f.summary != meanWithError {
		return report.Row{cell}
	}
	return report.Row{cell, optional(f.key+"_stderr", stderr, len(values) > 1)}
}

// column returns a figure for every row.
func (c *comparison[Result]) column(f figure[Result]) (values []float64) {
	for _, row := range c.rows {
		value, _ := f.of(row.results)
		values = append(values, value)
	}
	return values
}

// lowest and highest return the index of the first extreme value.
func lowest(values []float64) int  { return slices.Index(values, slices.Min(values)) }
func highest(values []float64) int { return slices.Index(values, slices.Max(values)) }

// table starts the report of a comparison whose runs are done. It has the rows, and the terms that they use.
func (c *comparison[Result]) table() (r report.Report) {
	for _, row := range c.rows {
		cells := slices.Clone(row.settings)
		for _, f := range c.figures {
			cells = append(cells, f.cells(row.results)...)
		}
		r.Rows = append(r.Rows, append(cells, countSetting("runs", "runs", len(row.results))))
	}
	for _, f := range c.figures {
		if f.heading != "" {
			r.Terms = append(r.Terms, []string{f.heading, f.meaning})
		}
	}
	r.Terms = append(r.Terms, []string{"±", "The standard error of the mean of the runs."})
	return r
}
