// Package report prints the results of the profile and the checker when a program ends, and writes
// them as JSON if OMPGO_REPORT_JSON asks for that.
package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/site"
)

// A Section is one tool's part of the report.
type Section interface {
	// Conclude writes the section's text. It returns the section's JSON value, and whether the tool
	// has found an error in the program.
	Conclude(text io.Writer) (value any, wrong bool)
}

var sections = map[string]Section{}

// Add lists a section under its name in the JSON. It is for init functions.
func Add(name string, s Section) { sections[name] = s }

// Finish prints the report, on its first call only. It reports whether a tool has found an error in
// the program.
var Finish = sync.OnceValue(func() (wrong bool) {
	var text bytes.Buffer
	values := map[string]any{}
	for _, name := range [...]string{"profile", "check"} { // Errors come last, where they are seen.
		if s := sections[name]; s != nil {
			value, bad := s.Conclude(&text)
			values[name] = value
			wrong = wrong || bad
		}
	}
	_, _ = os.Stderr.Write(text.Bytes()) // There is nowhere to complain.
	if name := envcfg.Load().ReportFile; name != "" {
		if err := writeJSON(observe.FileName(name), values); err != nil {
			fmt.Fprintf(os.Stderr, "omptarget warning: cannot write the report of OMPGO_REPORT_JSON: %v\n", err)
		}
	}
	return wrong
})

func writeJSON(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(name, append(text, '\n'), 0o666)
}

// A Line is a source line of the program. The zero Line is unknown.
type Line struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// LineOf returns the source line of a site.
func LineOf(s site.Site) Line {
	source := s.Source()
	return Line{source.File, source.Line}
}

func (l Line) String() string { return site.Source{File: l.File, Line: l.Line}.String() }

// Compare orders lines by file, and then by number.
func (l Line) Compare(other Line) int {
	return cmp.Or(cmp.Compare(l.File, other.File), cmp.Compare(l.Line, other.Line))
}

// Lines caches the lines of sites, because looking up a return address is slow. The zero Lines is
// empty.
type Lines struct{ known sync.Map }

// Of is like LineOf, but uses the cache.
func (ls *Lines) Of(s site.Site) Line {
	if s.IsStated() { // These are quick to look up, and their number is unbounded.
		return LineOf(s)
	}
	l, ok := ls.known.Load(s)
	if !ok {
		l, _ = ls.known.LoadOrStore(s, LineOf(s))
	}
	return l.(Line)
}

// Plural returns "1 error" or "2 errors".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
