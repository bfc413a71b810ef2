//go:build linux

package cli

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"
)

// onTerminal returns what a command line shows on a terminal of some width.
func onTerminal(t *testing.T, columns int, line string) string {
	t.Helper()
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	if err := pty.Setsize(terminal, &pty.Winsize{Cols: uint16(columns), Rows: 24}); err != nil {
		t.Fatal(err)
	}
	root := newRootCommand(strings.Fields(line))
	root.SetOut(terminal)
	root.SetErr(t.Output())
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(root.Execute(), terminal.Close()) }()
	shown, _ := io.ReadAll(screen) // Linux reports the close as an error.
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	return string(shown)
}

func TestReportsFitTheTerminal(t *testing.T) {
	both := []int{40, 72}
	for line, widths := range map[string][]int{
		tinyOutage + " --runs 2 --detach":                    both,
		tinyLimit + " --runs 2":                              both,
		"sim contention --clients 3 --runs 2":                both,
		"sim ethernet --frames 2 --runs 2":                   both,
		"sim ethernet --trace":                               both,
		"plan --attempts 2 --cap 1m":                         {50},
		"tune --outlast 1ms --notice 1s --policy attempts=1": {50},
	} {
		for _, columns := range widths {
			var longest string
			for shown := range strings.FieldsFuncSeq(onTerminal(t, columns, line), func(r rune) bool { return r == '\r' || r == '\n' }) {
				isCode := strings.HasPrefix(shown, "  ") && strings.ContainsAny(shown, "={") && strings.HasPrefix(line, "tune")
				if utf8.RuneCountInString(shown) > utf8.RuneCountInString(longest) && !isCode {
					longest = shown
				}
			}
			if width := utf8.RuneCountInString(longest); width > columns || width < columns-10 {
				t.Errorf("%s: at %d columns the longest line has %d: %s", line, columns, width, longest)
			}
		}
	}
}
