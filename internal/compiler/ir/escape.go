package ir

import (
	"cmp"
	"slices"
)

// This file is the escape analysis. An Alloca gets one fixed place in its function's frame, unless its address may
// still be in use when the Alloca runs again, or after its function has returned. Here, for example, every node
// would have the same address:
//
//	for range n { list = &node{next: list} }
//
// Such an Alloca, and every Allocate, gets scratch memory from the thread's arena instead. scratch.go emits that code.

// A scope is one iteration of a loop, or one call of a function.
type scope struct {
	f     *Func
	loops Loops
	loop  *Loop // nil for the call
	// survivors has the objects that may be in use after the scope has ended, if it has allocated them.
	survivors objects
}

func (s *scope) blocks() []*Block {
	if s.loop == nil {
		return s.f.Blocks
	}
	return s.loop.Blocks
}

// Lifetimes says which objects of a kernel need scratch memory, and for how long.
type Lifetimes struct {
	// Scratch has the Alloca and Allocate values that need it, in the order of the code.
	Scratch []*Value
	// Leak is one of those whose address may reach the host, or a thread that does not wait for its own to end. It is
	// nil if there is none.
	Leak *Value
	// Accumulates says that scratch memory may survive an iteration or a recursive call. So a thread's use of it may grow with the
	// time that it runs, whether or not anything still refers to the memory.
	Accumulates bool

	*pointsTo
	funcs     []*Func
	numRoots  int
	callees   map[*Func][]*Func   // the functions that a call of each may run, with itself
	scratchOf map[*Func][]*Value  // each function's part of Scratch
	calls     map[*Func]*scope    // the scope of a call of each function
	scopes    map[*Block][]*scope // those around each block that may allocate, from the innermost
}

// FindLifetimes analyses a kernel's simplified functions. The first numRoots are its entry points, whose frames last
// as long as the thread. A frame holds at most maxFrame bytes, beyond which the largest variables get scratch memory.
func FindLifetimes(funcs []*Func, numRoots int, maxFrame int64) *Lifetimes {
	l := &Lifetimes{funcs: funcs, numRoots: numRoots, callees: map[*Func][]*Func{}, scratchOf: map[*Func][]*Value{},
		calls: map[*Func]*scope{}, scopes: map[*Block][]*scope{}}
	for _, f := range funcs {
		l.callees[f] = l.findCallees(f)
	}
	if !slices.ContainsFunc(funcs, func(f *Func) bool { return f.objects() != nil }) {
		return l
	}
	l.pointsTo = analysePointers(funcs)
	leaked := objects{}
	l.reach(leaked, l.handedOver)
	for i, f := range funcs {
		call := l.findScopes(f, i < numRoots)
		l.calls[f] = call
		for j := 0; i < numRoots && j < len(l.callees[f]); j++ { // What survives a thread is left to others.
			for _, o := range l.callees[f][j].objects() {
				leaked[o] = leaked[o] || call.survivors[o]
			}
		}
		l.chooseScratch(call, maxFrame)
	}
	if i := slices.IndexFunc(l.Scratch, func(v *Value) bool { return leaked[v] }); i >= 0 {
		l.Leak = l.Scratch[i]
	}
	for _, f := range funcs {
		for v := range f.Values {
			if made := l.allocatedBy(v); len(made) != 0 {
				around := l.scopes[v.Block]
				isRepeated := l.survived(v.Block, made) > 0 && (around[0].loop != nil || l.isRecursive(f))
				l.Accumulates = l.Accumulates || isRepeated || v.Block.isInIrregularCycle(around)
			}
		}
	}
	return l
}

// objects returns the function's Alloca and Allocate values.
func (f *Func) objects() (list []*Value) {
	for v := range f.Values {
		if v.Op == Alloca || v.Op == Allocate {
			list = append(list, v)
		}
	}
	return list
}

// calleeOf returns the function that v runs, in this thread or in others that it waits for, or nil.
func (l *Lifetimes) calleeOf(v *Value) *Func {
	if v.startsThreads() {
		return l.funcs[l.numRoots-1]
	}
	callee, _ := v.Aux.(*Func)
	return callee
}

func (l *Lifetimes) findCallees(f *Func) []*Func {
	all := []*Func{f}
	for i := 0; i < len(all); i++ {
		for v := range all[i].Values {
			if callee := l.calleeOf(v); callee != nil && !slices.Contains(all, callee) {
				all = append(all, callee)
			}
		}
	}
	return all
}

// findScopes analyses the scopes of f in which something may be allocated, and returns that of the call.
func (l *Lifetimes) findScopes(f *Func, isRoot bool) *scope {
	loops, _ := f.Loops()
	call, ofLoop := &scope{f: f, loops: loops}, map[*Loop]*scope{}
	l.findSurvivors(call)
	for _, b := range f.Blocks {
		if !slices.ContainsFunc(b.Values, func(v *Value) bool { return v.Op == Alloca || v.Op == Allocate || v.Op == Call }) {
			continue
		}
		for loop := loops[b.Index]; loop != nil; loop = loop.Parent {
			if ofLoop[loop] == nil {
				ofLoop[loop] = &scope{f: f, loops: loops, loop: loop}
				l.findSurvivors(ofLoop[loop])
			}
			l.scopes[b] = append(l.scopes[b], ofLoop[loop])
		}
		if !isRoot {
			l.scopes[b] = append(l.scopes[b], call)
		}
	}
	return call
}

// findSurvivors finds the objects that a scope passes on: to the next iteration or its caller as values, or by a store
// into memory that is older than the scope.
func (l *Lifetimes) findSurvivors(s *scope) {
	s.survivors = objects{}
	if s.loop == nil {
		for _, result := range l.results[s.f] {
			l.reach(s.survivors, result)
		}
	} else {
		for _, phi := range s.loop.Header.Phis() {
			l.reach(s.survivors, l.values[phi])
		}
	}
	isOlder := func(v *Value) bool {
		if s.loop == nil {
			return v.Op == Param || v.loadsRegion()
		}
		return !s.loops.Contains(s.loop, v.Block) || v.Op == Phi && v.Block == s.loop.Header
	}
	older, callees := objects{}, map[*Func]bool{}
	l.reach(older, otherMemory)
	var writes []*Value
	for _, b := range s.blocks() {
		for _, v := range b.Values {
			for _, a := range v.Args {
				if isOlder(a) {
					l.reach(older, l.values[a])
				}
			}
			for _, callee := range l.callees[l.calleeOf(v)] {
				callees[callee] = true
			}
			if v.storesPointers() && (!v.Args[0].isInObject() || isOlder(v.Args[0].Root())) && (v.Op == Move || !isOlder(v.Args[1].Root())) {
				writes = append(writes, v)
			}
		}
	}
	for callee := range callees {
		for v := range callee.Values {
			if v.storesPointers() && !v.Args[0].isInObject() {
				writes = append(writes, v)
			}
		}
	}
	for _, v := range writes {
		l.passOn(s.survivors, v, older)
	}
}

// passOn adds what a Store or Move writes to survivors, if it may write to one of the older objects.
func (l *Lifetimes) passOn(survivors objects, write *Value, older objects) {
	for o := range l.values[write.Args[0]] {
		switch {
		case !older[o]:
		case write.Op == Move:
			l.eachCell(write.Args[1], write.Args[2], func(_ place, held pointers) { l.reach(survivors, held) })
			return
		case o != nil || write.Int != Trusted:
			l.reach(survivors, l.values[write.Args[1]])
			return
		}
	}
}

// Root strips all offsets from an address.
func (v *Value) Root() *Value {
	for v.Op == PtrAdd {
		v = v.Args[0]
	}
	return v
}

// isInObject reports whether an address lies in the memory that an Alloca or an Allocate has returned last.
func (v *Value) isInObject() bool { return v.Root().Op == Alloca || v.Root().Op == Allocate }

// survived returns how many of the scopes around a block, from the innermost, must keep the objects that it allocates.
func (l *Lifetimes) survived(b *Block, made []*Value) int {
	for i, s := range slices.Backward(l.scopes[b]) {
		if s.survivors.hasAny(made) {
			return i + 1
		}
	}
	return 0
}

// chooseScratch adds a function's objects that cannot lie in its frame to l.Scratch.
func (l *Lifetimes) chooseScratch(call *scope, maxFrame int64) {
	all, chosen := call.f.objects(), objects{}
	frame := int64(0)
	for _, o := range slices.SortedStableFunc(slices.Values(all), func(a, b *Value) int { return cmp.Compare(a.Int, b.Int) }) {
		chosen[o] = o.Op == Allocate || o.Int > maxFrame-frame ||
			o.Int > 0 && (l.survived(o.Block, []*Value{o}) > 0 || o.Block.isInIrregularCycle(l.scopes[o.Block]) && l.isCarried(call.f, o))
		if !chosen[o] {
			frame += o.Int
		}
	}
	l.scratchOf[call.f] = slices.DeleteFunc(all, func(o *Value) bool { return !chosen[o] })
	l.Scratch = append(l.Scratch, l.scratchOf[call.f]...)
}

// isInIrregularCycle reports whether b, which has the given scopes around it, may run twice in one of the innermost.
// That takes a cycle with several entries, which only a goto can make.
func (b *Block) isInIrregularCycle(around []*scope) bool {
	seen := map[*Block]bool{}
	if len(around) > 0 && around[0].loop != nil {
		seen[around[0].loop.Header] = true
	}
	var returns func(*Block) bool
	returns = func(next *Block) bool {
		if seen[next] {
			return false
		}
		seen[next] = true
		return next == b || slices.ContainsFunc(next.Succs, returns)
	}
	return slices.ContainsFunc(b.Succs, returns)
}

// isCarried reports whether the address of an object of f may come round a cycle: in a phi, or in memory that is not
// allocated anew with the object.
func (l *Lifetimes) isCarried(f *Func, o *Value) bool {
	for v := range f.Values {
		if _, points := l.values[v][o]; points && v.Op == Phi && v.Block.Dominates(o.Block) {
			return true
		}
	}
	for holder, cells := range l.contents {
		for _, held := range cells {
			if _, points := held[o]; points && (holder == nil || holder.Block != o.Block) {
				return true
			}
		}
	}
	return false
}

// allocatedBy returns the objects that v may leave in its own thread's arena.
func (l *Lifetimes) allocatedBy(v *Value) (made []*Value) {
	switch {
	case v.Op == Call:
		for _, f := range l.callees[v.Aux.(*Func)] {
			made = append(made, l.scratchOf[f]...)
		}
		if !v.IsCaught() { // A callee releases what does not survive it, unless it panics.
			made = slices.DeleteFunc(made, func(o *Value) bool { return !l.calls[v.Aux.(*Func)].survivors[o] })
		}
	case (v.Op == Alloca || v.Op == Allocate) && slices.Contains(l.Scratch, v):
		made = []*Value{v}
	}
	return made
}

// Recurses reports whether a function of the kernel may call itself.
func (l *Lifetimes) Recurses() bool { return slices.ContainsFunc(l.funcs, l.isRecursive) }

func (l *Lifetimes) isRecursive(f *Func) bool {
	for v := range f.Values {
		if v.Op == Call && slices.Contains(l.callees[v.Aux.(*Func)], f) {
			return true
		}
	}
	return false
}
