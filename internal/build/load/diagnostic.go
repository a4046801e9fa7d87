package load

import (
	"cmp"
	"fmt"
	"go/token"
	"io"
	"slices"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// A Diagnostic is an error or a warning. It has a token.Position, so it can be
// cached without its file set.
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

// Diagnostics is a list of diagnostics, in any order.
type Diagnostics []Diagnostic

// Failed reports whether any diagnostic is an error.
func (ds Diagnostics) Failed() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return !d.Warning })
}

// Print writes each distinct diagnostic, in order of file and position.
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

// ErrReported makes a command fail after its errors have been printed.
var ErrReported error = &gocmd.Failure{Status: 1}
