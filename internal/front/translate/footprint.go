package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
	"github.com/omptarget-go/omptarget/internal/front/loopnest"
)

// This file tells package loopnest about a kernel and the directives that it reaches.

// footprintField returns the field Footprint of the plan of the kernel r, or "".
func (f *file) footprintField(r *region) string {
	description := f.loopNest(r).String()
	if description == "" {
		return ""
	}
	return fmt.Sprintf("Footprint: %q", description)
}

// loopNest returns the nest of the kernel r, or nil.
func (f *file) loopNest(r *region) *loopnest.Nest {
	k := &loopnest.Kernel{Info: f.Info, Body: r.stmt}
	for _, c := range r.plan.parameters() {
		p := loopnest.Param{Type: c.typ, MayBeNil: f.mayLackContainer(c)}
		for _, u := range c.uses {
			p.Uses = append(p.Uses, u.expr)
		}
		switch {
		case c.kind() == directive.IsDevicePtr || c.kind() == directive.HasDeviceAddr:
			p.Mode = loopnest.OnDevice
		case c.mode == byRef:
			p.Mode = loopnest.ByAddress
		case c.mode == byView && !isSlice(c.typ):
			p.Mode = loopnest.ByElements
		}
		k.Params = append(k.Params, p)
	}
	// The kernel panics outside a section, and its threads may fail to meet at a barrier.
	for _, item := range items(r.Directive, directive.Map) {
		k.MayFail = k.MayFail || f.operand(item).isSection
	}
	k.MayFail = k.MayFail || slices.ContainsFunc(f.regions, func(inner *region) bool {
		return inner.stmt == nil && !inner.effective.Has(cancelling|directive.Scan) && r.contains(inner.Pos)
	})
	return loopnest.Analyze(&nestProgram{f.translator, r, map[*file]bool{f: true}}, k)
}

// A nestProgram is the [loopnest.Program] of one kernel.
type nestProgram struct {
	*translator
	kernel  *region
	reached map[*file]bool // the files of the kernel and its callees
}

func (p *nestProgram) Callee(obj *types.Func) *effects.Func {
	fn := p.functionOf(obj)
	if fn == nil || slices.ContainsFunc(fn.file.regions, func(r *region) bool {
		return r.owner == fn.Decl && (r.stmt == nil || r.effective.Has(outlined|dataConstructs))
	}) {
		return nil
	}
	p.reached[fn.file] = true
	return &fn.Func
}

func (p *nestProgram) IsQuery(obj *types.Func) bool { return queryOf(obj) != "" }

func (p *nestProgram) MayBeAbsent(v *types.Var) bool { return p.OnDevice(v) && p.globalOf(v).link }

func (p *nestProgram) Directives(s ast.Stmt) (list []loopnest.Directive) {
	for f := range p.reached {
		r := f.governing[s]
		if s == p.kernel.stmt && r != nil {
			r = p.kernel
		}
		for ; r != nil; r = r.inner {
			list = append(list, f.nestDirective(r, p.kernel))
		}
	}
	return list
}

// nestDirective describes r, which the given kernel reaches.
func (f *file) nestDirective(r, kernel *region) loopnest.Directive {
	is := r.effective.Has
	d := loopnest.Directive{StartsThreads: is(outlined), Atomic: is(directive.Atomic), Cancellations: nestCancellations(r),
		Irregular: is(directive.Masked) || !is(outlined) && is(directive.For|directive.Single) || is(directive.Distribute) && r.function != kernel.function,
		Synchronises: is(directive.Critical) ||
			is(directive.Atomic) && (r.Find(directive.Read) != nil || r.Find(directive.Capture) != nil || r.Find(directive.Compare) != nil)}
	var headers []ast.Expr // These are evaluated before r privatises anything.
	if is(directive.Distribute|directive.For) || is(directive.Transforms) && r.loops != nil && !f.staysAsWritten(r) {
		for _, l := range r.loops {
			d.Shared = append(d.Shared, l.stmt)
			if !l.dependent {
				headers = append(headers, l.header()...)
			}
		}
	}
	for _, c := range r.Clauses {
		onHost := (r == kernel || r.parent == kernel && is(directive.Teams)) && c.Kind != directive.Schedule && c.Kind != directive.DistSchedule
		switch {
		case c.Value == nil || onHost || !evaluates(r, c):
		case c.Kind == directive.If || c.Kind == directive.Filter:
			d.Evaluated = append(d.Evaluated, c.Value.Node)
		default:
			d.Positive = append(d.Positive, c.Value.Node)
		}
	}
	for _, kind := range privatising {
		for c, item := range items(r.Directive, kind) {
			if privatises(kind, r.effective) {
				d.Private = append(d.Private, f.nestPrivate(r, c, item, headers))
			}
		}
	}
	return d
}

// nestPrivate describes an item of a privatising clause of r. The expressions outside use its original.
func (f *file) nestPrivate(r *region, c *directive.Clause, item *directive.Item, outside []ast.Expr) loopnest.Private {
	o := f.operand(item)
	p := loopnest.Private{Original: o.base, Role: map[directive.ClauseKind]loopnest.Role{directive.Private: loopnest.Fresh,
		directive.FirstPrivate: loopnest.Copied, directive.LastPrivate: loopnest.Last, directive.Reduction: loopnest.Combined}[c.Kind]}
	held := f.typeOf(o.base)
	for is[*types.Array](held) || isSlice(held) && held == f.typeOf(o.base) {
		held = elementOf(held)
	}
	isDeclared := c.Kind == directive.Reduction && slices.ContainsFunc(f.reductions, func(r *reduction) bool { return r.name == c.Operator.Text })
	hasResult := p.Role == loopnest.Last || p.Role == loopnest.Combined
	if o.isSection || isDeclared || hasResult && !isBasic(held, types.IsNumeric|types.IsBoolean) {
		p.Role = loopnest.Opaque
	}
	roots := []ast.Node{r.stmt}
	for _, inner := range f.regions {
		for e := range expressions(inner.Directive) {
			if inner != r && r.contains(inner.Pos) {
				roots = append(roots, e.Node)
			}
		}
	}
	variable, _ := f.keyOf(o.base)
	for _, root := range roots {
		ast.Inspect(root, func(n ast.Node) bool {
			e, _ := n.(ast.Expr)
			if e != nil && slices.Contains(outside, e) {
				return false
			} else if k, ok := f.keyOf(e); ok && k == variable {
				p.Uses = append(p.Uses, e)
			}
			return true
		})
	}
	return p
}
