package load

import (
	"cmp"
	"fmt"
	"go/token"
	"io"
	"slices"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// A Diagnostic is a mistake or a warning, at a position that outlasts its file set.
type Diagnostic struct {
	Position token.Position
	Message  string
	Warning  bool
}

func (d Diagnostic) String() string {
	text := d.Message
	if d.Warning {
		text = "warning: " + text
	}
	if !d.Position.IsValid() {
		return text
	}
	d.Position.Filename = gocmd.ShortPath(d.Position.Filename)
	return fmt.Sprintf("%s: %s", d.Position, text)
}

// Diagnostics are those of a program, in any order.
type Diagnostics []Diagnostic

// Failed reports whether any is more than a warning.
func (ds Diagnostics) Failed() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return !d.Warning })
}

// Print writes each once, in order of file and position.
func (ds Diagnostics) Print(w io.Writer) {
	sorted := slices.SortedStableFunc(slices.Values(ds), func(a, b Diagnostic) int {
		p, q := a.Position, b.Position
		return cmp.Or(cmp.Compare(p.Filename, q.Filename), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
	})
	printed := map[Diagnostic]bool{}
	for _, d := range sorted {
		if !printed[d] {
			printed[d] = true
			fmt.Fprintln(w, d)
		}
	}
}

// ErrReported ends a command whose reasons have been printed.
var ErrReported error = &gocmd.Failure{Status: 1}
