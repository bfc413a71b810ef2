package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backoff/backoff/cmd/backoff/internal/board"
	"github.com/backoff/backoff/cmd/backoff/internal/report"
	"github.com/backoff/backoff/cmd/backoff/internal/study"
)

// Exit statuses of plan, tune and sim.
const (
	statusUnmet       = 1   // a --require is not met
	statusInterrupted = 130 // what a shell reports for a command that Ctrl-C ended
)

// A runner answers the question of plan, tune or sim.
type runner func(context.Context) (report.Report, error)

// An output is the forms in which the user wants a report.
type output struct {
	json, csv bool
	html      string // the name of a file
}

// reporting gives a command the flag --json, and makes it show the report of a run, which Ctrl-C stops.
func (o *output) reporting(cmd *cobra.Command, run runner) *cobra.Command {
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.Args, cmd.Flags().SortFlags = noOperands, false
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.json && o.csv {
			return errors.New("--json and --csv both go to standard output; write one of them")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		r, err := run(ctx)
		if ctx.Err() != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), prefix+"interrupted")
			return exitStatus(statusInterrupted)
		} else if err != nil {
			return errors.New(study.Message(err))
		}
		// The page comes first, so that it is written even if the reader closes the pipe.
		err = errors.Join(o.writePage(r), o.print(cmd.OutOrStdout(), r))
		for _, warning := range r.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), prefix+"warning: "+warning)
		}
		for _, sentence := range r.Unmet {
			fmt.Fprintln(cmd.ErrOrStderr(), prefix+sentence)
			err = cmp.Or[error](err, exitStatus(statusUnmet))
		}
		return err
	}
	return cmd
}

func noOperands(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("%s takes only flags, not %.40q; quote a value that has spaces, "+
		"and write a policy as --policy 'attempts=4 base=1s'", cmd.Name(), args[0])
}

func (o *output) print(out io.Writer, r report.Report) error {
	switch {
	case o.json:
		return r.WriteJSON(out)
	case o.csv:
		return r.WriteCSV(out)
	}
	_, err := io.WriteString(out, r.Text(screenOf(out)))
	return err
}

// setPage finds the mistakes in a file's name that should not have to wait for the end of a long run.
func (o *output) setPage(name string) error {
	if info, err := os.Stat(name); name == "" || name[0] == '-' || err == nil && info.IsDir() {
		return errors.New("write the name of a file, such as report.html")
	}
	o.html = name
	_, err := os.Stat(filepath.Dir(name))
	return err
}

func (o *output) writePage(r report.Report) error {
	if o.html == "" {
		return nil
	}
	command, plain := "backoff", regexp.MustCompile(`^[\w.,/%=+-]+$`)
	for _, arg := range os.Args[1:] {
		if !plain.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		command += " " + arg
	}
	page, err := r.HTML(command)
	if err != nil {
		return err
	}
	return os.WriteFile(o.html, page, 0o666)
}

// screenOf returns the width of the terminal that w is, or [report.Pipe].
func screenOf(w io.Writer) report.Screen {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return report.Screen(width)
		}
	}
	return report.Pipe
}

// showProgress tells a terminal how much of some work is done, until stop is called. Brief work shows nothing.
func showProgress() (progress func(done float64), stop func()) {
	out, due := board.New(os.Stderr), time.Tick(time.Second/2)
	return func(done float64) {
		select {
		case <-due:
			out.Show(fmt.Sprintf("%ssimulating, %d%% done (Ctrl-C stops it)", prefix, min(int(100*done), 99)))
		default:
		}
	}, func() { out.Show() }
}
