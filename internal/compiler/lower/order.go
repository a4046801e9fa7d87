package lower

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// The language does not say whether x + f() reads x before the call or after it. Package ssa reads
// from left to right. Gc makes a statement's calls first, and a program that has been tested with
// it may depend on that.

// inOrderOfGC returns the instructions of a block, with those that only read, compute or fill a
// literal put off until something needs them, or their statement has made its last call.
func inOrderOfGC(b *ssa.BasicBlock) (order []ssa.Instruction) {
	// ahead has for each instruction the statement of the next call, from that one on.
	ahead := make([]ast.Node, len(b.Instrs)+1)
	for i, instr := range slices.Backward(b.Instrs) {
		if _, isCall := instr.(*ssa.Call); isCall {
			ahead[i] = statementAt(b.Parent().Syntax(), instr.Pos())
		} else {
			ahead[i] = ahead[i+1]
		}
	}
	var waiting []ssa.Instruction
	for i, instr := range b.Instrs {
		follows := slices.ContainsFunc(waiting, func(earlier ssa.Instruction) bool { return needs(instr, earlier) })
		if canWait(instr, ahead[i], follows) {
			waiting = append(waiting, instr)
			continue
		}
		due := []ssa.Instruction{instr} // the last first
		for j, earlier := range slices.Backward(waiting) {
			if slices.ContainsFunc(due, func(later ssa.Instruction) bool { return needs(later, earlier) }) {
				due, waiting = append(due, earlier), slices.Delete(waiting, j, j+1)
			}
		}
		slices.Reverse(due)
		order = append(order, due...)
		if ahead[i+1] != ahead[i] {
			order, waiting = append(order, waiting...), nil
		}
	}
	return order
}

// canWait reports whether gc leaves an operation of a statement for after its calls. follows says
// that it needs one that waits.
func canWait(instr ssa.Instruction, statement ast.Node, follows bool) bool {
	switch instr := instr.(type) {
	case *ssa.UnOp, *ssa.BinOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Convert, *ssa.ChangeType:
		return follows || encloses(statement, instr.Pos())
	case *ssa.Store:
		literal, ok := baseOf(instr.Addr).(*ssa.Alloc)
		return follows && ok && encloses(statement, literal.Pos())
	}
	return false
}

// needs reports whether an instruction uses the value of an earlier one, or the literal that it fills.
func needs(instr, earlier ssa.Instruction) bool {
	store, fills := earlier.(*ssa.Store)
	return slices.ContainsFunc(instr.Operands(nil), func(operand *ssa.Value) bool {
		def, _ := (*operand).(ssa.Instruction)
		return def == earlier || fills && baseOf(*operand) == baseOf(store.Addr)
	})
}

// baseOf returns what an address is that of a field or element of.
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

// statementAt returns what is evaluated together with a position in a function: a simple statement,
// or one expression of any other. It is nil for what the source does not spell out.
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
