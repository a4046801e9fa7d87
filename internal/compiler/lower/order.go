package lower

import (
	"go/ast"
	"go/token"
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
	case *ssa.UnOp, *ssa.BinOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Convert, *ssa.ChangeType:
		return needsWaiting || encloses(statement, instr.Pos())
	case *ssa.Store:
		literal, ok := baseOf(instr.Addr).(*ssa.Alloc)
		return needsWaiting && ok && encloses(statement, literal.Pos())
	}
	return false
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
