//go:build linux

package main

import (
	"io"
	"os"
	"strconv"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	ctrlC  = "\x03"
	ctrlZ  = "\x1a"
	prompt = "prompt> "
)

// A session is a program on a terminal of its own.
type session struct {
	*process
	keyboard *os.File
}

func onTerminal(p *process) session {
	p.t.Helper()
	p.Stdout, p.Stderr = nil, nil
	p.Env = append(p.Env, "TERM=xterm", "PS1="+prompt, "HISTFILE=")
	keyboard, err := pty.Start(p.Cmd)
	must(p.t, err)
	p.t.Cleanup(func() { keyboard.Close() })
	go io.Copy(&p.output, keyboard) //nolint:errcheck // it ends with EIO when the program does
	return session{p, keyboard}
}

// interactiveShell starts a shell with job control, and gives it files.
func interactiveShell(t *testing.T, files map[string]string) session {
	p := newProcess(t, "bash", "--norc", "--noprofile", "--noediting", "-i")
	for name, content := range files {
		p.write(name, content)
	}
	s := onTerminal(p)
	t.Cleanup(func() { _ = s.Wait() }) // The end of the test has killed it.
	s.await(prompt)
	return s
}

func (s session) press(keys string) {
	s.t.Helper()
	_, err := s.keyboard.WriteString(keys)
	must(s.t, err)
}

// wantStatus waits for the shell's prompt, and checks the last command's status.
func (s session) wantStatus(want string) {
	s.t.Helper()
	s.await(prompt)
	s.press("echo $? >status\n")
	s.await(prompt)
	if got := s.read("status"); got != want {
		s.t.Fatalf("status %s, want %s, after:\n%s", got, want, s.output.String())
	}
}

func (s session) echoes() bool {
	modes, err := unix.IoctlGetTermios(int(s.keyboard.Fd()), unix.TCGETS)
	must(s.t, err)
	return modes.Lflag&unix.ECHO != 0
}

const askPassword = `stty -echo </dev/tty; printf 'Password: ' >/dev/tty; read word </dev/tty
	stty echo </dev/tty; test "$word" = sesame`

func TestPasswordPrompt(t *testing.T) {
	t.Parallel()
	s := interactiveShell(t, map[string]string{"ask": askPassword})
	s.press("backoff run -t 1h --idle-timeout 1h sh ask\n")
	for _, word := range []string{"barley", "sesame"} {
		s.await("Password: ")
		s.press(word + "\n")
	}
	s.wantStatus("0")
	s.wantCount("retrying", 1)
	s.wantCount("sesame", 0)
}

func TestCommandGetsTheTerminal(t *testing.T) {
	t.Parallel()
	onTerminal(backoffRun(t, "-n", "1", "-t", "1h", "sh", "-c",
		"test -t 0 && test -t 1 && test -t 2")).wantEnd("exit status 0")
}

func TestTimeoutRestoresEcho(t *testing.T) {
	t.Parallel()
	// The first attempt that gets as far as its prompt is followed by a hook that never ends.
	s := onTerminal(backoffRun(t, "-n", "forever", "--steps", "1ms", "-t", "300ms",
		"--on-retry", "test ! -e asked || { echo hooked; sleep 1000; }",
		"sh", "-c", "stty -echo; touch asked; read word"))
	s.await("hooked")
	if !s.echoes() {
		t.Error("echo is still off")
	}
	s.press(ctrlC)
	s.wantEnd("signal: interrupt")
}

func TestModesThatTheCommandSetsStay(t *testing.T) {
	t.Parallel()
	s := onTerminal(backoffRun(t, "-t", "1h", "stty", "-echo"))
	s.wantEnd("exit status 0")
	if s.echoes() {
		t.Error("echo is back on")
	}
}

func TestCtrlCStopsTheCallingScript(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ command, cue string }{
		{`backoff run --steps 1h -t 1h sh -c 'echo ready; exec sleep 1000'`, "ready"},
		{`backoff run --steps 1h -t 1h sh -c "trap 'exit 130' INT; ` + idle + `"`, "ready"},
		{`backoff run --steps 1h false`, "retrying in"},
	} {
		s := interactiveShell(t, map[string]string{"script": test.command + "\necho carried on"})
		s.press("bash script\n")
		s.await(test.cue)
		s.press(ctrlC)
		s.wantStatus("130")
		s.wantCount("carried on", 0)
	}
}

func TestCtrlCArrivesOnce(t *testing.T) {
	t.Parallel()
	s := onTerminal(backoffRun(t, "sh", "-c", "trap 'echo interrupted' INT; trap 'echo done; exit 3' TERM; "+idle))
	s.await("ready")
	// With backoff stopped until the first has been handled, a second could not merge with it.
	s.signal(unix.SIGSTOP)
	s.eventually("backoff to stop", func() bool { return processState(strconv.Itoa(s.Process.Pid)) == "T" })
	s.press(ctrlC)
	s.await("interrupted")
	s.signal(unix.SIGTERM)
	s.signal(unix.SIGCONT)
	s.await("done")
	s.wantEnd("exit status 3")
	s.wantCount("interrupted", 1)
}

func TestCtrlCReachesACommandThatLeftTheJob(t *testing.T) {
	t.Parallel()
	s := onTerminal(backoffRun(t, "timeout", "1h", "sh", "-c", "echo ready; exec sleep 1000"))
	s.await("ready")
	s.press(ctrlC)
	s.wantEnd("signal: interrupt")
}

func TestCtrlZAndFg(t *testing.T) {
	t.Parallel()
	s := interactiveShell(t, map[string]string{"ask": `echo $$ >pid; echo ready; read word; test "$word" = sesame`})
	s.press("backoff run -t 1h sh ask\n")
	s.await("ready")
	s.press(ctrlZ)
	s.await("Stopped")
	s.await(prompt)
	s.eventually("the command to stop", func() bool { return processState(s.read("pid")) == "T" })
	s.press("fg\n")
	s.eventually("the command to go on", func() bool { return processState(s.read("pid")) != "T" })
	s.press("sesame\n")
	s.wantStatus("0")
	s.wantCount("retrying", 0)
}

func TestALongSimShowsProgressAndStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	s := onTerminal(newProcess(t, "backoff", "sim", "outage", "--gate", "none", "--runs", "10000"))
	s.await("% done")
	s.press(ctrlC)
	s.await("\r\x1b[J\rbackoff: interrupted\r\n") // The progress is erased first.
	s.wantEnd("exit status 130")
	s.wantCount("amplification", 0)
}

func TestASimInTheBackgroundShowsNoProgress(t *testing.T) {
	t.Parallel()
	s := interactiveShell(t, nil)
	s.press("timeout -s INT 2 backoff sim outage --gate none --runs 10000 & wait\n")
	s.await("backoff: interrupted")
	s.wantCount("% done", 0)
}
