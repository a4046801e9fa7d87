// Package overlay makes the -overlay file that gives the go command a build's
// translated files in place of their sources. Start at [Make]. The files and
// the results of each step are kept in ompgo's cache, so an unchanged build
// repeats none of the work.
package overlay

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"
	"github.com/omptarget-go/omptarget/internal/front/instrument"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// A build is a graph of packages, with the targets and the compiler for its
// kernels.
type build struct {
	*load.Graph
	targets  offload.Targets
	compiler *clang.Compiler // nil if kernels stay Go code
	request  offload.Request
}

// Make translates the graph and compiles its kernels, or takes the result from
// the cache, and prints the diagnostics. It may call gpus for the archs of this
// machine's GPUs. It returns the name of the overlay file, which includes the
// user's own overlay, or "" if no file changes.
func Make(graph *load.Graph, request offload.Request, tools instrument.Tools, gpus func() []clang.Arch, stderr io.Writer) (string, error) {
	files, err := translateFiles(graph, request, gpus, stderr)
	hasTools := tools != instrument.Tools{}
	if err != nil || len(files) == 0 && !hasTools {
		return "", err
	}
	s, overlay := graph.Store, gocmd.Overlay{}
	maps.Copy(overlay, graph.Go.Overlay)
	for source, name := range files {
		overlay[source] = s.Path(name)
	}
	if hasTools {
		if err := addTools(graph, overlay, tools); err != nil {
			return "", err
		}
	}
	if err := leaveModuleCache(graph, s, overlay); err != nil {
		return "", err
	}
	text, err := overlay.Encode()
	if err != nil {
		return "", err
	}
	return s.Put(".overlay", text)
}

// translateFiles returns the names in the cache of the files that take the place of sources.
func translateFiles(graph *load.Graph, request offload.Request, gpus func() []clang.Arch, stderr io.Writer) (map[string]store.Name, error) {
	if !graph.HasDirectives() {
		return nil, nil
	}
	s, b := graph.Store, &build{Graph: graph, request: request}
	var err error
	b.targets, b.compiler, err = offload.Choose(graph, request, gpus, func(note string) {
		// A note about the machine would repeat in every build, so print it only
		// once.
		memo := store.NameOf(".note", []byte(note))
		if _, told := s.Get(memo); !told {
			fmt.Fprintln(stderr, "ompgo: note:", note)
			_ = s.Set(memo, nil) // At worst the note is printed again.
		}
	})
	if err != nil {
		return nil, err
	}
	compilation := ""
	if b.compiler != nil {
		compilation = fmt.Sprint(b.targets, b.compiler.ID, graph.Go.IsSet("trimpath"), request.Debug.Verify)
	}
	key := graph.Key(".json", compilation)
	t, ok := cachedTranslation(s, key)
	if ok && t.NeedsAll {
		t, ok = cachedTranslation(s, b.keyOfAll())
	}
	if !ok || request.Keep != "" || request.Debug.Dump != nil {
		t, err = b.translateAfresh(key)
		if err != nil {
			t.Diagnostics.Print(stderr)
			return nil, err
		}
	}
	t.Diagnostics.Print(stderr)
	if t.Diagnostics.Failed() {
		return nil, load.ErrReported
	}
	for _, note := range t.notes {
		fmt.Fprintln(stderr, note)
	}
	return t.Files, nil
}

// A translation is what the cache keeps of a build.
type translation struct {
	Files       map[string]store.Name // the cached file that replaces each source
	Diagnostics load.Diagnostics
	// NeedsAll says that the translation depends on packages that its key leaves out, and lies under keyOfAll.
	NeedsAll bool `json:",omitempty"`

	notes []string // not cached, so they are printed only when the kernels are compiled
}

// keyOfAll returns the key of a translation without compiled kernels that depends on all the packages of the build.
func (b *build) keyOfAll() store.Name { return b.Key(".json", "none") }

// cachedTranslation returns the translation under key, if all its files are
// still in the cache and undamaged.
func cachedTranslation(s *store.Store, key store.Name) (translation, bool) {
	var t translation
	if record, ok := s.Get(key); !ok || json.Unmarshal(record, &t) != nil {
		return translation{}, false
	}
	for _, name := range t.Files {
		if text, ok := s.Get(name); !ok || store.NameOf(filepath.Ext(string(name)), text) != name {
			return translation{}, false
		}
	}
	return t, true
}

// translateWithImporters translates again with all the packages of the build, any of which may give a
// kernel a func value, or an interface value of a type of its own. If that fails, it returns the first translation.
func (b *build) translateWithImporters(first *load.Program, files map[string][]byte, diagnostics load.Diagnostics) (*load.Program, map[string][]byte, load.Diagnostics, error) {
	whole, err := b.CheckAll()
	if whole == nil || err != nil {
		return first, files, diagnostics, err
	}
	b.NoteImporters(whole)
	if wholeFiles, wholeDiagnostics := whole.Translate(translate.Overlay); !wholeDiagnostics.Failed() {
		return whole, wholeFiles, wholeDiagnostics, nil
	}
	return first, files, diagnostics, nil
}

// translateAfresh translates the packages that compile. The go command will report the
// others, and go on as far as it would without ompgo.
func (b *build) translateAfresh(key store.Name) (translation, error) {
	program, err := b.Check()
	if err != nil {
		return translation{}, err
	}
	if b.compiler != nil { // Only then does the key cover all packages.
		b.NoteImporters(program)
	}
	files, diagnostics := program.Translate(translate.Overlay)
	needsAll := b.compiler == nil && program.CallsInterfaces
	if program.CallsInterfaces && program.Broken == nil && len(program.Packages) < len(b.Packages) {
		program, files, diagnostics, err = b.translateWithImporters(program, files, diagnostics)
		if err != nil {
			return translation{}, err
		}
	}
	s, t := b.Store, translation{Files: map[string]store.Name{}, Diagnostics: diagnostics, notes: offload.HostNotes(program)}
	if len(files) > 0 {
		if err := b.RequireForOverlay(); err != nil {
			return t, err
		}
	}
	if len(files) > 0 && b.compiler == nil { // The kernel compiler type-checks a translation of its own.
		faults, err := b.CheckTranslation(files)
		t.Diagnostics = append(t.Diagnostics, faults...)
		if err != nil {
			return t, err
		}
	}
	if len(files) > 0 && b.compiler != nil {
		if err := b.compileKernels(program, files, &t); err != nil {
			return t, err
		}
	}
	for source, text := range files {
		t.Files[source] = store.NameOf(filepath.Ext(source), text)
		if err := s.Set(t.Files[source], text); err != nil {
			return t, err
		}
	}
	if program.Broken != nil {
		if t.Diagnostics.Failed() {
			return t, program.Broken // The go command will not run, so report its errors here.
		}
		return t, nil // The cause may lie outside what the key covers, so nothing is cached.
	}
	record, err := json.Marshal(t)
	if err != nil {
		return t, err
	}
	if needsAll {
		if err := s.Set(b.keyOfAll(), record); err != nil {
			return t, err
		}
		record, _ = json.Marshal(translation{NeedsAll: true}) // It has only a bool.
	}
	return t, s.Set(key, record)
}
