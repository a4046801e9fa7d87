package maptable_test

import (
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
)

// A path says whether a test lets constructs take the fast paths. The rule scripts and the
// model tests run on both, and expect the same of each.
type path string

const (
	fastPaths   path = "fast"
	generalPath path = "general"
)

var bothPaths = []path{fastPaths, generalPath}

// silentTrace is a bit of LIBOMPTARGET_INFO that has no meaning. Like any trace it turns the
// fast paths off, but it prints nothing.
const silentTrace envcfg.InfoFlags = 1 << 30

// A tableWatcher collects the tables that a test's runtimes create.
type tableWatcher struct{ tables []*maptable.Table }

// watch collects tables, and gives each to prepare, until stop is called.
func (w *tableWatcher) watch(prepare func(*maptable.Table)) (stop func()) {
	return maptable.WatchNewTables(func(table *maptable.Table) {
		w.tables = append(w.tables, table)
		prepare(table)
	})
}

// drain adds to total how often the collected tables have taken each fast path, and forgets them.
func (w *tableWatcher) drain(total *maptable.FastPathCounts) {
	for _, table := range w.tables {
		table.AddFastPaths(total)
	}
	w.tables = nil
}

// check fails the test unless constructs have taken every fast path, or none, as p says.
func (p path) check(t *testing.T, taken maptable.FastPathCounts) {
	t.Helper()
	t.Logf("%s: fast paths taken: %+v", p, taken)
	switch {
	case p == generalPath && taken != maptable.FastPathCounts{}:
		t.Errorf("the run on the general path has taken fast paths: %+v", taken)
	case p == fastPaths && min(taken.Enters, taken.Exits, taken.Launches) == 0:
		t.Errorf("the run on the fast paths has never taken one of them: %+v", taken)
	}
}
