package loopnest

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// A Program answers questions about the program around a kernel.
type Program interface {
	// Callee returns the source of f, or nil if the analysis must not look into it.
	Callee(f *types.Func) *effects.Func
	// IsQuery reports whether f only returns a number or a bool, and cannot fail.
	IsQuery(f *types.Func) bool
	// MayBeAbsent reports whether a kernel can fail because it uses a package variable.
	MayBeAbsent(v *types.Var) bool
	// Directives returns the directives on a statement, outermost first.
	Directives(s ast.Stmt) []Directive
}

// A Kernel is the code to analyse.
type Kernel struct {
	Info   *types.Info
	Body   ast.Stmt
	Params []Param
	// MayFail says that the kernel can fail for a reason that its statements do not show.
	MayFail bool
}

// A Param is a field of the kernel's struct of parameters.
type Param struct {
	// Uses are the expressions that stand for the variable, which has the given type.
	Uses []ast.Expr
	Type types.Type
	Mode Mode
	// MayBeNil says that the variable is a field of a struct whose address may be nil.
	MayBeNil bool
}

// A Mode says how a parameter gives a kernel a variable.
type Mode uint8

// The modes.
const (
	ByValue    Mode = iota // a copy, or a view of a slice
	ByAddress              // a pointer to it
	ByElements             // a view of an array
	OnDevice               // something that the host must not read through
)

const (
	// inlineBudget is the number of steps after which calls are no longer inlined.
	inlineBudget = 40_000
	// totalBudget is the number of steps after which the analysis gives up.
	totalBudget = 400_000
)

// An executor holds the state of one run over a kernel.
type executor struct {
	builder
	program Program
	nest    *Nest
	// untracked has the origins of the cells whose values cannot be followed. It outlasts the run.
	untracked map[any]bool
	steps     int // in this run
	spent     int // in the runs before

	state
	*frame
	cells  int                  // the number of cells so far
	level  int                  // the number of regions around that start threads
	bound  map[ast.Expr]binding // the expressions that stand for a parameter or a private copy
	shared map[ast.Stmt]func()  // the loops of directives, with what happens in each iteration besides the body
	active map[*ast.BlockStmt]bool
	jumps  []jump // those whose destination has not been reached yet
	atomic bool   // the statement is that of an atomic directive

	cancellations []Cancellation // those of the loops around the statement

	whole   *Term // the path to all of a cell
	private place // any memory of the kernel's own, whose contents are not followed
}

// A binding is a place, and the condition for it to exist.
type binding struct {
	place
	exists *Term
}

// unsupported is the panic that ends an analysis without a result.
type unsupported struct{}

// Analyze returns the nest of a kernel, or nil if it is too large or uses a statement such as goto.
func Analyze(p Program, k *Kernel) (nest *Nest) {
	defer func() {
		if cause := recover(); cause != nil && cause != (unsupported{}) {
			panic(cause)
		}
	}()
	if !isStructured(k.Body) {
		return nil
	}
	// A run that finds a cell which it cannot follow has followed it until then, so it is repeated.
	untracked := map[any]bool{}
	for spent := 0; ; {
		known := len(untracked)
		x := &executor{builder: newBuilder(), program: p, untracked: untracked, spent: spent,
			nest:  &Nest{Body: new(Block), Lost: make([]Loss, len(k.Params))},
			frame: &frame{info: k.Info, variables: map[*types.Var]*cell{}},
			bound: map[ast.Expr]binding{}, shared: map[ast.Stmt]func(){}, active: map[*ast.BlockStmt]bool{},
			whole: new(Term), private: place{cell: &cell{untracked: true}}}
		x.run(k)
		if len(untracked) == known {
			hoist(x.nest.Body)
			return x.nest
		}
		spent += x.steps
	}
}

func (x *executor) run(k *Kernel) {
	x.block = x.nest.Body
	for i, p := range k.Params {
		field := x.term(Term{Op: Parameter, N: int64(i)})
		referent := x.term(Term{Op: Load, X: field})
		b, count := binding{exists: x.yes}, int64(1)
		switch p.Mode {
		case ByValue:
			b.place = x.newCell(i, x.typed(copied{at: field}, p.Type))
		case ByAddress:
			b.at = referent
		case ByElements:
			count = p.Type.Underlying().(*types.Array).Len()
			b.at = x.term(Term{Op: Array, X: referent, N: count})
		case OnDevice:
			x.nest.Lost[i] = LostAll
		}
		if p.Mode == ByElements || p.MayBeNil && p.Mode != OnDevice { // An empty slice looks like the field of a nil pointer.
			b.exists = x.atMost(x.number(count), x.lengthOf(referent))
		}
		for _, use := range p.Uses {
			x.bound[use] = b
		}
	}
	if k.MayFail {
		x.check(k.Body.Pos(), x.no)
	}
	x.level++ // All threads share the parameters.
	x.statement(k.Body)
}

// spend counts steps against the budget.
func (x *executor) spend(steps int) {
	x.steps += steps
	if x.spent+x.steps > totalBudget {
		panic(unsupported{})
	}
}

// isStructured reports whether the executor can follow the control flow of s, apart from that of
// its function literals.
func isStructured(s ast.Stmt) bool {
	structured := true
	ast.Inspect(s, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncLit:
			return false
		case *ast.DeferStmt, *ast.GoStmt, *ast.SelectStmt:
			structured = false
		case *ast.BranchStmt:
			structured = structured && n.Tok != token.GOTO && n.Tok != token.FALLTHROUGH
		}
		return structured
	})
	return structured
}
