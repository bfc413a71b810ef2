package checks

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/backoff/backoff"
)

// unindented lets a snippet match its source at any depth.
func unindented(code string) string {
	var flat strings.Builder
	for line := range strings.Lines(code) {
		flat.WriteString("\n" + strings.Join(strings.Fields(line), " "))
	}
	return flat.String() + "\n"
}

func TestGoSnippetsComeFromExamples(t *testing.T) {
	var examples strings.Builder
	for name, text := range files(t, "_test.go") {
		if strings.HasPrefix(path.Base(name), "example") {
			examples.WriteString(unindented(text))
		}
	}
	snippet, found := regexp.MustCompile("(?s)```go\n(.*?)```"), 0
	for name, page := range files(t, ".md") {
		for _, match := range snippet.FindAllStringSubmatch(page, -1) {
			found++
			if !strings.Contains(examples.String(), unindented(match[1])) {
				t.Errorf("%s has Go code that is in no example*_test.go, so nothing compiles it:\n%s", name, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no snippets")
	}
}

func TestPolicyTextInTheManualParses(t *testing.T) {
	var keys []string
	for name := range backoff.Keys() {
		keys = append(keys, name)
	}
	// Two pairs or more in backquotes or quotes. Single pairs are also used to show what is refused.
	pair := `(?:` + strings.Join(keys, "|") + `)=[\w.,%^]+`
	text, found := regexp.MustCompile("[`'\"]("+pair+"(?: "+pair+")+)[`'\"]"), 0
	for name, page := range files(t, ".md") {
		for _, match := range text.FindAllStringSubmatch(page, -1) {
			found++
			if _, err := backoff.Parse(match[1]); err != nil {
				t.Errorf("%s: %s: %v", name, match[1], err)
			}
		}
	}
	if found == 0 {
		t.Error("found no policy text")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`[^\w -]`)
	hasHeading := func(page, anchor string) bool {
		for line := range strings.Lines(page) {
			title := strings.TrimSpace(punctuation.ReplaceAllString(strings.ToLower(line), ""))
			if strings.HasPrefix(line, "#") && strings.ReplaceAll(title, " ", "-") == anchor {
				return true
			}
		}
		return false
	}
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target, anchor := name, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			if _, err := os.Stat(path.Join(root, target)); err != nil || anchor != "" && !hasHeading(pages[target], anchor) {
				t.Errorf("%s links to %s, which is not there", name, match[0][1:])
			}
		}
		if path.Dir(name) == "docs" && !strings.Contains(pages["README.md"], "]("+name+")") {
			t.Errorf("the README does not link to %s", name)
		}
	}
}

// urllib3 retries at once, and then waits for backoff_factor × 2ⁿ⁻¹ seconds after the nth failure.
func TestUrllib3ExampleHasItsWaits(t *testing.T) {
	example := regexp.MustCompile("`Retry\\(total=4, backoff_factor=0.5\\)` is\\s`(.*?)`").
		FindStringSubmatch(files(t, ".md")["docs/simulator.md"])
	if example == nil {
		t.Fatal("found no example")
	}
	policy, err := backoff.Parse(example[1])
	if err != nil || policy.Attempts != 5 {
		t.Fatalf("got %v and %v, want 5 attempts", policy, err)
	}
	for i, want := range []float64{0, 1, 2, 4} {
		if got := policy.Delay(i + 1); got.Seconds() != want {
			t.Errorf("wait %d is %v, want %vs", i+1, got, want)
		}
	}
}
