package maptable

import "github.com/omptarget-go/omptarget/internal/base/invariants"

// An entryState is a stage in the life of an entry. The entry's primary shard guards it.
//
//	            created                published
//	entryFree ----------> entryFilling ---------> entryMapped <----------.
//	    ^                      |                    |   ^  |             |
//	    |     failed to begin, |         last count |   |  | copy back   | last transfer
//	    |     or its exclusive |           released |   |  | without     | ended
//	    |         kernel ended |                    |   |  | an owner    |
//	    |                      v                    |   |  v             |
//	    '--------------- entryRemoving <------------'   | entryCopyingBack
//	          recycled        ^   |                     |        |
//	                          |   '---------------------'        |
//	                          |   an Exit's copy back failed     |
//	                          '----------------------------------'
//	                                 last count released
//
// An entry that is being filled or removed is owned, by a Construct or by the one-clause fast path.
// It is absent to everyone but its owner.
type entryState uint8

const (
	// entryFree is the state of an entry that is blank, and in no shard's list.
	entryFree entryState = iota
	// entryMapped is the state of an entry that any construct may find and use.
	entryMapped
	// entryCopyingBack is entryMapped while a construct copies the entry back after its last
	// mapping. An edge or another construct's work still keeps the entry.
	entryCopyingBack
	// entryFilling is the state of a new entry whose owner is allocating and uploading it,
	// or is running an exclusive kernel on it.
	entryFilling
	// entryRemoving is the state of an entry whose owner is copying it back and freeing it.
	entryRemoving
)

// entryTransitions lists the states that may follow each state.
var entryTransitions = [...][]entryState{
	entryFree:        {entryFilling},
	entryFilling:     {entryMapped, entryRemoving},
	entryMapped:      {entryCopyingBack, entryRemoving},
	entryCopyingBack: {entryMapped, entryRemoving},
	entryRemoving:    {entryFree, entryMapped},
}

func (s entryState) String() string {
	return [...]string{"free", "mapped", "copying back", "filling", "removing"}[s]
}

func (e *entry) setState(next entryState) {
	if invariants.Enabled {
		e.checkTransition(next)
	}
	e.state = next
}

// isOwned reports whether e is being filled or removed.
func (e *entry) isOwned() bool { return e.state >= entryFilling }

// mayBeCopyingBack reports whether a copy back without an owner may be in flight. Such a copy
// goes on if another construct marks the entry for removal meanwhile.
func (e *entry) mayBeCopyingBack() bool {
	return e.state == entryCopyingBack || e.state == entryRemoving && e.count(transferRef) != 0
}

// A constructState is a stage in the execution of a Construct.
//
//	                Enter, Begin               may still fail
//	.-> collecting -------------> acquiring -----------------> tentative
//	|    |   |                        | all present              |   |
//	|    |   |                        v              published   |   |
//	|    |   | Exit,               active <----------------------'   |
//	|    |   | EndRegion              | End, KeepMapped              | failed
//	|    |   v                        v                              |
//	|    |  releasing, or deciding if a copy back may be owed <------'
//	|    |                 |                          ^
//	|    | Update,         | all counts               | entries that it had kept
//	|    | Associate, ...  v released                 | are removed after all
//	|    '-----------> finishing ---------------------'
//	|          Clear       |
//	'----------------------'
//
// An Enter that has nothing to release goes from active straight to finishing.
type constructState uint8

const (
	// constructCollecting is the state in which clauses are added. The table is untouched.
	constructCollecting constructState = iota
	// constructAcquiring is the state in which the construct raises the counts of present entries.
	// It leaves their shards locked, so nobody sees those counts before the construct knows whether
	// it can fail.
	constructAcquiring
	// constructTentative is the state of a construct that may still fail to begin. Its counts on
	// existing entries are marked as pending, and it owns the entries that it has created.
	constructTentative
	// constructActive is the state in which the clauses are mapped, and a kernel may run.
	constructActive
	// constructReleasing is the state in which the construct lowers counts, and owes no copy back
	// that depends on the counts.
	constructReleasing
	// constructDeciding is constructReleasing for a construct that may owe copies back, and has yet
	// to plan them. If an entry loses its last mapping while another construct is at work on it,
	// this construct calls keep on the entry. Otherwise the other construct could remove the entry
	// without a copy back.
	constructDeciding
	// constructFinishing is the state in which the construct makes its copies and removes entries.
	constructFinishing
)

// constructTransitions lists the states that may follow each state. A construct that is
// cleared without having been applied stays in constructCollecting.
var constructTransitions = [...][]constructState{
	constructCollecting: {constructCollecting, constructAcquiring, constructReleasing, constructDeciding, constructFinishing},
	constructAcquiring:  {constructTentative, constructActive},
	constructTentative:  {constructActive, constructDeciding},
	constructActive:     {constructReleasing, constructDeciding, constructFinishing},
	constructReleasing:  {constructFinishing},
	constructDeciding:   {constructFinishing},
	constructFinishing:  {constructDeciding, constructCollecting},
}

func (s constructState) String() string {
	return [...]string{"collecting", "acquiring", "tentative", "active", "releasing", "deciding", "finishing"}[s]
}

func (c *Construct) setState(next constructState) {
	if invariants.Enabled {
		c.checkTransition(next)
	}
	c.state = next
}

// A constructMode says which rules a Construct follows as it goes through its states.
//
//	               Exit
//	modeData <==============> modeUndoable     (back once it can no longer be undone)
//	  |   |
//	  |   |  BeginExclusive                    nothing to gain
//	  |   '-----------------> modeExclusive -------------------.
//	  |      Begin                                             v
//	  '--------------------------------------------------> modeKernel
//
// A construct that fails to begin goes from modeData, modeExclusive or modeKernel to
// modeRollback. Clear returns to modeData from any mode.
type constructMode uint8

const (
	// modeData is the mode of a data construct.
	modeData constructMode = iota
	// modeUndoable is the mode of an Exit, which restores the counts if a copy back fails.
	modeUndoable
	// modeRollback is the mode of a construct that has failed to begin, and is being undone.
	modeRollback
	// modeKernel is the mode of a kernel, which raises the kernel count of each entry that it maps.
	modeKernel
	// modeExclusive is modeKernel for a kernel that never publishes its new entries. See exclusive.go.
	modeExclusive
)

// modeTransitions lists the modes that may follow each mode before Clear.
var modeTransitions = [...][]constructMode{
	modeData:      {modeUndoable, modeRollback, modeKernel, modeExclusive},
	modeUndoable:  {modeData},
	modeRollback:  {},
	modeKernel:    {modeRollback},
	modeExclusive: {modeKernel, modeRollback},
}

func (m constructMode) String() string {
	return [...]string{"data", "undoable", "rollback", "kernel", "exclusive"}[m]
}

func (c *Construct) setMode(next constructMode) {
	if invariants.Enabled {
		checkTransition("a construct's mode", c.mode, next, modeTransitions[c.mode])
	}
	c.mode = next
}

func (c *Construct) isKernel() bool { return c.mode >= modeKernel }

// A workSet records the optional steps that a Construct has found to be necessary. Most
// constructs need none of them, and skip each with one test.
type workSet uint8

const (
	// needsWalk means that some clause has references, which a deep copy must follow.
	needsWalk workSet = 1 << iota
	// needsReleaseUses means that some claim has the flag claimUse.
	needsReleaseUses
	// needsAwaitCopiesBack means that another construct was copying a claimed entry back.
	needsAwaitCopiesBack
	// needsPlanSurvivors means that an entry has lost its last mapping, but stays in the table, so
	// it may need a copy back.
	needsPlanSurvivors
	// needsCopyBackLock means that the construct copies back an entry that it does not own.
	needsCopyBackLock
	// needsAwaitTransfers means that an entry was being copied when it was marked for removal.
	needsAwaitTransfers
	// needsClearExtra means that Construct.extra holds something.
	needsClearExtra
)

func (c *Construct) needs(w workSet) bool { return c.work&w != 0 }
