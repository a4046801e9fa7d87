package ir

import (
	"encoding/binary"
	"slices"
)

// A composite literal is lowered to one store for each element. Clang takes minutes over a few thousand of those,
// and the kernel would repeat them each time it reaches the literal. makeTables turns them into constant data:
//
//	t = alloca 256                         t = alloca 256
//	store t[0] 7; store t[1] 9; ...   =>   move t, data, 256   =>   x = load data[i]
//	x = load t[i]                          x = load t[i]

const (
	// minTableStores is the least number of stores that become data. Fewer may well end up in registers.
	minTableStores = 64
	// maxBytesPerStore keeps a large variable that is mostly zero from becoming data.
	maxBytesPerStore = 64
)

// makeTables takes one of the two steps above wherever it can, and reports whether it changed anything.
func (f *Func) makeTables() (changed bool) {
	for _, b := range f.Blocks {
		changed = b.gatherStores() || changed
	}
	return changed || f.forwardTables()
}

// An initialiser is the stores that fill a new variable before anything else uses it.
type initialiser struct {
	constants []*Value       // the stores of constants
	written   map[int64]bool // the offsets of all bytes that have been stored to
	closed    bool
}

// add notes a store at an offset. A second store to the same bytes closes the initialiser.
func (in *initialiser) add(store *Value, offset int64) {
	x := store.Args[1]
	for at := offset; at < offset+x.Type.Size(); at++ {
		in.closed = in.closed || in.written[at]
		in.written[at] = true
	}
	if !in.closed && (x.Op == Const || x.Op == Tag || x.Op == Static) {
		in.constants = append(in.constants, store)
	}
}

// gatherStores replaces the stores of constants in each long initialiser by one Move from data.
func (b *Block) gatherStores() (changed bool) {
	if len(b.Values) < minTableStores {
		return false
	}
	initialisers := map[*Value]*initialiser{}
	for _, v := range b.Values {
		if v.Op == Alloca && v.Aux == nil && v.Int >= minTableStores {
			initialisers[v] = &initialiser{written: map[int64]bool{}}
		}
		for i, a := range v.Args {
			switch base, offset := a.Base(); {
			case initialisers[base] == nil, v.Op == PtrAdd && v.Args[1].Op == Const && a == base:
			case v.Op == Store && i == 0 && 0 <= offset && offset+v.Args[1].Type.Size() <= base.Int:
				initialisers[base].add(v, offset)
			default:
				initialisers[base].closed = true
			}
		}
	}
	for i, v := range slices.Backward(b.Values) {
		in := initialisers[v]
		if in == nil || len(in.constants) < minTableStores || v.Int > maxBytesPerStore*int64(len(in.constants)) {
			continue
		}
		data := dataOf(v.Int, in.constants)
		move := &Value{Op: Move, Args: []*Value{v, {Op: Static, Type: Ptr, Aux: data}, Word(v.Int)}, Block: b, Site: v.Site}
		if len(data.Words) > 0 {
			move.Int = HoldsPointers
		}
		for _, store := range in.constants {
			store.Remove()
		}
		b.Values, changed = slices.Insert(b.Values, i+1, move), true
	}
	return changed
}

// dataOf returns what zeroed memory of the given size holds after stores of constants.
func dataOf(size int64, stores []*Value) *Data {
	data := &Data{Bytes: make([]byte, size), Words: map[int64]*Value{}}
	for _, store := range stores {
		_, offset := store.Args[0].Base()
		if x := store.Args[1]; x.Op == Const {
			copy(data.Bytes[offset:][:x.Type.Size()], binary.LittleEndian.AppendUint64(nil, uint64(x.Int)))
		} else {
			data.Words[offset] = x
		}
	}
	return data
}

// forwardTables replaces a variable by the constant data that it starts as a copy of, if it is only read afterwards.
func (f *Func) forwardTables() bool {
	fills := map[*Value]*Value{} // the Move that fills each Alloca
	for v := range f.Values {
		if v.Op == Move && v.Args[0].Op == Alloca && v.Args[0].Block == v.Block && v.Args[1].Op == Static && v.Args[2].Is(v.Args[0].Int) {
			fills[v.Args[0]] = v
		}
	}
	if len(fills) == 0 {
		return false
	}
	filled := map[*Value]bool{}
	for user, operand := range f.Operands { // A block's values come before those that it dominates.
		variable := *operand
		for variable.Op == PtrAdd {
			variable = variable.Args[0]
		}
		switch {
		case fills[variable] == nil:
		case user == fills[variable]:
			filled[variable] = true
		case user != nil && user.Op == PtrAdd:
		case user != nil && filled[variable] && (user.Op == Load || user.Op == Move && operand == &user.Args[1]):
		default:
			delete(fills, variable)
		}
	}
	for variable, move := range fills {
		variable.ReplaceWith(move.Args[1])
		move.Remove()
	}
	return len(fills) > 0
}
