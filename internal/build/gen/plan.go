package gen

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A plan is the changes that gen would make, and the messages that it would
// print.
type plan struct {
	dirs      []string // the directories that were asked for
	changes   []change
	mistakes  []string // errors, any of which prevents all changes
	elsewhere []string // messages about other packages that need gen too
	notes     []string
}

func makePlan(graph *load.Graph, program *load.Program, files map[string][]byte) (*plan, error) {
	dirs, err := askedDirs(graph)
	if err != nil {
		return nil, err
	}
	owners := map[string]*load.Package{}
	for _, pkg := range graph.Packages {
		for _, source := range pkg.Sources() {
			owners[source] = pkg
		}
	}
	p := &plan{dirs: dirs}
	for _, source := range slices.Sorted(maps.Keys(files)) {
		if owner := owners[source]; owner.Immutable || !slices.Contains(dirs, owner.Dir) {
			p.checkOther(owner, source, files[source])
			continue
		}
		text, err := program.ReadFile(source)
		if err == nil {
			err = p.write(source, text, files[source])
		}
		if err != nil {
			return nil, err
		}
	}
	for _, dir := range dirs {
		if err := p.sweep(dir, owners, files); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// askedDirs returns the directories of the packages that were asked for. It
// also lists them without ompgo's tag, because with the tag a wildcard skips a
// directory that has only generated files left.
func askedDirs(graph *load.Graph) ([]string, error) {
	listed, err := graph.Go.Untagged().List(0, graph.Go.Line.Patterns...)
	if err != nil {
		return nil, err
	}
	for _, p := range graph.Packages {
		listed = append(listed, p.Package)
	}
	var dirs []string
	for _, p := range listed {
		if _, immutable := gocmd.Within(graph.Go.Env.GOMODCACHE, p.Dir); p.Dir != "" && !p.DepOnly && !p.Standard && !immutable {
			dirs = append(dirs, p.Dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), nil
}

// write plans the output of a source.
func (p *plan) write(source string, text, translated []byte) error {
	name := outputOf(source)
	if x := buildConstraint(text); !needsTag(x) {
		p.mistakes = append(p.mistakes, fmt.Sprintf("%s: needs the line %q, or it would be built together with %s",
			gocmd.ShortPath(source), withTag(x), filepath.Base(name)))
	}
	switch old, err := os.ReadFile(name); {
	case errors.Is(err, fs.ErrNotExist):
		p.changes = append(p.changes, change{name, translated, "is missing"})
	case err != nil:
		return err
	case !isGenerated(old):
		p.mistakes = append(p.mistakes, fmt.Sprintf("%s: is in the way of the output for %s, and ompgo did not write it; rename one of them",
			gocmd.ShortPath(name), filepath.Base(source)))
	case !sameText(old, translated):
		p.changes = append(p.changes, change{name, translated, "is out of date"})
	}
	return nil
}

// sameText reports whether a file has the wanted text. It ignores carriage
// returns, which a checkout may have added.
func sameText(old, want []byte) bool {
	return bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), want)
}

// checkOther checks the output of a source in a directory that gen may not
// write in. In a published module the output need only exist, since it may come
// from another version of ompgo.
func (p *plan) checkOther(owner *load.Package, source string, translated []byte) {
	old, err := os.ReadFile(outputOf(source))
	if err == nil && (owner.Immutable || sameText(old, translated)) {
		return
	}
	line := fmt.Sprintf("package %s needs gen too: run 'ompgo gen %[1]s'", owner.Path())
	if owner.Immutable {
		line = fmt.Sprintf("package %s needs gen too, but is in the module cache: only ompgo builds it with its directives", owner.Path())
	}
	if !slices.Contains(p.elsewhere, line) {
		p.elsewhere = append(p.elsewhere, line)
	}
}

// sweep plans to remove the outputs in a directory whose source is gone or no
// longer needs one. If a source is excluded from this build, gen knows nothing
// about it, and its output stays.
func (p *plan) sweep(dir string, owners map[string]*load.Package, files map[string][]byte) error {
	texts, err := readGoFiles(dir)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(texts))
	kept := map[string]bool{}
	for _, source := range names {
		output, tagged := outputOf(source), needsTag(buildConstraint(texts[source]))
		inBuild := owners[source] != nil
		kept[output] = files[source] != nil || !inBuild
		switch short := gocmd.ShortPath(source); {
		case !tagged:
		case !inBuild && texts[output] == nil && directive.MayContain(texts[source]):
			p.notes = append(p.notes, short+": is not part of this build; run gen with its GOOS, GOARCH or tags too")
		case !kept[output] && isGenerated(texts[output]):
			p.notes = append(p.notes, short+": needs no generated file any more; drop its build tag "+gocmd.Tag)
		}
	}
	for _, name := range names {
		if !kept[name] && strings.Contains(filepath.Base(name), "_omp") && isGenerated(texts[name]) {
			p.changes = append(p.changes, change{name, nil, "is left over"})
		}
	}
	return nil
}

func readGoFiles(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	texts := map[string][]byte{}
	for _, entry := range entries {
		base := entry.Name()
		if entry.IsDir() || filepath.Ext(base) != ".go" || base[0] == '.' || base[0] == '_' {
			continue
		}
		name := filepath.Join(dir, base)
		texts[name], err = os.ReadFile(name)
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}
