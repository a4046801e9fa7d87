package overlay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/build/offload"
)

// compileKernels compiles the kernels of a translated program, and adds to its files what
// embeds them.
func (b *build) compileKernels(program *load.Program, files map[string][]byte, t *translation) error {
	homes, err := b.Kernels(program, offload.Options(b.targets.Archs, offload.FileNames(b.Graph)))
	if err != nil {
		return err
	}
	var units []*offload.Unit
	for _, home := range homes {
		units = append(units, offload.NewUnit(home, b.targets))
	}
	mistakes, notes := offload.Refusals(units)
	t.Diagnostics, t.notes = append(t.Diagnostics, mistakes...), notes
	if mistakes != nil {
		return nil
	}
	if err := offload.Compile(b.compiler, units, b.keep); err != nil {
		return err
	}
	var loaders []string
	for _, u := range units {
		add := b.addFiles
		if u.Packages(b.Graph)[0].FromFiles() {
			add = b.inject
		}
		if err := add(u, files); err != nil {
			return err
		}
		loaders = append(loaders, u.Loaders()...)
	}
	if loaders == nil {
		return nil
	}
	return b.RequireForOverlay(loaders...)
}

// addFiles gives a unit's package two more files.
func (b *build) addFiles(u *offload.Unit, files map[string][]byte) error {
	entries, err := os.ReadDir(u.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The user's overlay may be all there is.
		return err
	}
	var others []string
	for _, entry := range entries {
		others = append(others, entry.Name())
	}
	for name := range b.Go.Overlay {
		if filepath.Dir(name) == u.Dir {
			others = append(others, filepath.Base(name))
		}
	}
	source, pack := u.FileNames(others)
	if len(u.Pack.Kernels) > 0 && u.CanEmbed(b.Graph) {
		files[filepath.Join(u.Dir, pack)] = u.Pack.Encode()
	} else {
		pack = ""
	}
	files[filepath.Join(u.Dir, source)], err = u.File(b.Graph, pack)
	return err
}

// inject puts a unit in the first of the files that a command line has named. A further
// file would have to be named before them, and would give the executable its name.
func (b *build) inject(u *offload.Unit, files map[string][]byte) (err error) {
	var sources []string
	for _, p := range u.Packages(b.Graph) {
		sources = append(sources, p.Sources()...)
	}
	first := sources[slices.IndexFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") == u.Test })]
	text := files[first]
	if text == nil {
		text, err = b.ReadFile(first)
		if err != nil {
			return err
		}
	}
	files[first], err = u.Inject(b.Graph, text)
	return err
}
