package maptable

import (
	"math"

	"github.com/omptarget-go/omptarget/internal/base/invariants"
)

// This file holds all that touches an entry's reference counts. Only retain and release change the
// counts, and only keepers says what they mean for a copy back. A test checks that no other
// function changes them, and that the compiler inlines retain and release: with a constant kind,
// each becomes a few instructions. The caller of any function here has locked the entry's primary
// shard, or has created the entry and not yet made it reachable.

// A refKind names one of an entry's reference counts.
type refKind uint8

const (
	// dynamicRef and holdRef are OpenMP's two reference counts. The program controls them:
	// it may release more than it has retained, or delete what another construct has retained.
	dynamicRef refKind = iota
	holdRef

	// The other kinds are the table's own, and each release matches a retain.

	// kernelRef counts the running kernels that have raised the entry's dynamic or hold count. It
	// keeps the entry even if the program resets those counts with `delete`.
	kernelRef
	// pendingRef says how many units of the dynamic and hold counts belong to constructs that may
	// still fail to begin. It keeps nothing by itself.
	pendingRef
	// useRef counts the constructs that need the entry to stay while they work on it.
	useRef
	// strongRef and weakRef count the edges to the entry. See cycle.go for the difference.
	strongRef
	weakRef
	// transferRef counts the copies in flight by constructs that do not own the entry. It does
	// not stop the entry from being marked for removal, but the removal waits for it.
	transferRef

	refKinds
	firstTableRef = kernelRef
)

// allRefs asks release for the whole of a dynamic or hold count, as `delete` does.
const allRefs = math.MaxUint64

// refCounts has a count for each refKind. A program can raise its own counts without bound. The
// table's counts are bounded by the goroutines and entries that exist, and are narrower so that an
// entry stays small.
type refCounts struct {
	program [firstTableRef]uint64
	table   [refKinds - firstTableRef]uint32
}

// retain raises the count of the given kind by n. An infinite dynamic count does not change.
func (e *entry) retain(kind refKind, n uint64) {
	if invariants.Enabled {
		e.checkRetain(kind, n)
	}
	if kind >= firstTableRef {
		e.refs.table[kind-firstTableRef] += uint32(n)
	} else if kind == holdRef || e.lifetime == lifetimeCounted {
		e.refs.program[kind] += n
	}
}

// release lowers the count of the given kind by n, and returns the amount by which the count fell.
// The amount is less than n if a dynamic or hold count reaches zero first. Passing the result to
// retain undoes the release.
func (e *entry) release(kind refKind, n uint64) uint64 {
	if invariants.Enabled {
		e.checkRelease(kind, n)
	}
	if kind >= firstTableRef {
		e.refs.table[kind-firstTableRef] -= uint32(n)
	} else {
		n = min(n, e.refs.program[kind])
		e.refs.program[kind] -= n
	}
	return n
}

// count returns the count of the given kind. An infinite dynamic count reads as 0.
func (e *entry) count(kind refKind) uint64 {
	if kind >= firstTableRef {
		return uint64(e.refs.table[kind-firstTableRef])
	}
	return e.refs.program[kind]
}

// hasRefs reports whether any count is not zero. The counts are written out because the compiler
// would not unroll a loop over them.
func (e *entry) hasRefs() bool {
	table := e.refs.table[0] | e.refs.table[1] | e.refs.table[2] | e.refs.table[3] | e.refs.table[4] | e.refs.table[5]
	return e.refs.program[0]|e.refs.program[1]|uint64(table) != 0
}

// releaseAll zeroes the counts that an entry still has when it is recycled. For example, `delete`
// may remove an entry while another construct's count on it is still pending.
func (e *entry) releaseAll() {
	for kind := range refKinds {
		e.release(kind, e.count(kind))
	}
}

// A keeperSet says what keeps an entry in the table. If it is empty, nothing does, and whoever
// lowered the last count must copy the entry back and remove it.
type keeperSet uint8

const (
	// keptByMapping means that a mapping is open and can no longer fail, or that the dynamic count
	// is infinite. The copy back is left to the end of that mapping.
	keptByMapping keeperSet = 1 << iota
	// keptByConstruct means that a construct is at work on the entry: it has raised the use count,
	// or a count that is still pending. That construct cannot be relied on to copy back.
	keptByConstruct
	keptByStrongEdge
	keptByWeakEdge

	keptByEdge = keptByStrongEdge | keptByWeakEdge
)

// keepers returns what keeps e in the table. Callers ask after every release, to learn whether e
// must be copied back and removed. ownUses is the part of the use count that the caller has added
// itself, which is ignored. If a mapping keeps the entry, nothing else matters, and the result is
// keptByMapping alone.
func (e *entry) keepers(ownUses uint64) (k keeperSet) {
	if e.isKeptByMapping() {
		return keptByMapping
	}
	if e.count(dynamicRef)+e.count(holdRef) != 0 || e.count(kernelRef) != 0 || e.count(useRef) != ownUses {
		k = keptByConstruct
	}
	if e.count(strongRef) != 0 {
		k |= keptByStrongEdge
	}
	if e.count(weakRef) != 0 {
		k |= keptByWeakEdge
	}
	return k
}

// isKeptByMapping is the first test of keepers, which is small enough to inline. It settles the
// usual case, in which a mapping remains after a release.
func (e *entry) isKeptByMapping() bool {
	pending := e.refs.table[pendingRef-firstTableRef]
	return e.refs.program[dynamicRef]+e.refs.program[holdRef] > uint64(pending) ||
		e.refs.table[kernelRef-firstTableRef] > pending || e.lifetime != lifetimeCounted
}

// edges returns the number of edges to e.
func (e *entry) edges() uint64 { return e.count(strongRef) + e.count(weakRef) }
