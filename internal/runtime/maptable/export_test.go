package maptable

import "github.com/omptarget-go/omptarget/envcfg"

// This file gives the external tests, which drive tables through package target, a view of
// which path the constructs take.

// WatchNewTables calls f with each table that is created until stop is called.
func WatchNewTables(f func(*Table)) (stop func()) {
	testHookNewTable = f
	return func() { testHookNewTable = nil }
}

// FastPathCounts says how often each fast path has been taken.
type FastPathCounts struct{ Enters, Exits, Launches uint64 }

// AddFastPaths adds the table's counts to total.
func (t *Table) AddFastPaths(total *FastPathCounts) {
	g := guard{table: t}
	g.lock(allShards)
	defer g.unlock()
	for i := range t.shards {
		taken := &t.shards[i].fastPaths
		total.Enters += taken[fastEnter]
		total.Exits += taken[fastExit]
		total.Launches += taken[fastLaunch]
	}
}

// KeepFastPathsUnder leaves the fast paths on while only the given traces are. The fast paths
// write none of their lines.
func (t *Table) KeepFastPathsUnder(traces envcfg.InfoFlags) {
	t.generalTraces = envcfg.InfoAll &^ traces
}

// WrapStreams puts a pool of the test's between the one-clause path and its devices.
func (t *Table) WrapStreams(wrap func(StreamPool) StreamPool) { t.streams = wrap(t.streams) }

// LockAssociations keeps the table from recording associations until unlock is called.
func (t *Table) LockAssociations() (unlock func()) {
	t.associationMu.Lock()
	return t.associationMu.Unlock
}
