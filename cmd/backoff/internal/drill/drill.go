// Package drill is backoff drill. It serves faults to a command on loopback, and judges how the command retries.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backoff/backoff/cmd/backoff/internal/board"
	"github.com/backoff/backoff/cmd/backoff/internal/child"
	"github.com/backoff/backoff/cmd/backoff/internal/child/stream"
)

// SuperviseArg stands before the command when a run starts this program again, to call [Supervise].
const SuperviseArg = "__supervise"

const grace = time.Second // from TERM to KILL

var errNeverCalled = errors.New("the command never called the drill's address; " +
	"write {url} in its arguments, or make it read BACKOFF_URL; --show-output shows what it printed")

// Config describes a drill.
type Config struct {
	Argv       []string
	Only       []string      // names from [Names]; none means all
	Watch      time.Duration // how long the whole drill may take
	ShowOutput bool
}

// Run runs the command against each fault. If a signal asks for a stop, it ends the runs and then this process.
func Run(cfg Config) (Result, error) {
	ctx, stop := context.WithTimeout(context.Background(), cfg.Watch)
	defer stop()
	caught, done := make(chan os.Signal, 1), make(chan error)
	child.NotifyStop(caught)
	var runs []*run
	for _, f := range slices.Concat(faults, []*fault{outage}) { // Jitter shows only between two runs.
		if len(cfg.Only) == 0 || slices.Contains(cfg.Only, f.name) {
			runs = append(runs, &run{fault: f, called: make(chan struct{})})
		}
	}
	go func() { done <- executeAll(ctx, cfg, runs) }()

	progress, began := board.New(os.Stderr), time.Now()
	for redraw := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-redraw:
			lines := []string{fmt.Sprintf("watching, %.0fs of at most %v", time.Since(began).Seconds(), cfg.Watch)}
			for _, r := range runs {
				lines = append(lines, fmt.Sprintf("%-12s requests: %d", r.fault.name, r.requests.Load()))
			}
			if !cfg.ShowOutput {
				progress.Show(lines...)
			}
		case sig := <-caught:
			stop()
			<-done //nolint:errcheck // The signal says why the drill ends.
			progress.Show()
			child.Raise(sig.(syscall.Signal))
			os.Exit(child.SignalStatus(sig.(syscall.Signal))) //nolint:gocritic // stop has been called.
		case err := <-done:
			progress.Show()
			return newResult(runs), err
		}
	}
}

// executeAll starts one run first. A command that ignores its address may call a real service, so it runs only once.
func executeAll(ctx context.Context, cfg Config, runs []*run) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := runs[0].execute(ctx, cfg); err != nil || runs[0].requests.Load() > 0 {
			return err
		}
		return errNeverCalled
	})
	select {
	case <-ctx.Done():
	case <-runs[0].called:
		for _, r := range runs[1:] {
			group.Go(func() error {
				if r.fault == outage {
					select {
					case <-ctx.Done():
					case <-time.After(cfg.Watch / 20): // The start of the other runs would disturb its timing.
					}
				}
				return r.execute(ctx, cfg)
			})
		}
	}
	return group.Wait()
}

// execute serves the run's fault, and runs the command until it exits or ctx ends.
func (r *run) execute(ctx context.Context, cfg Config) error {
	self, selfErr := os.Executable()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := cmp.Or(selfErr, err); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := &http.Server{Handler: r.handler(ctx, stop)}
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // It fails only when it is closed.

	// The supervisor has a limit of its own, for a drill that is killed.
	end, _ := ctx.Deadline()
	url, limit := "http://"+listener.Addr().String(), max(time.Until(end), 0)+grace
	cmd := exec.CommandContext(ctx, self, "drill", "--watch", limit.String(), SuperviseArg)
	for _, arg := range cfg.Argv {
		cmd.Args = append(cmd.Args, regexp.MustCompile(`(?i)\{url\}`).ReplaceAllLiteralString(arg, url))
	}
	cmd.Env = append(os.Environ(), "BACKOFF_URL="+url)
	// A proxy would not reach this machine's loopback, and would be sent the client's keys.
	if direct := cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"), "localhost"); direct != "*" {
		cmd.Env = append(cmd.Env, "no_proxy="+direct+",127.0.0.1", "NO_PROXY="+direct+",127.0.0.1")
	}
	var startError strings.Builder
	cmd.Stdout = &startError
	if cfg.ShowOutput {
		cmd.Stderr = os.Stderr
	}
	began := time.Now()
	err = runToTheEnd(cmd)
	if cmd.ProcessState == nil && ctx.Err() == nil {
		return err
	}
	if startError.Len() > 0 {
		return errors.New(startError.String())
	}
	r.finish(began, cfg.Watch, ctx.Err() != nil, cmd.ProcessState.ExitCode())
	return nil
}

// Supervise runs a command once, ends all that it started, and returns its exit status. It needs a process of its own,
// as every [child.Runner] does. Standard output gets only a failure to start.
func Supervise(argv []string, limit time.Duration) int {
	runner := child.Open(child.Config{
		Argv: argv, Deadline: limit, Grace: grace,
		Streams: stream.Config{
			Files:     stream.Files{Stdin: os.Stdin, Stdout: os.Stderr, Stderr: os.Stderr},
			StdinMode: stream.StdinInherit, StdoutMode: stream.StdoutLive,
			Warn: func(message string) { fmt.Fprintln(os.Stderr, message) }, HeldLong: func() {},
		},
		Stuck: func() { os.Exit(child.StatusTimeout) },
	})
	defer runner.Close()
	result := runner.Attempt()
	runner.Discard()
	if result.StartError != nil {
		fmt.Print(result.StartError)
	}
	return result.Status
}
