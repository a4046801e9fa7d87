package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// warnOfLostWrites warns if a kernel assigns to an implicitly firstprivate
// variable that the host reads afterwards. The kernel changes only its own
// copy.
func (f *file) warnOfLostWrites(r *region) {
	for _, c := range r.plan.captures {
		if c.mode == byValue && c.kind() == "" && c.assigned.IsValid() && !r.incomplete && f.isReadAfter(r, c) {
			f.warnf(c.assigned, "%s is implicitly firstprivate, so the host will not see this write; add %s", c, lostWriteAdvice(c))
		}
	}
}

// warnOfKeptCopies warns if the kernel may store the address of a variable that
// cannot be shared with the host. The kernel's copy lies in the launch's
// parameters, which the next launch reuses.
func (sc *captureFinder) warnOfKeptCopies() {
	for _, c := range sc.kernel.plan.captures {
		if i := slices.IndexFunc(c.uses, sc.takesAddress); i >= 0 && c.mode == byValue && sc.analysis.KeepsVariables {
			sc.warnf(c.uses[i].expr.Pos(), "this refers to the kernel's own copy of %s, which ends with the kernel; to keep it, copy it to a variable declared in the kernel", c)
		}
	}
}

func lostWriteAdvice(c *capture) string {
	if is[*types.Pointer](c.typ) || isBasic(c.typ, types.IsString) {
		return "firstprivate(" + c.String() + ") if that is meant"
	}
	return "map(tofrom: " + c.String() + ") or a reduction"
}

// isReadAfter reports whether the host, or a later launch of r, may read a
// capture after r, before overwriting it.
func (f *file) isReadAfter(r *region, c *capture) (read bool) {
	v := c.variable
	if addressed, _ := f.otherNames(v, r); addressed || v.Kind() == types.PackageVar || v.Kind() == types.ResultVar {
		return true
	}
	// In a loop, what comes before the region also comes after it. So it is in a
	// closure, which may be called again, and after a label.
	from, overwritten, mayJump := r.end(), false, false
	closureEnd := f.syntax.End() // of the innermost closure around r; what follows it may run before r
	repeatFrom := func(pos token.Pos) {
		from = min(from, pos)
		read = read || !c.isAssignedFirst()
	}
	ast.PreorderStack(f.syntax, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.ForStmt: // A variable of its header passes its value on to the next iteration.
			if v.Pos() < n.Body.Pos() && n.Pos() < r.Pos && r.Pos < n.End() {
				repeatFrom(n.Pos())
			}
		case *ast.RangeStmt:
			if v.Pos() < n.Pos() && n.Pos() < r.Pos && r.Pos < n.End() {
				repeatFrom(n.Pos())
			}
		case *ast.FuncLit:
			if v.Pos() < n.Pos() && n.Pos() < r.Pos && r.Pos < n.End() {
				closureEnd = n.End()
				if !isCalledAtOnce(n, stack) {
					repeatFrom(n.Pos())
				}
			}
		case *ast.LabeledStmt:
			if v.Pos() < n.Pos() && n.Pos() < r.Pos && isJumpedToFrom(r, n.Label.Name) {
				repeatFrom(n.Pos())
			}
		case *ast.BranchStmt:
			mayJump = mayJump || n.Pos() >= r.end() && leavesStatementAround(r, n, stack)
		case *ast.Ident:
			if f.Info.Uses[n] != v || r.contains(n.Pos()) || overwritten {
				break
			}
			inClosure := slices.ContainsFunc(stack, func(outer ast.Node) bool { // A closure may be called at any time.
				literal, ok := outer.(*ast.FuncLit)
				return ok && v.Pos() < literal.Pos() && literal.End() < r.Pos
			})
			if n.Pos() < from && !inClosure {
				break
			}
			assign, ok := stack[len(stack)-1].(*ast.AssignStmt)
			if !ok || assign.Tok != token.ASSIGN || !slices.Contains(assign.Lhs, ast.Expr(n)) {
				read = true
			} else if block, ok := stack[len(stack)-2].(*ast.BlockStmt); ok && n.Pos() > r.Pos && block.Pos() < r.Pos {
				overwritten = !mayJump && n.Pos() < closureEnd && replaces(assign, n)
			}
		}
		return !read
	})
	for _, later := range f.regions {
		for e := range expressions(later.Directive) {
			for n := range ast.Preorder(e.Node) {
				id, _ := n.(*ast.Ident)
				read = read || !overwritten && later.Pos >= from && !r.contains(later.Pos) && f.Info.Uses[id] == v
			}
		}
	}
	return read
}

// replaces reports whether an assignment gives target a value, and does not read it.
func replaces(assign *ast.AssignStmt, target ast.Expr) bool {
	return assign.Tok == token.ASSIGN && slices.Contains(assign.Lhs, target) &&
		!slices.ContainsFunc(slices.Concat(assign.Lhs, assign.Rhs), func(e ast.Expr) bool { return e != target && mentions(e, target) })
}

// leavesStatementAround reports whether a jump after r, inside the nodes of stack,
// may skip the rest of a block that holds r.
func leavesStatementAround(r *region, jump *ast.BranchStmt, stack []ast.Node) bool {
	for _, outer := range slices.Backward(stack) {
		switch outer.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
			return jump.Label != nil || outer.Pos() < r.Pos
		case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
			if jump.Tok != token.CONTINUE {
				return jump.Label != nil || outer.Pos() < r.Pos
			}
		}
	}
	return true
}

// isAssignedFirst reports whether the kernel gives c a value before each use of it,
// as it does for a scratch variable.
func (c *capture) isAssignedFirst() bool {
	var assignedUntil token.Pos
	for _, u := range c.uses {
		switch parent, outer := u.parent(); parent := parent.(type) {
		case *ast.AssignStmt:
			if replaces(parent, u.expr) && len(outer) > 0 {
				assignedUntil = max(assignedUntil, outer[len(outer)-1].End())
			} else if replaces(parent, u.expr) { // It is the kernel's only statement.
				assignedUntil = parent.End()
			}
		case *ast.RangeStmt:
			if parent.X != u.expr {
				assignedUntil = max(assignedUntil, parent.End())
			}
		}
		if u.expr.Pos() >= assignedUntil {
			return false
		}
	}
	return true
}

// isCalledAtOnce reports whether a function literal is called where it stands.
func isCalledAtOnce(literal *ast.FuncLit, stack []ast.Node) bool {
	call, ok := stack[len(stack)-1].(*ast.CallExpr)
	return ok && call.Fun == literal
}

// isJumpedToFrom reports whether a goto after r leads to a label.
func isJumpedToFrom(r *region, label string) bool {
	for n := range ast.Preorder(r.function) {
		if jump, ok := n.(*ast.BranchStmt); ok && jump.Tok == token.GOTO && jump.Label.Name == label && jump.Pos() >= r.end() {
			return true
		}
	}
	return false
}

// warnOfRaces warns of writes to one shared variable by every iteration of a parallel loop.
func (f *file) warnOfRaces(r *region) {
	if !r.effective.Has(directive.Distribute|directive.For) || r.loops == nil || r.incomplete {
		return
	}
	// What is declared or made private inside the region that starts the threads is not shared.
	level := directive.Parallel
	if r.effective.Has(directive.Distribute) && !r.effective.Has(directive.Parallel) {
		level = directive.Teams
	}
	starter := r
	if !r.effective.Has(level) {
		starter = r.enclosing(level)
	}
	private := map[key]bool{}
	addPrivate := func(r *region) {
		for c, item := range items(r.Directive, privatising...) {
			k, _ := f.clauseKey(c, item)
			private[k] = private[k] || privatises(c.Kind, r.effective)
		}
	}
	for p := r; p != nil; p = p.parent {
		addPrivate(p)
		if p == starter {
			break
		}
	}
	isShared := func(v *types.Var) bool {
		return v.Kind() == types.PackageVar || starter != nil && !starter.contains(v.Pos())
	}
	var lockedUntil token.Pos
	ast.PreorderStack(r.loops[len(r.loops)-1].body, nil, func(n ast.Node, stack []ast.Node) bool {
		if n.Pos() < lockedUntil {
			return false
		}
		if call, ok := n.(*ast.CallExpr); ok && calleeName(call) != nil && calleeName(call).Name == "Lock" && len(stack) > 1 {
			lockedUntil = stack[len(stack)-2].End() // Assume that the lock is held to the end of the block.
		}
		s, _ := n.(ast.Stmt)
		for inner := f.governing[s]; inner != nil; inner = inner.inner {
			if inner.effective.Has(directive.Atomic | directive.Critical | directive.Single | directive.Masked | directive.Target) {
				return false
			}
			addPrivate(inner)
		}
		if branch, ok := n.(*ast.IfStmt); ok {
			if cond, ok := ast.Unparen(branch.Cond).(*ast.BinaryExpr); ok && cond.Op == token.EQL && (f.selectsOneThread(r, cond.X) || f.selectsOneThread(r, cond.Y)) {
				return false
			}
		}
		for _, target := range targetsOf(n) {
			if k, ok := f.fixedTarget(target, private); ok && isShared(k.variable) {
				f.warnf(target.Pos(), "every iteration of this parallel loop may write %s, which is shared; %s", types.ExprString(target), f.raceAdvice(n, target))
			}
		}
		_, isFunc := n.(*ast.FuncLit)
		return !isFunc
	})
}

// selectsOneThread reports whether e is a loop's index or a thread query, so
// that a test such as e == 0 singles out one iteration or thread.
func (f *file) selectsOneThread(r *region, e ast.Expr) bool {
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok {
		fn, ok := f.callee(call).(*types.Func)
		return ok && queryOf(fn) != ""
	}
	k, _ := f.keyOf(e)
	return slices.ContainsFunc(slices.Concat(r.loops, r.rest), func(l *loop) bool { return l.index != nil && f.Info.Defs[l.index] == k.variable })
}

// fixedTarget returns the variable of e, if e is the same memory in every iteration and
// no part of it is private.
func (f *file) fixedTarget(e ast.Expr, private map[key]bool) (key, bool) {
	k, isKey := f.keyOf(e)
	if isKey && private[k] {
		return k, false
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		if f.Info.Types[e.Index].Value != nil {
			return f.fixedTarget(e.X, private)
		}
	case *ast.StarExpr:
		return f.fixedTarget(e.X, private)
	case *ast.SelectorExpr:
		if f.Info.Selections[e] != nil {
			return f.fixedTarget(e.X, private)
		}
	}
	return k, isKey
}

// dropLesserWarnings removes a warning if an error or a later warning has the
// same position. Of two warnings about one write, the later is the warning of a
// race.
func (t *translator) dropLesserWarnings() {
	all := slices.Clone(t.diagnostics)
	t.diagnostics = t.diagnostics[:0]
	for i, d := range all {
		same := func(other Diagnostic) bool { return other.Pos == d.Pos }
		if !d.Warning || !slices.ContainsFunc(all[i+1:], same) && !slices.ContainsFunc(all[:i], func(e Diagnostic) bool { return same(e) && !e.Warning }) {
			t.diagnostics = append(t.diagnostics, d)
		}
	}
}

// raceAdvice returns the advice for a statement that writes a shared target.
func (f *file) raceAdvice(s ast.Node, target ast.Expr) string {
	stmt, _ := s.(ast.Stmt)
	_, source, assignment := splitAssignment(stmt)
	operator := map[token.Token]string{token.INC: "+", token.DEC: "+", token.ADD_ASSIGN: "+", token.SUB_ASSIGN: "+",
		token.MUL_ASSIGN: "*", token.AND_ASSIGN: "&", token.OR_ASSIGN: "|", token.XOR_ASSIGN: "^"}[assignment]
	if call, ok := source.(*ast.CallExpr); ok && assignment == token.ASSIGN && mentions(call, target) {
		if builtin, ok := f.callee(call).(*types.Builtin); ok && (builtin.Name() == "min" || builtin.Name() == "max") {
			operator = builtin.Name()
		}
	}
	if operator == "" || !isBasic(f.typeOf(target), types.IsNumeric) {
		return "use reduction, atomic, critical or private"
	}
	return "add reduction(" + operator + ": " + types.ExprString(target) + "), or use atomic or critical"
}

// warnOfUnusedReductions warns of a reduction on a variable that the region
// never names. The region may then be updating the shared variable through an
// alias or a closure.
func (f *file) warnOfUnusedReductions(r *region) {
	for c, item := range items(r.Directive, directive.Reduction) {
		k, _ := f.clauseKey(c, item)
		if f.operand(item).isElement {
			f.warnOfOtherElements(r, k, item)
		}
		used, otherwise := false, false
		for n := range ast.Preorder(r.stmt) {
			if e, ok := n.(ast.Expr); ok {
				other, isKey := f.keyOf(e)
				used = used || isKey && other == k
				otherwise = otherwise || isKey && (other.variable == k.variable || is[*types.Signature](other.variable.Type()))
			}
		}
		if otherwise && !used {
			f.warnf(item.Pos, "the region never names %s, so it does not use the private copy that reduction gives it", item.Text)
		}
	}
}

// warnOfOtherElements warns if a region has a reduction on one element of the
// variable k, and updates an element that is spelled differently but may be the same.
func (f *file) warnOfOtherElements(r *region, k key, item *directive.Item) {
	for n := range ast.Preorder(r.stmt) {
		s, _ := n.(ast.Stmt)
		target, _, operator := splitAssignment(s)
		e, _ := ast.Unparen(target).(*ast.IndexExpr)
		if e == nil || operator == token.ASSIGN || f.Info.Types[e.Index].Value != nil {
			continue
		}
		isReduced := false
		for _, other := range items(r.Directive, directive.Reduction) {
			isReduced = isReduced || f.sameElement(e, other.Expr.Node)
		}
		if base, _ := f.keyOf(e.X); base == k && !isReduced {
			f.warnf(e.Pos(), "the reduction on %s does not apply to %s, even if that is the same element; name a section instead", item.Text, types.ExprString(e))
		}
	}
}

// warnOfSharedLoopVariables warns if a loop's variable outlives an iteration in a
// file from before Go 1.22. There serial Go has one variable for all
// iterations, but each thread has its own.
func (f *file) warnOfSharedLoopVariables(r *region) {
	if !f.isOlderThan("go1.22") || !r.effective.Has(directive.Distribute|directive.For|directive.Tile) {
		return
	}
	ast.PreorderStack(r.stmt, nil, func(n ast.Node, stack []ast.Node) bool {
		id, _ := n.(*ast.Ident)
		v := f.Info.Uses[id]
		if v == nil || !slices.ContainsFunc(r.loops, func(l *loop) bool { return f.Info.Defs[l.index] == v || f.Info.Defs[l.value] == v }) {
			return true
		}
		isReference := false
		for _, outer := range slices.Backward(stack) {
			outlives := false
			switch outer := outer.(type) {
			case *ast.FuncLit:
				isReference = true
			case *ast.UnaryExpr:
				isReference = isReference || outer.Op == token.AND && ast.Unparen(outer.X) == id
			case *ast.CallExpr:
				_, isBuiltin := f.callee(outer).(*types.Builtin)
				isReference = isReference && isBuiltin
			case *ast.AssignStmt:
				outlives = outer.Tok == token.ASSIGN
			case *ast.SendStmt:
				outlives = true
			}
			if isReference && outlives {
				f.warnf(id.Pos(), "a reference to %s outlives its iteration; before Go 1.22 all iterations share %[1]s, but here each thread has its own; add %[1]s := %[1]s", id.Name)
				break
			}
		}
		return true
	})
}

// warnOfRecover warns of a call of recover in a region that becomes a function of
// its own, where it cannot see a panic.
func (f *file) warnOfRecover(r *region) {
	ast.Inspect(r.stmt, func(n ast.Node) bool {
		if call, ok := n.(*ast.CallExpr); ok && r.effective.Has(outlined|directive.Critical) && f.callee(call) == types.Universe.Lookup("recover") {
			f.warnf(call.Pos(), "recover stops no panic inside %q; call it before the directive, and use its result here", r.Constructs)
		}
		_, isFunc := n.(*ast.FuncLit)
		return !isFunc
	})
}

// warnOfClonedTypes warns if a function declares a type whose values may meet
// those of the function's clone in an interface. The clone's is another type.
func (f *file) warnOfClonedTypes(fn *function) {
	holdsInterface := func(v *types.Var) bool { return effects.MayHoldInterface(v.Type()) }
	sig := fn.obj.Signature()
	exchanges := sig.Recv() != nil && holdsInterface(sig.Recv()) ||
		slices.ContainsFunc(slices.Concat(slices.Collect(sig.Params().Variables()), slices.Collect(sig.Results().Variables())), holdsInterface)
	var declared []*ast.TypeSpec
	for n := range ast.Preorder(fn.Decl.Body) {
		switch n := n.(type) {
		case *ast.TypeSpec:
			if !n.Assign.IsValid() && !types.IsInterface(f.Info.Defs[n.Name].Type()) {
				declared = append(declared, n)
			}
		case *ast.Ident:
			v, _ := f.Info.Uses[n].(*types.Var)
			exchanges = exchanges || v != nil && v.Kind() == types.PackageVar && holdsInterface(v)
		}
	}
	if exchanges && declared != nil {
		f.warnf(declared[0].Pos(), "regions call a clone of %s, whose %s is another type, so an interface from one does not match the other's; declare %[2]s outside the function",
			fn.Decl.Name.Name, declared[0].Name.Name)
	}
}

// warnOfPrivateRange warns if a kernel's loop takes its values from a variable that
// is private, and so never reaches the device.
func (f *file) warnOfPrivateRange(r *region) {
	for c, item := range items(r.Directive, directive.Private) {
		private, _ := f.clauseKey(c, item)
		for _, l := range r.loops {
			if l.value == nil || !r.effective.Has(directive.Target) {
				continue
			}
			if k, ok := f.keyOf(l.over); ok && k == private {
				f.warnf(l.value.Pos(), "%s takes its values from the private copy of %s, which are all zero; use firstprivate", l.value.Name, item.Text)
			}
		}
	}
}
