// Package gen implements "ompgo gen", which writes translated files beside
// their sources, for builds without ompgo.
//
// [Run] first makes a plan of all the changes, and applies it only if there is
// no error. plan.go plans the output of each source: x.go has the build tag
// ompgo, and its output x_omp.go has the opposite constraint. kernels.go plans
// each package's pack of compiled kernels and its registration, the Go file
// that embeds the pack.
//
// gen writes only in the directories of the packages that the command line
// names.
package gen

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// Run brings the generated files of the packages that were asked for up to date. It
// changes nothing if there is a mistake. With check, it changes nothing in any case,
// and fails if there is something to change.
func Run(graph *load.Graph, request offload.Request, check bool, stderr io.Writer) error {
	program, files, err := translateAll(graph, stderr, true)
	if err != nil {
		return err
	}
	p, err := makePlan(graph, program, files)
	if err != nil {
		return err
	}
	if err := p.planKernels(graph, program, request, check, stderr); err != nil {
		return err
	}
	for _, note := range offload.HostNotes(program) {
		if !check && !slices.Contains(p.notes, note) {
			p.notes = append(p.notes, note)
		}
	}
	complaints := p.mistakes
	if check {
		complaints = append(complaints, p.elsewhere...)
		for _, c := range p.changes {
			complaints = append(complaints, gocmd.ShortPath(c.name)+": "+c.reason+"; run 'ompgo gen'")
		}
	} else {
		p.notes = append(p.notes, p.elsewhere...)
	}
	for _, line := range append(p.notes, complaints...) {
		fmt.Fprintln(stderr, line)
	}
	if len(complaints) > 0 {
		return load.ErrReported
	}
	for _, c := range p.changes {
		if err := c.apply(); err != nil {
			return err
		}
	}
	return nil
}

// translateAll returns the translation of a graph, all of which must compile.
// It prints the diagnostics if there is an error among them, or if warn is set.
func translateAll(graph *load.Graph, stderr io.Writer, warn bool) (*load.Program, map[string][]byte, error) {
	if err := graph.Err(); err != nil {
		return nil, nil, err
	}
	program, err := graph.Check()
	if err != nil {
		return nil, nil, err
	}
	program.EarlierOutput = func(source string) []byte {
		text, _ := os.ReadFile(outputOf(source)) // makePlan reports a file that cannot be read.
		return text
	}
	files, diagnostics := program.Translate(translate.Standalone)
	if warn || diagnostics.Failed() {
		diagnostics.Print(stderr)
	}
	switch {
	case program.Broken != nil:
		err = program.Broken
	case diagnostics.Failed():
		err = load.ErrReported
	case len(files) > 0:
		err = checkOutput(graph, files, stderr)
	}
	return program, files, err
}

// checkOutput makes sure that the go command will be able to build the files.
func checkOutput(graph *load.Graph, files map[string][]byte, stderr io.Writer) error {
	if err := graph.RequireRuntime(); err != nil {
		return err
	}
	faults, err := graph.CheckTranslation(files)
	if faults.Failed() {
		faults.Print(stderr)
		return load.ErrReported
	}
	return err
}

// A change writes a file, or removes it if there is no text.
type change struct {
	name   string
	text   []byte
	reason string // why the file must change, for gen -check
}

func (c change) apply() error {
	if c.text == nil {
		return os.Remove(c.name)
	}
	return store.WriteFile(c.name, c.text)
}
