package translate

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
)

// A region is a directive inside a function, with the statement that it governs.
type region struct {
	*directive.Directive
	stmt       ast.Stmt       // the statement with its labels; nil for a stand-alone directive
	inner      *region        // the next directive on the same statement
	parent     *region        // the enclosing region, even from outside a function literal
	function   *ast.BlockStmt // the body of the innermost enclosing function or literal
	owner      *ast.FuncDecl  // the enclosing function declaration, or nil
	hasResults bool           // that function or literal returns values
	incomplete bool           // a clause with a mistake has been dropped
	scopePos   token.Pos      // the position at which names in the clauses are looked up

	// effective is the set of constructs to generate code for. See
	// effectiveConstructs.
	effective directive.Set
	nest
	loopPlan  loopPlan  // set if there are loops
	scan      *scan     // set if threads divide a loop with a scan directive
	frame     *frame    // the frame that holds the region's task or data region
	bodyFrame *frame    // the frame of the region's body, if the region is outlined and needs one
	depth     int       // for target data, the number of enclosing data regions in the same frame
	cancels   []*region // the cancel directives and cancellation points of the loops

	plan *plan // set for a target region
}

func (r *region) end() token.Pos {
	if r.stmt == nil {
		return r.End
	}
	return r.stmt.End()
}

func (r *region) contains(pos token.Pos) bool { return r.Pos <= pos && pos < r.end() }

// maxLevels limits the nesting of directives. It is far above real use; deeper
// nests take the compilers minutes.
const maxLevels = 32

// level returns the nesting depth of r, which is 1 for an outermost region.
func (r *region) level() (n int) {
	for ; r != nil; r = r.parent {
		n++
	}
	return n
}

// outlined is the set of constructs whose statement becomes a function that
// threads run.
const outlined = directive.Target | directive.Teams | directive.Parallel

// exclusive is the set of constructs whose statement is not run by all threads
// of a team together, so that it cannot contain a barrier.
const exclusive = directive.For | directive.Single | directive.Masked | directive.Critical | directive.Atomic

const dataConstructs = directive.TargetData | directive.EnterData | directive.ExitData | directive.Update

// enclosing returns the nearest region around r that is one of the constructs.
func (r *region) enclosing(constructs directive.Set) *region {
	for p := r.parent; p != nil; p = p.parent {
		if p.effective.Has(constructs) {
			return p
		}
	}
	return nil
}

// readDirectives parses the file's directives, attaches each to its statement,
// and checks them.
func (f *file) readDirectives() {
	if len(f.syntax.Comments) == 0 {
		return
	}
	f.current = f.syntax.Package
	src := []byte(f.source(f.syntax.FileStart))
	if !directive.MayContain(src) {
		return
	}
	list, mistakes := directive.Parse(f.Fset, f.syntax, src)
	for _, m := range mistakes {
		f.errorf(m.Pos, "%s", m.Message)
	}
	for _, d := range list {
		f.current = d.Pos
		for e := range expressions(d) {
			f.sources[f.Fset.File(e.Node.Pos())] = e.Source
		}
		if r := f.place(d); r != nil {
			r.incomplete = !f.checkClauses(r)
			f.addRegion(r)
			if r.level() > maxLevels {
				f.errorf(r.Pos, "%q is nested too deeply; the limit is %d directives", r.Constructs, maxLevels)
				break
			}
		}
	}
	for _, r := range f.regions {
		f.current = r.Pos
		f.checkNesting(r)
		f.checkLaunchClause(r)
		f.checkStatement(r)
		f.applyDefault(r)
		f.checkResultsAreShared(r)
		f.assignFrame(r)
		if r.owner != nil { // A kernel that calls the function also reads what these clauses read.
			fn := f.functionOf(f.Info.Defs[r.owner.Name].(*types.Func))
			for e := range expressions(r.Directive) {
				fn.Clauses = append(fn.Clauses, e.Node)
			}
		}
	}
}

// place finds the statement that a directive governs, and returns the new
// region. It returns nil for a declarative directive, which it reads itself,
// and after an error.
func (f *file) place(d *directive.Directive) *region {
	r := &region{Directive: d, scopePos: d.Pos}
	var block *ast.BlockStmt
	var top ast.Decl
	ast.Inspect(f.syntax, func(n ast.Node) bool {
		if _, isFile := n.(*ast.File); !isFile && (n == nil || d.Pos < n.Pos() || n.End() <= d.Pos) {
			return false
		}
		switch n := n.(type) {
		case *ast.FuncDecl:
			top, r.owner, r.function = n, n, n.Body
			r.hasResults = n.Type.Results.NumFields() > 0
		case *ast.GenDecl:
			if top == nil {
				top = n
			}
		case *ast.FuncLit:
			r.function = n.Body
			r.hasResults = n.Type.Results.NumFields() > 0
		case *ast.BlockStmt:
			block = n
		}
		return true
	})
	switch declarative := d.Constructs.Has(directive.Declarative); {
	case declarative && block == nil:
		f.declares = append(f.declares, d)
		f.readDeclaration(d, top)
		return nil
	case declarative:
		f.errorf(d.Pos, "%q must stand among the file's declarations, outside any function", d.Constructs)
		return nil
	case block == nil:
		f.errorf(d.Pos, "%q must stand inside a function", d.Constructs)
		return nil
	}
	list, ok := statementsAt(block, r)
	next := slices.IndexFunc(list, func(s ast.Stmt) bool { return s.End() > d.Pos })
	standsAlone := d.Constructs.Has(directive.StandAlone)
	switch {
	case !ok || next >= 0 && list[next].Pos() < d.Pos && (standsAlone || unlabel(list[next]).Pos() < d.Pos):
		f.errorf(d.Pos, "%q must stand where a statement may", d.Constructs)
	case standsAlone && next < 0 && len(list) > 0 && terminates(list[len(list)-1], f.Info):
		f.errorf(d.Pos, "%q is never reached", d.Constructs)
	case standsAlone:
		f.standAlone[block] = append(f.standAlone[block], r)
		return r
	case next < 0:
		f.errorf(d.Pos, "%q must be followed by the statement that it governs", d.Constructs)
	default:
		r.stmt = list[next]
		return r
	}
	return nil
}

// statementsAt returns the list of statements in block that r stands in. In a
// switch or select, that is the body of one case. It returns false if r is not
// inside any case's body.
func statementsAt(block *ast.BlockStmt, r *region) (list []ast.Stmt, ok bool) {
	list, ok = block.List, true
	for i, s := range block.List {
		var colon token.Pos
		var body []ast.Stmt
		switch s := s.(type) {
		case *ast.CaseClause:
			colon, body = s.Colon, s.Body
		case *ast.CommClause:
			colon, body = s.Colon, s.Body
		default:
			return list, ok
		}
		if i == 0 || s.Pos() < r.Pos {
			list, ok = body, colon < r.Pos
			r.scopePos = min(r.Pos, s.End()-1) // A case's scope ends with its last statement.
		}
	}
	return list, ok
}

func unlabel(s ast.Stmt) ast.Stmt {
	for {
		labeled, ok := s.(*ast.LabeledStmt)
		if !ok {
			return s
		}
		s = labeled.Stmt
	}
}

// addRegion adds r to the file, and links it to the region that encloses it.
// Regions must be added in source order.
func (f *file) addRegion(r *region) {
	if n := len(f.regions); n > 0 {
		r.parent = f.regions[n-1]
	}
	for r.parent != nil && !r.parent.contains(r.Pos) {
		r.parent = r.parent.parent
	}
	switch p := r.parent; {
	case p != nil && r.stmt == nil && r.Pos < unlabel(p.stmt).Pos():
		f.errorf(r.Pos, "%q cannot stand between %q and its statement", r.Constructs, p.Constructs)
	case p != nil && p.stmt == r.stmt:
		p.inner = r
	case r.stmt != nil:
		f.governing[r.stmt] = r
	}
	r.effective = effectiveConstructs(r)
	f.regions = append(f.regions, r)
}

// effectiveConstructs returns r's constructs without simd, and with loop
// replaced by what it means in its context. For example, "parallel loop" is
// "parallel for", and "loop" directly inside teams is "distribute".
func effectiveConstructs(r *region) directive.Set {
	effective := r.Constructs &^ (directive.Simd | directive.Loop)
	if effective.Has(directive.Teams) && slices.ContainsFunc(r.Clauses, isInScan) { // On the CPU only threads can share a scan.
		return effective | directive.Distribute | directive.Parallel | directive.For
	}
	if !r.Constructs.Has(directive.Loop) {
		return effective
	}
	switch around := r.enclosing(outlined | directive.Loops); {
	case effective.Has(directive.Parallel):
		return effective | directive.For
	case effective.Has(directive.Target | directive.Teams):
		return effective | directive.Teams | directive.Distribute | directive.Parallel | directive.For
	case around == nil || around.function != r.function || around.effective.Has(directive.For):
	case around.effective.Has(directive.Parallel):
		return directive.For
	case around.effective&^directive.Target == directive.Teams:
		return directive.Distribute
	}
	return 0 // One thread runs all the iterations.
}

// launchRegion returns the region whose clauses give a kernel its launch size.
// That is a teams region if it is the kernel's whole body, and otherwise the
// kernel itself.
func (f *file) launchRegion(kernel *region) *region {
	next := kernel.inner
	for s := kernel.stmt; next == nil; {
		block, ok := s.(*ast.BlockStmt)
		if !ok || len(block.List) != 1 || len(f.standAlone[block]) != 0 {
			return kernel
		}
		s = block.List[0]
		next = f.governing[s]
	}
	if kernel.Constructs == directive.Target && next.effective.Has(directive.Teams) && !next.effective.Has(directive.Target) {
		return next
	}
	return kernel
}

// checkNesting applies OpenMP's rules on which constructs may be nested in
// which.
func (f *file) checkNesting(r *region) {
	kernel, closest := r.enclosing(directive.Target), r.enclosing(outlined|exclusive|directive.Distribute)
	if closest != nil && closest.function != r.function {
		closest = nil
	}
	switch is := r.effective.Has; {
	case kernel != nil && is(directive.Target|dataConstructs|directive.Taskwait):
		f.errorf(r.Pos, "%q cannot stand inside a target region", r.Constructs)
	case r.parent != nil && r.parent.effective.Has(directive.Atomic):
		f.errorf(r.Pos, "%q cannot stand inside an atomic directive", r.Constructs)
	case is(cancelling):
		f.bindCancel(r)
	case is(directive.Target):
	case is(directive.Teams):
		if around := r.enclosing(outlined); around != nil && (around != kernel || f.launchRegion(kernel) != r) {
			f.errorf(r.Pos, "%q must be all there is in a target region, or stand outside any region", r.Constructs)
		}
	case is(directive.Distribute):
		if closest != nil && closest.effective&^directive.Target != directive.Teams {
			f.errorf(r.Pos, "%q must stand directly in a teams region, not in %q", r.Constructs, closest.Constructs)
		}
	case is(directive.Parallel):
	case is(directive.For | directive.Single | directive.Barrier):
		if closest != nil && closest.effective.Has(exclusive) {
			f.errorf(r.Pos, "%q cannot stand in %q, where not every thread of the team would reach it", r.Constructs, closest.Constructs)
		}
	case is(directive.Masked):
		if closest != nil && closest.effective.Has(directive.For|directive.Single) {
			f.errorf(r.Pos, "%q cannot stand in %q, where the thread that it selects may not reach it", r.Constructs, closest.Constructs)
		}
	case is(directive.Critical):
		for p := r.enclosing(directive.Critical); p != nil; p = p.enclosing(directive.Critical) {
			if p.Name.Text == r.Name.Text && p.function == r.function {
				f.errorf(r.Pos, "this critical section lies in one of the same name, and would wait for ever")
			}
		}
	}
}

// checkStatement checks that r's statement suits it, and is left only at its end.
func (f *file) checkStatement(r *region) {
	if r.stmt == nil || r.effective.Has(directive.Atomic) {
		return
	}
	body := r.stmt
	if r.Constructs.Has(directive.Loops | directive.Transforms) {
		r.nest = f.planNest(r)
		if r.loops == nil {
			return
		}
		r.loopPlan = f.planLoops(r)
		f.warnOfSharedLoopVariables(r)
		f.warnOfPrivateRange(r)
		body = r.innermost().body
	} else if declares(unlabel(r.stmt)) {
		f.errorf(r.stmt.Pos(), "%q cannot govern a declaration, which would not be seen after it; declare first, then assign", r.Constructs)
	}
	f.warnOfRecover(r)
	for _, exit := range exits(body) {
		word := "return"
		switch exit := exit.(type) {
		case *ast.DeferStmt:
			if r.effective.Has(outlined | directive.Critical) {
				f.errorf(exit.Pos(), "defer cannot stand in %q: the call would not wait for the function's end", r.Constructs)
			}
			continue
		case *ast.BranchStmt:
			word = exit.Tok.String()
			if r.loops != nil && r.innermost().continues(exit) {
				continue
			}
		}
		if !r.effective.Has(directive.TargetData | directive.Unroll) {
			f.errorf(exit.Pos(), "%s cannot leave %q", word, r.Constructs)
		}
	}
}
