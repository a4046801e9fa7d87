package ir

import "slices"

// seldomChanges reports whether it is worth testing before the loop that its stores leave a loaded address or
// length alone. That is so if the loop has no store of the type t, and no effect but stores and checks. The types
// prove nothing: through package unsafe, the kernel or the host may have given the memory a second type.
func (lv *versioner) seldomChanges(t Type) bool {
	for _, b := range lv.loop.Blocks {
		if slices.ContainsFunc(b.Values, func(v *Value) bool {
			return v.Op.HasEffect() && v.Op != Check && (v.Op != Store || v.Args[1].Type == t)
		}) {
			return false
		}
	}
	return t == Ptr || t == I64
}

// An extent is the size bytes from the address start. Both are I64 values that the guards compute.
type extent struct{ start, size *Value }

// requireNoOverlap adds guards which ensure that no store of the loop changes what a hoisted load has read. It
// reports whether it could. The loop has no other effect on memory: see seldomChanges.
func (lv *versioner) requireNoOverlap() bool {
	const maxPairs = 256
	var stores []*Value
	for _, b := range lv.loop.Blocks {
		for _, v := range b.Values {
			if v.Op == Store {
				stores = append(stores, v)
			}
		}
	}
	if len(lv.hoistedLoads) == 0 {
		return true
	}
	var written []extent
	for _, store := range stores {
		e, ok := lv.extentOf(store.Args[0], store.Args[1].Type.Size(), store)
		if !ok {
			return false
		}
		written = append(written, e)
	}
	// Finding the extents may have hoisted more loads.
	if len(written)*len(lv.hoistedLoads) > maxPairs {
		return false
	}
	b := lv.current()
	var conditions []*Value
	for _, load := range lv.hoistedLoads {
		read := extent{b.New(Bitcast, I64, load.Args[0]), Word(load.Type.Size())}
		for _, w := range written {
			// Each starts outside the other. A distance that is negative counts as a large one.
			conditions = append(conditions,
				b.New(LeU, Bool, w.size, b.New(Sub, I64, read.start, w.start)),
				b.New(LeU, Bool, read.size, b.New(Sub, I64, w.start, read.start)))
		}
	}
	lv.require(conditions...)
	return true
}

// extentOf returns memory that contains the size bytes at address, in every iteration that gets to the store. For
// an element with a varying index, that is the whole slice or array.
func (lv *versioner) extentOf(address *Value, size int64, store *Value) (e extent, ok bool) {
	if p := lv.invariant(address); p != nil {
		return extent{lv.current().New(Bitcast, I64, p), Word(size)}, true
	}
	if address.Op != PtrAdd {
		return e, false
	}
	e, ok = lv.extentOf(address.Args[0], size, store)
	if !ok {
		return e, false
	}
	b, offset := lv.current(), address.Args[1]
	if n := lv.invariant(offset); n != nil {
		return extent{b.New(Add, I64, e.start, n), e.size}, true
	}
	index, stride := offset, Word(1)
	if offset.Op == Mul && offset.Args[1].Op == Const {
		index, stride = offset.Args[0], offset.Args[1]
	}
	length := lv.checkedLength(index, store)
	if length == nil || stride.Int <= 0 || stride.Int >= 1<<20 {
		return e, false
	}
	// The limits keep the size from wrapping. They also reject a length of 0, with which the check would fail.
	last := b.New(Sub, I64, length, Word(1))
	lv.require(b.New(LtU, Bool, last, Word(1<<36)))
	b = lv.current()
	return extent{e.start, b.New(Add, I64, e.size, b.New(Mul, I64, last, stride))}, true
}

// checkedLength returns the guards' copy of a length that index has been checked against, in the same iteration,
// when the store runs. It returns nil if there is none.
func (lv *versioner) checkedLength(index, store *Value) *Value {
	for b := store.Block; lv.loops.Contains(lv.loop, b); b = b.Idom {
		before := b.Values
		if b == store.Block {
			before = before[:slices.Index(before, store)]
		}
		// The nearest check is usually that of the store's own slice.
		for _, v := range slices.Backward(before) {
			if v.Op != Check || v.Args[0].Op != LtU || v.Args[0].Args[0] != index {
				continue
			}
			if length := lv.invariant(v.Args[0].Args[1]); length != nil {
				return length
			}
		}
	}
	return nil
}
