package overlay

import (
	"encoding/json"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/front/instrument"
)

// addTools updates the overlay with the files of a translated build as
// instrumented for -check or -profile. It uses the cache if it can.
func addTools(graph *load.Graph, overlay gocmd.Overlay, tools instrument.Tools) error {
	s, translated := graph.Store, graph.Translated(overlay)
	key, err := translated.InstrumentKey(tools)
	if err != nil {
		return err
	}
	t, ok := cachedTranslation(s, key)
	if !ok {
		t, err = instrumentAfresh(translated, key, tools)
		if err != nil {
			return err
		}
	}
	for source, name := range t.Files {
		overlay[source] = s.Path(name)
	}
	return nil
}

// instrumentAfresh instruments the graph, and caches the result under key
// unless a package does not compile.
func instrumentAfresh(graph *load.Graph, key store.Name, tools instrument.Tools) (translation, error) {
	t := translation{Files: map[string]store.Name{}}
	files, complete, err := graph.Instrument(tools)
	if err != nil {
		return t, err
	}
	for source, text := range files {
		t.Files[source] = store.NameOf(".go", text)
		if err := graph.Store.Set(t.Files[source], text); err != nil {
			return t, err
		}
	}
	record, err := json.Marshal(t)
	if err != nil || !complete {
		return t, err
	}
	return t, graph.Store.Set(key, record)
}
