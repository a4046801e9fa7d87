package envcfg_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the table in docs/settings.md")

const (
	manualPath = "../docs/settings.md"
	tableBegin = "<!-- Generated from envcfg/table.go by: go test ./envcfg -update -->\n"
	tableEnd   = "<!-- End of the generated table. -->\n"
)

func markdownTable() string {
	var b strings.Builder
	b.WriteString("\n| Variable | Meaning | Values | Default |\n|---|---|---|---|\n")
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, s := range unsetSettings() {
		fmt.Fprintf(&b, "| `%s` | %s | %s | `%s` |\n", s.Name, cell(s.Summary), cell(s.Allowed), cell(s.Default))
	}
	return b.String() + "\n"
}

func TestManualMatchesTable(t *testing.T) {
	data, err := os.ReadFile(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "\r\n", "\n") // Git may convert line ends on Windows
	before, rest, _ := strings.Cut(page, tableBegin)
	got, after, ok := strings.Cut(rest, tableEnd)
	if !ok {
		t.Fatalf("%s lacks the lines %q and %q", manualPath, tableBegin, tableEnd)
	}
	want := markdownTable()
	if *update {
		if err := os.WriteFile(manualPath, []byte(before+tableBegin+want+tableEnd+after), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is stale; run go test ./envcfg -update (-want +got):\n%s", manualPath, diff)
	}
}
