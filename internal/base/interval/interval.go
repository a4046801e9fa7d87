// Package interval keeps disjoint address ranges in order.
//
// It is a B+ tree made for one question: "which range holds this address, or comes next?"
// General-purpose trees answer that through a comparison callback and an iterator, and allocate a
// root whenever they stop being empty. A [Map] needs neither callback nor iterator, and keeps its
// root when it is emptied.
package interval

import (
	"iter"
	"slices"
	"sync"
)

// fanout is the most items or children that a node has.
const fanout = 64

// An Item is the range [Begin, End) and its value.
type Item[V any] struct {
	Begin, End uintptr
	Value      V
}

// A Map is an ordered set of disjoint, non-empty ranges. Adjacent ranges are not merged. The zero
// Map is empty. It is not safe for concurrent use, and Insert and Delete invalidate every *Item
// handed out before.
type Map[V any] struct {
	// Leaves, if not nil, is the pool that the map takes its leaf nodes from and returns them to.
	Leaves *Leaves[V]

	root node[V]
}

// Leaves is a pool of leaf nodes that several maps can share, so that a map which is filled and
// emptied repeatedly makes little garbage. The zero value is ready for use.
type Leaves[V any] struct {
	pool sync.Pool
}

func (l *Leaves[V]) get() []Item[V] {
	if l != nil {
		if leaf, ok := l.pool.Get().(*[fanout]Item[V]); ok {
			return leaf[:0]
		}
	}
	return make([]Item[V], 0, fanout)
}

func (l *Leaves[V]) put(items []Item[V]) {
	if l != nil && cap(items) >= fanout {
		clear(items)
		l.pool.Put((*[fanout]Item[V])(items[:fanout]))
	}
}

// A node is a leaf with items, or an inner node with children. A child's End is the highest End
// below it. If the child is a leaf, its Begin is a hint of where the leaf starts. Only the root can
// be empty.
//
// Underfull nodes are not merged, so the tree is never taller than when it was fullest.
type node[V any] struct {
	items    []Item[V]
	children []Item[node[V]]
}

// search returns the index of the first item that ends above addr. Lookups arrive in no order and
// often miss the CPU's cache, so search avoids branches: the index is the number of items that end
// at or below addr. It counts those in two rounds, within which the loads are independent: first
// every eighth item, and then the seven items that remain in question.
func search[V any](items []Item[V], addr uintptr) int {
	const stride = 8
	first := 0
	for i := stride - 1; i < len(items); i += stride {
		first += stride * boolToInt(items[i].End <= addr)
	}
	rest := items[first:min(first+stride-1, len(items))]
	for i := range rest {
		first += boolToInt(rest[i].End <= addr)
	}
	return first
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Reserve allocates room for n ranges, or for one full leaf if n is larger. m must be empty.
func (m *Map[V]) Reserve(n int) {
	if n >= fanout {
		m.root.items = m.Leaves.get()
	} else {
		m.root.items = make([]Item[V], 0, n)
	}
}

// Empty reports whether m has no ranges.
func (m *Map[V]) Empty() bool { return len(m.root.items) == 0 && len(m.root.children) == 0 }

// EmptyUnseen is like Empty, for a caller that does not hold the map's lock. The race detector does
// not see it.
//
//go:norace
func (m *Map[V]) EmptyUnseen() bool { return len(m.root.items) == 0 && len(m.root.children) == 0 }

// Next returns the range that holds addr, or else the first one above it, or nil.
func (m *Map[V]) Next(addr uintptr) *Item[V] {
	n := &m.root
	for len(n.children) > 0 {
		if n.children[len(n.children)-1].End <= addr {
			return nil
		}
		child := &n.children[search(n.children, addr)]
		n = &child.Value
		if addr-child.Begin < child.End-child.Begin && len(n.items) > 0 {
			// Allocators space objects evenly, so interpolating the address often finds the item.
			// That costs one cache miss instead of the two rounds of search.
			guess := min((addr-child.Begin)/((child.End-child.Begin)/uintptr(len(n.items))+1), uintptr(len(n.items)-1))
			for _, i := range [2]uintptr{guess, min(guess+1, uintptr(len(n.items)-1))} {
				if it := &n.items[i]; addr-it.Begin < it.End-it.Begin {
					return it
				}
			}
		}
	}
	if len(n.items) == 0 || n.items[len(n.items)-1].End <= addr {
		return nil
	}
	return &n.items[search(n.items, addr)]
}

// First returns the lowest range that overlaps [begin, end), or nil.
func (m *Map[V]) First(begin, end uintptr) *Item[V] {
	if it := m.Next(begin); it != nil && it.Begin < end {
		return it
	}
	return nil
}

// At returns the range that holds addr, or nil.
func (m *Map[V]) At(addr uintptr) *Item[V] { return m.First(addr, addr+1) }

// Overlapping yields the ranges that overlap [begin, end), lowest first.
func (m *Map[V]) Overlapping(begin, end uintptr) iter.Seq[*Item[V]] {
	return func(yield func(*Item[V]) bool) { m.root.visit(begin, end, yield) }
}

// All yields every range, lowest first.
func (m *Map[V]) All() iter.Seq[*Item[V]] { return m.Overlapping(0, ^uintptr(0)) }

func (n *node[V]) visit(begin, end uintptr, yield func(*Item[V]) bool) bool {
	for i := search(n.children, begin); i < len(n.children); i++ {
		if !n.children[i].Value.visit(begin, end, yield) {
			return false
		}
	}
	for i := search(n.items, begin); i < len(n.items); i++ {
		if n.items[i].Begin >= end || !yield(&n.items[i]) {
			return false
		}
	}
	return true
}

// Insert adds [begin, end). The caller has checked that it overlaps nothing.
func (m *Map[V]) Insert(begin, end uintptr, value V) { *m.Add(begin, end) = value }

// Add is like Insert with the zero value, and returns the value's address for the caller to fill
// in.
func (m *Map[V]) Add(begin, end uintptr) *V {
	leaf := &m.root
	for len(leaf.children) > 0 {
		leaf = &leaf.children[len(leaf.children)-1].Value
	}
	n := len(leaf.items)
	isFull := n == min(cap(leaf.items), fanout)
	goesLast := n == 0 || leaf.items[n-1].End <= begin
	if isFull || !goesLast {
		if right := m.root.insert(&Item[V]{Begin: begin, End: end}, m.Leaves); right != nil {
			m.root = node[V]{children: []Item[node[V]]{m.root.asChild(), right.asChild()}}
		}
		return &m.Next(begin).Value
	}
	// The range goes after all others, and the last leaf has room. A leaf's spare capacity is
	// always zeroed, so the new item's Value is zero already.
	for above := &m.root; above != leaf; {
		last := &above.children[len(above.children)-1]
		last.End = end
		above = &last.Value
	}
	leaf.items = leaf.items[:n+1]
	it := &leaf.items[n]
	it.Begin, it.End = begin, end
	return &it.Value
}

// asChild returns the item that stands for n in its parent.
func (n *node[V]) asChild() Item[node[V]] {
	child := Item[node[V]]{End: n.end(), Value: *n}
	if len(n.items) > 0 {
		child.Begin = n.items[0].Begin
	}
	return child
}

func (n *node[V]) end() uintptr {
	if last := len(n.children) - 1; last >= 0 {
		return n.children[last].End
	}
	return n.items[len(n.items)-1].End
}

// insert adds an item to the subtree of n, and returns n's new right sibling if n had to split.
func (n *node[V]) insert(it *Item[V], leaves *Leaves[V]) *node[V] {
	if len(n.children) == 0 {
		if spill := insertAt(&n.items, searchFromEnd(n.items, it.Begin), it, leaves); spill != nil {
			return &node[V]{items: spill}
		}
		return nil
	}
	i := min(searchFromEnd(n.children, it.Begin), len(n.children)-1)
	child := &n.children[i].Value
	right := child.insert(it, leaves)
	n.children[i].End = child.end()
	if right != nil {
		sibling := right.asChild()
		if spill := insertAt(&n.children, i+1, &sibling, nil); spill != nil {
			return &node[V]{children: spill}
		}
	}
	return nil
}

// searchFromEnd is like search, but tries the last two positions first. Large batches of ranges are
// inserted in ascending order and deleted in descending order, so both work at the end.
func searchFromEnd[V any](items []Item[V], addr uintptr) int {
	n := len(items)
	switch {
	case n == 0 || items[n-1].End <= addr:
		return n
	case n == 1 || items[n-2].End <= addr:
		return n - 1
	}
	return search(items, addr)
}

// insertAt inserts the item it into *list at index i. If the list was full, it returns the items that
// move to a new node.
func insertAt[V any](list *[]Item[V], i int, it *Item[V], leaves *Leaves[V]) (spill []Item[V]) {
	items := *list
	if len(items) == cap(items) && len(items) == fanout/8 && leaves != nil {
		// The list has outgrown its small first array. Move it to a whole leaf from the pool.
		*list = append(leaves.get(), items...)
	} else if len(items) == fanout {
		spill = leaves.get()
		if i == fanout { // Do not split in half, so that ascending insertion fills every node.
			return append(spill, *it)
		}
		spill = append(spill, items[fanout/2:]...)
		clear(items[fanout/2:])
		*list = items[:fanout/2]
		if i > fanout/2 {
			return slices.Insert(spill, i-fanout/2, *it)
		}
	}
	if i == len(*list) {
		*list = append(*list, *it)
	} else {
		*list = slices.Insert(*list, i, *it)
	}
	return spill
}

// Cover calls gap for each part of [begin, end) that no range holds, and then has one range, with
// the zero value, in place of all those that [begin, end) overlaps. So no later call steps over
// them one by one again. gap must not change m.
func (m *Map[V]) Cover(begin, end uintptr, gap func(begin, end uintptr)) {
	var zero V
	m.CoverWith(begin, end, zero, gap)
}

// CoverWith is like Cover, but gives the new range a value.
func (m *Map[V]) CoverWith(begin, end uintptr, value V, gap func(begin, end uintptr)) {
	low, high, next := begin, end, begin
	for seen := m.First(begin, end); seen != nil; seen = m.First(begin, end) {
		if seen.Begin <= begin && end <= seen.End {
			return
		}
		gapEnd, after := seen.Begin, seen.End
		low, high = min(low, seen.Begin), max(high, seen.End)
		m.Delete(seen.Begin)
		if next < gapEnd {
			gap(next, gapEnd)
		}
		next = after
	}
	m.Insert(low, high, value)
	if next < end {
		gap(next, end)
	}
}

// Delete removes the range that holds addr. The caller has checked that one does.
func (m *Map[V]) Delete(addr uintptr) {
	m.root.delete(addr, m.Leaves)
	for len(m.root.children) == 1 {
		m.root = m.root.children[0].Value
	}
}

func (n *node[V]) delete(addr uintptr, leaves *Leaves[V]) (empty bool) {
	if len(n.children) == 0 {
		return remove(&n.items, searchFromEnd(n.items, addr))
	}
	i := searchFromEnd(n.children, addr)
	child := &n.children[i].Value
	if child.delete(addr, leaves) {
		leaves.put(child.items)
		return remove(&n.children, i)
	}
	n.children[i].End = child.end()
	return false
}

func remove[V any](list *[]Item[V], i int) (empty bool) {
	items := *list
	last := len(items) - 1
	if i != last {
		copy(items[i:], items[i+1:])
	}
	items[last] = Item[V]{}
	*list = (*list)[:last]
	return last == 0
}

// Clear removes every range. A small map without Leaves keeps its storage.
func (m *Map[V]) Clear() {
	if m.Leaves != nil {
		m.root.releaseLeaves(m.Leaves)
		m.root = node[V]{}
		return
	}
	clear(m.root.items)
	m.root = node[V]{items: m.root.items[:0]}
}

// releaseLeaves returns all leaves below n to the pool.
func (n *node[V]) releaseLeaves(leaves *Leaves[V]) {
	leaves.put(n.items)
	for i := range n.children {
		n.children[i].Value.releaseLeaves(leaves)
	}
}
