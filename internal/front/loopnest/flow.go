package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A state is one path through the kernel, or several that have been joined.
type state struct {
	block  *Block
	values []value // by cell
	ended  bool    // no execution gets here
}

// An unborn is the value of a cell that was made on another path.
type unborn struct{}

func (unborn) isValue() {}

func (s *state) get(c *cell) value {
	if c.id >= len(s.values) {
		return unborn{}
	}
	return s.values[c.id]
}

func (s *state) set(c *cell, v value) {
	for len(s.values) <= c.id {
		s.values = append(s.values, unborn{})
	}
	s.values[c.id] = v
}

// fork returns a copy of s that goes on in a block.
func (x *executor) fork(s state, b *Block) state {
	x.spend(1 + len(s.values)/32)
	return state{b, slices.Clone(s.values), s.ended}
}

// end ends the current path. The rest of an expression is evaluated in a block that nothing holds.
func (x *executor) end() {
	x.state = x.fork(x.state, new(Block))
	x.ended = true
}

// A jump is a path that has left by break, continue or return.
type jump struct {
	state
	token  token.Token
	target ast.Stmt // the loop, the switch or the function's body
}

func (x *executor) jump(tok token.Token, target ast.Stmt) {
	if !x.ended {
		x.jumps = append(x.jumps, jump{x.state, tok, target})
	}
	x.end()
}

// arrivals removes the jumps to a target from those after the first mark, and returns their states.
func (x *executor) arrivals(mark int, tok token.Token, target ast.Stmt) (states []state) {
	others := slices.DeleteFunc(x.jumps[mark:], func(j jump) bool {
		if j.token == tok && j.target == target {
			states = append(states, j.state)
		}
		return j.token == tok && j.target == target
	})
	x.jumps = x.jumps[:mark+len(others)]
	return states
}

func (x *executor) newGuard(parent *Block, cond *Term) *Guard {
	g := &Guard{cond, &Block{parent: parent, cond: cond}, &Block{parent: parent, cond: x.not(cond)}}
	parent.Guards = append(parent.Guards, g)
	return g
}

// branch executes one function where cond holds, and the other where it does not.
func (x *executor) branch(cond *Term, then, otherwise func()) {
	switch cond {
	case x.yes:
		then()
		return
	case x.no:
		otherwise()
		return
	}
	entry, mark := x.state, len(x.jumps)
	g := x.newGuard(entry.block, cond)
	x.state = x.fork(entry, g.Then)
	then()
	first := x.state
	x.state = x.fork(entry, g.Else)
	otherwise()
	x.join(entry.block, mark, first, x.state)
}

// maybe executes code that need not run.
func (x *executor) maybe(code func()) { x.branch(unknown(types.Bool), code, func() {}) }

// join goes on from the states that have come out of a statement. The statement began in the block
// entry, when there were mark jumps.
func (x *executor) join(entry *Block, mark int, states ...state) {
	states = slices.DeleteFunc(states, func(s state) bool { return s.ended })
	if len(states) == 0 {
		x.end()
		return
	}
	x.state = states[len(states)-1]
	reached, inLoop := x.pathTo(x.block, entry)
	for _, s := range slices.Backward(states[:len(states)-1]) {
		cond, _ := x.pathTo(s.block, entry)
		reached = x.either(cond, reached)
		for id, v := range s.values {
			switch {
			case id >= len(x.values):
				x.values = append(x.values, v)
			case x.values[id] == unborn{}:
				x.values[id] = v
			case v != unborn{} && v != x.values[id]:
				x.values[id] = x.merge(cond, v, x.values[id])
			}
		}
	}
	if len(x.jumps) == mark { // Every path that has not panicked is here.
		x.block = entry
	} else if len(states) > 1 || inLoop {
		x.block = x.newGuard(entry, reached).Then
	}
}

// pathTo returns the condition under which control gets from the block entry to b, and whether
// that leads into a loop.
func (x *executor) pathTo(b, entry *Block) (cond *Term, inLoop bool) {
	for cond = x.yes; b != entry; b = b.parent {
		if b.cond == nil {
			cond, inLoop = unknown(types.Bool), true
		} else {
			cond = x.both(b.cond, cond)
		}
	}
	return cond, inLoop
}

// hoist moves the accesses that both blocks of a guard have to the block around it.
func hoist(b *Block) {
	for _, l := range b.Loops {
		hoist(l.Body)
	}
	for _, g := range b.Guards {
		hoist(g.Then)
		hoist(g.Else)
		for _, a := range g.Then.Accesses {
			if slices.ContainsFunc(g.Else.Accesses, a.isLike) {
				b.Accesses = append(b.Accesses, a)
			}
		}
		isHoisted := func(a Access) bool { return slices.ContainsFunc(b.Accesses, a.isLike) }
		g.Then.Accesses, g.Else.Accesses = slices.DeleteFunc(g.Then.Accesses, isHoisted), slices.DeleteFunc(g.Else.Accesses, isHoisted)
	}
}

func (a Access) isLike(b Access) bool { return a.Place == b.Place && a.Write == b.Write }
