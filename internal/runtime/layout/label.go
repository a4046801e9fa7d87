package layout

import (
	"sync/atomic"
	"unsafe"
)

// A Label pairs a layout with the name of a variable, so that a clause can refer to both with one
// pointer. It is immutable.
type Label struct {
	Layout *Layout
	Name   string
}

// Unnamed returns the label of l with no name.
func (l *Layout) Unnamed() *Label { return &l.unnamed }

// labels is a two-way set-associative cache of recent labels, so that a construct in a loop
// allocates none.
var labels [1024][2]atomic.Pointer[Label]

// Named returns a label of l with that name.
func (l *Layout) Named(name string) *Label {
	// Names are nearly always constants, so their address serves as their hash.
	hash := uint64(uintptr(unsafe.Pointer(unsafe.StringData(name)))^uintptr(unsafe.Pointer(l))) * 0x9e3779b97f4a7c15
	pair := &labels[hash>>54]
	if label := pair[0].Load(); label != nil && label.Layout == l && unsafe.StringData(label.Name) == unsafe.StringData(name) && len(label.Name) == len(name) {
		return label // Comparing addresses has saved a call to compare the bytes.
	}
	return l.remember(name, pair)
}

// remember is the slow path of Named. It compares names by content, and else adds a label to pair.
func (l *Layout) remember(name string, pair *[2]atomic.Pointer[Label]) *Label {
	for i := range pair {
		if label := pair[i].Load(); label != nil && label.Layout == l && label.Name == name {
			return label
		}
	}
	// Every core reads the label, so pad it to a whole cache line that no other data shares.
	padded := &struct {
		Label
		_ [64 - unsafe.Sizeof(Label{})]byte
	}{Label: Label{l, name}}
	label := &padded.Label
	pair[1].Store(pair[0].Swap(label))
	return label
}
