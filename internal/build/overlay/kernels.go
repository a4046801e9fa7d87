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

// compileKernels compiles the kernels of a translated program, and adds the
// files that embed them to files.
func (b *build) compileKernels(program *load.Program, files map[string][]byte, t *translation) error {
	options := offload.Options(b.targets.Archs, offload.FileNames(b.Graph), b.request.Debug)
	options.PreferGo = !b.targets.Asked
	packages, err := b.Kernels(program, options)
	if err != nil {
		return err
	}
	var sets []*offload.KernelSet
	for _, pkg := range packages {
		sets = append(sets, offload.NewKernelSet(pkg, b.targets))
	}
	mistakes, notes := offload.Refusals(sets)
	t.Diagnostics = append(t.Diagnostics, mistakes...)
	t.notes = notes // They include those on the kernels that need the host's memory.
	if mistakes != nil {
		return nil
	}
	if err := offload.Compile(b.compiler, sets, b.request); err != nil {
		return err
	}
	var loaders []string
	for _, set := range sets {
		add := b.addFiles
		if set.Packages(b.Graph)[0].FromFiles() {
			add = b.inject
		}
		if err := add(set, files); err != nil {
			return err
		}
		loaders = append(loaders, set.Loaders()...)
	}
	if loaders == nil {
		return nil
	}
	return b.RequireForOverlay(loaders...)
}

// addFiles adds the pack of a set, and the Go file that embeds it, to the set's
// package.
func (b *build) addFiles(set *offload.KernelSet, files map[string][]byte) error {
	entries, err := os.ReadDir(set.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // The directory may exist only in the user's overlay.
		return err
	}
	var others []string
	for _, entry := range entries {
		others = append(others, entry.Name())
	}
	for name := range b.Go.Overlay {
		if filepath.Dir(name) == set.Dir {
			others = append(others, filepath.Base(name))
		}
	}
	source, pack := set.FileNames(others)
	if len(set.Pack.Kernels) > 0 && set.CanEmbed(b.Graph) {
		files[filepath.Join(set.Dir, pack)] = set.Pack.Encode()
	} else {
		pack = ""
	}
	files[filepath.Join(set.Dir, source)], err = set.File(b.Graph, pack)
	return err
}

// inject registers a set's kernels in the first source file, for a package that
// the command line names by its files. A separate file would have to be named
// first, and the go command would then name the executable after it.
func (b *build) inject(set *offload.KernelSet, files map[string][]byte) (err error) {
	var sources []string
	for _, p := range set.Packages(b.Graph) {
		sources = append(sources, p.Sources()...)
	}
	first := sources[slices.IndexFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") == set.Test })]
	text := files[first]
	if text == nil {
		text, err = b.ReadFile(first)
		if err != nil {
			return err
		}
	}
	files[first], err = set.Inject(b.Graph, text)
	return err
}
