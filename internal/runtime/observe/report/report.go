// Package report prints what the tools have to say when a program ends.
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
	// Conclude writes its text, and returns its JSON value and whether the program is wrong.
	Conclude(text io.Writer) (value any, wrong bool)
}

var sections = map[string]Section{}

// Add lists a section under its name in the JSON. It is for init functions.
func Add(name string, s Section) { sections[name] = s }

// Finish prints the report once, and says whether the program is wrong.
var Finish = sync.OnceValue(func() (wrong bool) {
	var text bytes.Buffer
	values := map[string]any{}
	for _, name := range [...]string{"profile", "check"} { // Errors come last, where they are seen.
		if s := sections[name]; s != nil {
			value, bad := s.Conclude(&text)
			values[name], wrong = value, wrong || bad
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

// A Line is a place in the program. The zero Line is unknown.
type Line struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// LineOf looks a site up.
func LineOf(s site.Site) Line {
	source := s.Source()
	return Line{source.File, source.Line}
}

func (l Line) String() string { return site.Source{File: l.File, Line: l.Line}.String() }

// Compare orders lines by file, and then by number.
func (l Line) Compare(other Line) int {
	return cmp.Or(cmp.Compare(l.File, other.File), cmp.Compare(l.Line, other.Line))
}

// Lines remembers the lines of sites, as a call's is slow to look up. The zero Lines is empty.
type Lines struct{ known sync.Map }

// Of is LineOf.
func (ls *Lines) Of(s site.Site) Line {
	if s.IsStated() { // There may be no end of these.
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
