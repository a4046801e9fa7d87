// Package overlay makes the -overlay file that gives the go command a build's
// translated files in place of their sources.
package overlay

import (
	"encoding/json"
	"io"
	"maps"

	"github.com/omptarget-go/omptarget/internal/front/gocmd"
	"github.com/omptarget-go/omptarget/internal/front/load"
	"github.com/omptarget-go/omptarget/internal/front/store"
	"github.com/omptarget-go/omptarget/internal/front/translate"
)

// Make translates the graph, or recalls its translation, and prints the diagnostics.
// It returns the name of the overlay file, which includes the user's own overlay, or
// "" if no file changes.
func Make(graph *load.Graph, stderr io.Writer) (string, error) {
	if !graph.HasDirectives() {
		return "", nil
	}
	s, key := graph.Store, graph.Key(".json")
	t, ok := recall(s, key)
	if !ok {
		var err error
		if t, err = translateAfresh(graph, s, key); err != nil {
			t.Diagnostics.Print(stderr)
			return "", err
		}
	}
	t.Diagnostics.Print(stderr)
	if t.Diagnostics.Failed() {
		return "", load.ErrReported
	}
	if len(t.Files) == 0 {
		return "", nil
	}
	overlay := gocmd.Overlay{}
	maps.Copy(overlay, graph.Go.Overlay)
	for source, name := range t.Files {
		overlay[source] = s.Path(name)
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

// A translation is what the cache keeps of a build.
type translation struct {
	Files       map[string]store.Name // by source
	Diagnostics load.Diagnostics
}

// recall returns a cached translation, if all its files are still there and whole.
func recall(s *store.Store, key store.Name) (translation, bool) {
	var t translation
	if record, ok := s.Get(key); !ok || json.Unmarshal(record, &t) != nil {
		return translation{}, false
	}
	for _, name := range t.Files {
		if text, ok := s.Get(name); !ok || store.NameOf(".go", text) != name {
			return translation{}, false
		}
	}
	return t, true
}

// translateAfresh translates the packages that compile. The go command will report the
// others, and go on as far as it would without ompgo.
func translateAfresh(graph *load.Graph, s *store.Store, key store.Name) (translation, error) {
	program, err := graph.Check()
	if err != nil {
		return translation{}, err
	}
	files, diagnostics := program.Translate(translate.Overlay)
	t := translation{map[string]store.Name{}, diagnostics}
	if len(files) > 0 {
		if err := graph.RequireRuntime(); err != nil {
			return t, err
		}
	}
	for source, text := range files {
		t.Files[source] = store.NameOf(".go", text)
		if err := s.Set(t.Files[source], text); err != nil {
			return t, err
		}
	}
	if program.Broken != nil {
		if diagnostics.Failed() {
			return t, program.Broken // The go command will not be run to say it.
		}
		return t, nil // The cause may lie outside what the key covers, so nothing is kept.
	}
	record, err := json.Marshal(t)
	if err != nil {
		return t, err
	}
	return t, s.Set(key, record)
}
