package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Package ssa has instructions for some expressions that Go never evaluates. This file finds those, since they
// must not panic.

// unevaluatedOperands returns the instructions of a block that compute the operand of unsafe.Sizeof, Alignof or
// Offsetof. Go never evaluates it, so unsafe.Sizeof(s[0]) does not panic for an empty s. But in a generic
// function the call is no constant, and package ssa treats it like any other.
func unevaluatedOperands(b *ssa.BasicBlock) map[ssa.Instruction]bool {
	unevaluated := map[ssa.Instruction]bool{}
	var mark func(operand ssa.Value, lparen token.Pos)
	mark = func(operand ssa.Value, lparen token.Pos) {
		instr, ok := operand.(ssa.Instruction)
		_, isPhi := operand.(*ssa.Phi)
		// What is computed before the parenthesis is a variable's value, and its statement does run.
		if !ok || isPhi || instr.Block() != b || instr.Pos().IsValid() && instr.Pos() < lparen || len(*operand.Referrers()) > 1 {
			return
		}
		unevaluated[instr] = true
		for _, inner := range instr.Operands(nil) {
			mark(*inner, lparen)
		}
	}
	for _, instr := range b.Instrs {
		if call, ok := instr.(*ssa.Call); ok {
			if builtin, ok := call.Call.Value.(*ssa.Builtin); ok && slices.Contains([]string{"Sizeof", "Alignof", "Offsetof"}, builtin.Name()) {
				mark(call.Call.Args[0], call.Pos())
			}
		}
	}
	return unevaluated
}

// unevaluatedRanges returns the function's range expressions that Go does not evaluate: those whose length is a
// constant, in a loop with at most one variable. So "for i := range *p" does not panic if p is nil.
func (f *function) unevaluatedRanges() (list []ast.Expr) {
	pkg := packageOf(f.fn)
	if pkg == nil || f.fn.Syntax() == nil {
		return nil
	}
	info := f.sources[pkg.Pkg].Info
	for n := range ast.Preorder(f.fn.Syntax()) {
		loop, ok := n.(*ast.RangeStmt)
		if ok && loop.Value == nil && hasConstantLength(info, loop.X) {
			list = append(list, loop.X)
		}
	}
	return list
}

// hasConstantLength reports whether len(x) is a constant, for an x that is no string.
func hasConstantLength(info *types.Info, x ast.Expr) bool {
	t := info.TypeOf(x)
	if isPointer(t) {
		t = elementOf(t)
	}
	_, isConstant := t.Underlying().(*types.Array)
	ast.Inspect(x, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			isConstant = isConstant && (info.Types[n.Fun].IsType() || info.Types[n].Value != nil)
			return info.Types[n].Value == nil
		case *ast.UnaryExpr:
			isConstant = isConstant && n.Op != token.ARROW
		case *ast.FuncLit:
			return false
		}
		return true
	})
	return isConstant
}

// addUnevaluated adds the instructions of a block that only compute one of the expressions to unevaluated.
func addUnevaluated(unevaluated map[ssa.Instruction]bool, b *ssa.BasicBlock, expressions []ast.Expr) {
	isEvaluated := func(user ssa.Instruction) bool { return !unevaluated[user] }
	for _, instr := range slices.Backward(b.Instrs) {
		inside := slices.ContainsFunc(expressions, func(x ast.Expr) bool { return x.Pos() <= instr.Pos() && instr.Pos() < x.End() })
		switch v := instr.(type) {
		case *ssa.Store: // to a composite literal
			unevaluated[instr] = unevaluated[instr] || inside
		case *ssa.UnOp, *ssa.BinOp, *ssa.Field, *ssa.FieldAddr, *ssa.Index, *ssa.IndexAddr, *ssa.Slice, *ssa.SliceToArrayPointer,
			*ssa.TypeAssert, *ssa.Convert, *ssa.ChangeType, *ssa.MakeInterface:
			users := *v.(ssa.Value).Referrers()
			isImplicit := !instr.Pos().IsValid() && len(users) > 0
			if (inside || isImplicit) && !slices.ContainsFunc(users, isEvaluated) {
				unevaluated[instr] = true
			}
		}
	}
}
