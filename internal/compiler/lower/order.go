package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The language does not say whether x + f() reads x before the call or after it. Package ssa reads from left to
// right. Gc, the standard Go compiler, makes a statement's calls first, and a program that has been tested with
// gc may depend on that. This file reorders instructions to match.

// inGCOrder returns the instructions of a block in the order in which gc evaluates them. An instruction that
// only reads, computes or fills a composite literal waits until another needs its result, or until its
// statement has made its last call.
func inGCOrder(b *ssa.BasicBlock) (order []ssa.Instruction) {
	// nextCall[i] is the statement of the first call at or after instruction i.
	nextCall := make([]ast.Node, len(b.Instrs)+1)
	for i, instr := range slices.Backward(b.Instrs) {
		if _, isCall := instr.(*ssa.Call); isCall {
			nextCall[i] = statementAt(b.Parent().Syntax(), instr.Pos())
		} else {
			nextCall[i] = nextCall[i+1]
		}
	}
	var waiting []ssa.Instruction
	for i, instr := range b.Instrs {
		needsWaiting := slices.ContainsFunc(waiting, func(earlier ssa.Instruction) bool { return needs(instr, earlier) })
		if canWait(instr, nextCall[i], needsWaiting) {
			waiting = append(waiting, instr)
			continue
		}
		due := []ssa.Instruction{instr} // instr and the waiting instructions that it needs, in reverse order
		for j, earlier := range slices.Backward(waiting) {
			if slices.ContainsFunc(due, func(later ssa.Instruction) bool { return needs(later, earlier) }) {
				due, waiting = append(due, earlier), slices.Delete(waiting, j, j+1)
			}
		}
		slices.Reverse(due)
		order = append(order, due...)
		if nextCall[i+1] != nextCall[i] {
			order, waiting = append(order, waiting...), nil
		}
	}
	return order
}

// canWait reports whether gc evaluates instr only after the calls of statement. needsWaiting says that instr
// depends on an instruction that is already waiting.
func canWait(instr ssa.Instruction, statement ast.Node, needsWaiting bool) bool {
	switch instr := instr.(type) {
	case *ssa.UnOp, *ssa.BinOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Convert, *ssa.ChangeType,
		*ssa.MakeInterface, *ssa.ChangeInterface:
		return (needsWaiting || encloses(statement, instr.Pos())) && !isBoxedEarly(instr.(ssa.Value)) && !convertsEarly(instr)
	case *ssa.Store:
		literal, ok := baseOf(instr.Addr).(*ssa.Alloc)
		return needsWaiting && ok && encloses(statement, literal.Pos())
	}
	return false
}

// convertsEarly reports whether instr is a conversion that gc orders like a call: of a string to a slice, or of a rune to
// a string.
func convertsEarly(instr ssa.Instruction) bool {
	c, ok := instr.(*ssa.Convert)
	return ok && (is(c.X.Type(), types.IsString) && !is(c.Type(), types.IsString) || is(c.X.Type(), types.IsInteger) && is(c.Type(), types.IsString))
}

// isBoxedEarly reports whether v is converted to an interface, and gc copies it for that before it makes the
// later calls of the statement. It does so if it passes the value to its runtime by address, unless the value
// already lies in memory. A local variable that only closures capture does not, provided that gc inlines them,
// which is assumed here.
func isBoxedEarly(v ssa.Value) bool {
	isBoxed := slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		_, ok := user.(*ssa.MakeInterface)
		return ok
	})
	if !isBoxed || isBoxedByValue(v.Type()) {
		return false
	}
	load, ok := v.(*ssa.UnOp)
	if !ok || load.Op != token.MUL {
		return true
	}
	variable, ok := load.X.(*ssa.Alloc)
	return ok && !isAddressTaken(variable)
}

// isAddressTaken reports whether an address is used for more than loads, stores and the captures of closures.
func isAddressTaken(address ssa.Value) bool {
	return slices.ContainsFunc(*address.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.UnOp, *ssa.MakeClosure:
			return false
		case *ssa.Store:
			return user.Val == address
		case *ssa.FieldAddr:
			return isAddressTaken(user)
		}
		return true
	})
}

// isBoxedByValue reports whether gc's runtime has a function that takes a t itself to make an interface of it.
// It has those for strings, slices, and aligned words of 2, 4 or 8 bytes without a pointer.
func isBoxedByValue(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Struct:
		if u.NumFields() == 1 {
			return isBoxedByValue(u.Field(0).Type())
		}
	case *types.Array:
		if u.Len() == 1 {
			return isBoxedByValue(u.Elem())
		}
	case *types.Slice:
		return true
	case *types.Basic:
		if is(t, types.IsString) {
			return true
		}
	default:
		return false
	}
	size := Sizeof(t)
	return size > 1 && size == sizes.Alignof(t) && t.Underlying() != types.Typ[types.UnsafePointer]
}

// needs reports whether instr uses the result of earlier, or the composite literal that earlier stores into.
func needs(instr, earlier ssa.Instruction) bool {
	store, fills := earlier.(*ssa.Store)
	return slices.ContainsFunc(instr.Operands(nil), func(operand *ssa.Value) bool {
		def, _ := (*operand).(ssa.Instruction)
		return def == earlier || fills && baseOf(*operand) == baseOf(store.Addr)
	})
}

// baseOf strips field selections and indexing from an address: for &x.f[i] it returns x.
func baseOf(address ssa.Value) ssa.Value {
	switch part := address.(type) {
	case *ssa.FieldAddr:
		return baseOf(part.X)
	case *ssa.IndexAddr:
		return baseOf(part.X)
	}
	return address
}

func encloses(n ast.Node, pos token.Pos) bool { return n != nil && n.Pos() <= pos && pos < n.End() }

// statementAt returns the unit of evaluation that contains pos: an assignment, return or variable declaration,
// or else the outermost expression, such as the condition of an if. It returns nil for synthetic code.
func statementAt(function ast.Node, pos token.Pos) (statement ast.Node) {
	if function == nil {
		return nil
	}
	ast.Inspect(function, func(n ast.Node) bool {
		if !encloses(n, pos) {
			return false
		}
		switch n.(type) {
		case *ast.AssignStmt, *ast.ReturnStmt, *ast.ValueSpec:
			statement = n
		case ast.Stmt:
			statement = nil
		case ast.Expr:
			if statement == nil {
				statement = n
			}
		}
		return true
	})
	return statement
}
