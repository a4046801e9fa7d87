package osmem

import "slices"

// A ledger lists the Locks that have not been undone. Page counts alone cannot
// tell a buffer from its neighbour, so without it a stray Unlock would succeed
// and take the neighbour's lock away.
//
// Locks are grouped by the 4 KiB block in which they start. That keeps each
// list short, and a record to one word.
type ledger struct {
	blocks map[blockID][]record // each list is sorted and not empty
}

const blockBits = 12

// A blockID is an address without its low blockBits.
type blockID uintptr

// A record holds a buffer's offset in its block in the top blockBits, and its
// length in the rest.
type record uint64

func locate(b []byte) (blockID, record) {
	return blockID(address(b) >> blockBits), record(address(b))<<(64-blockBits) | record(len(b))
}

func (l *ledger) add(b []byte) {
	if l.blocks == nil {
		l.blocks = make(map[blockID][]record)
	}
	id, r := locate(b)
	list := l.blocks[id]
	l.blocks[id] = slices.Insert(list, after(list, r), r)
}

// remove deletes one Lock of exactly b, and reports whether there was one.
func (l *ledger) remove(b []byte) bool {
	id, r := locate(b)
	list := l.blocks[id]
	i := after(list, r)
	switch {
	case i == 0 || list[i-1] != r:
		return false
	case len(list) == 1:
		delete(l.blocks, id)
	default:
		l.blocks[id] = slices.Delete(list, i-1, i)
	}
	return true
}

// after returns the index of the first record greater than r. Working at that
// end means that nested locks of one buffer do not shift each other.
func after(list []record, r record) int {
	i, _ := slices.BinarySearch(list, r+1)
	return i
}
