package checks

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var add = flag.Bool("add", false, "add what is new to api.txt")

// TestAPI holds the product to api.txt, the list of what programs and scripts may rely on.
func TestAPI(t *testing.T) {
	const listing = root + "/api.txt"
	text, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	current := append(goAPI(t), commandAPI(t)...)

	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("removed or changed, which breaks users: %s", line)
		}
	}
	if *add {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, current...))))
		if err := os.WriteFile(listing, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(promised, line) {
			t.Errorf(`new; if it is worth keeping for good, run "make api": %s`, line)
		}
	}
}

// goAPI has a line for each exported name, field and method.
func goAPI(t *testing.T) (lines []string) {
	for _, pkg := range productPackages(t) {
		if pkg.Name == "main" || strings.Contains(pkg.PkgPath, "/internal/") {
			continue
		}
		for _, name := range pkg.Types.Scope().Names() {
			if object := pkg.Types.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, pkg.Name+": "+line)
				}
			}
		}
	}
	return lines
}

func describe(object types.Object) []string {
	qualify := func(p *types.Package) string {
		if p == object.Pkg() {
			return ""
		}
		return p.Name()
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{types.ObjectString(object, qualify) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return describeType(object, qualify)
	}
	return []string{types.ObjectString(object, qualify)}
}

// describeType lists a struct field by field, since it may gain some, and any other type whole:
// a method added to an interface breaks those who implement it.
func describeType(object *types.TypeName, qualify types.Qualifier) (lines []string) {
	name := types.TypeString(object.Type(), qualify)
	if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
		lines = append(lines, "type "+name+" struct")
		if types.Comparable(fields) {
			lines = append(lines, "type "+name+" is comparable")
		}
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), types.TypeString(field.Type(), qualify)))
			}
		}
	} else {
		lines = append(lines, types.ObjectString(object, qualify))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, types.ObjectString(method.Obj(), qualify))
		}
	}
	return lines
}

// commandAPI has a line for each flag that the real command's help shows and each key of its JSON.
func commandAPI(t *testing.T) (lines []string) {
	dir := t.TempDir()
	output := func(name string, args ...string) []byte {
		command := exec.CommandContext(t.Context(), name, args...)
		command.Dir, command.Stderr = root, t.Output()
		out, err := command.Output()
		if err != nil {
			t.Fatalf("%v: %v", command, err)
		}
		return out
	}
	output("go", "build", "-o", dir, "./cmd/backoff")
	backoff := func(args ...string) []byte { return output(filepath.Join(dir, "backoff"), args...) }

	flagLine := regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	for _, command := range []string{"", "run", "plan", "sim ethernet", "sim contention", "sim outage", "tune"} {
		prefix := strings.TrimSpace("command: backoff " + command)
		for _, match := range flagLine.FindAllStringSubmatch(string(backoff(strings.Fields(command+" --help")...)), -1) {
			for _, name := range match[1:] {
				if name != "" {
					lines = append(lines, prefix+" "+name)
				}
			}
		}
	}

	addKeys := func(command string, data []byte) {
		var document any
		if err := json.Unmarshal(data, &document); err != nil {
			t.Fatalf("%s: %v", command, err)
		}
		lines = append(lines, jsonKeys("json: backoff "+command+" ", document)...)
	}
	for _, model := range []string{"ethernet", "contention", "outage"} {
		addKeys("sim "+model, backoff("sim", model, "--json", "--runs", "2", "--seed", "1"))
	}
	addKeys("sim ethernet --trace", backoff("sim", "ethernet", "--trace", "--json", "--seed", "1"))
	reportFile := filepath.Join(dir, "report.json")
	backoff("run", "--quiet", "--base", "1ms", "--report", reportFile, "sh", "-c", `test $BACKOFF_ATTEMPT = 2 || kill $$`)
	report, err := os.ReadFile(reportFile)
	if err != nil {
		t.Fatal(err)
	}
	addKeys("run --report", report)
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

func jsonKeys(path string, value any) (keys []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			keys = append(append(keys, path+"."+key), jsonKeys(path+"."+key, inner)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, jsonKeys(path+"[]", item)...)
		}
	}
	return keys
}
