package lower

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/omptarget-go/omptarget/internal/compiler/ir"
)

// A func value is the address of a closure: the tag of its function, followed by its free variables. A variable
// that is assigned only once is captured by value, so that a store in a loop cannot force the loop to reload
// it. Any other variable is captured by address.

// closure returns the constant closure of a function without free variables.
func (p *Program) closure(fn *ssa.Function) *ir.Value {
	if p.closures[fn] == nil {
		p.closures[fn] = static(&ir.Data{Bytes: make([]byte, 8), Words: map[int64]*ir.Value{0: p.tagOfFunc(fn)}})
	}
	return p.closures[fn]
}

// A capture is how a closure holds a free variable.
type capture struct {
	offset  int64
	typ     types.Type
	byValue bool
}

// captures returns the layout of fn's closure, and its size in bytes.
func (p *Program) captures(fn *ssa.Function) (list []capture, size int64) {
	size = 8
	for _, v := range fn.FreeVars {
		c := capture{size, v.Type(), fn.Parent() != nil && isAssignedOnce(v) && !p.reprOf(elementOf(v.Type())).large}
		if c.byValue {
			c.typ = elementOf(c.typ)
		}
		list, size = append(list, c), size+(Sizeof(c.typ)+7)&^7
	}
	return list, size
}

// isAssignedOnce reports whether a variable is assigned only where it is declared.
func isAssignedOnce(variable ssa.Value) bool {
	switch v := variable.(type) {
	case *ssa.FreeVar:
		made, ok := (*v.Parent().Referrers())[0].(*ssa.MakeClosure)
		return ok && isAssignedOnce(made.Bindings[slices.Index(v.Parent().FreeVars, v)])
	case *ssa.Alloc:
		first := slices.IndexFunc(v.Block().Instrs, func(instr ssa.Instruction) bool { return slices.Contains(*v.Referrers(), instr) })
		if first < 0 {
			return false
		}
		store, ok := v.Block().Instrs[first].(*ssa.Store)
		return ok && store.Addr == v && isOnlyLoaded(v, store)
	}
	return false
}

// isOnlyLoaded reports whether every use of a variable is a load, in closures too, apart from the instruction
// except.
func isOnlyLoaded(variable ssa.Value, except ssa.Instruction) bool {
	for _, user := range *variable.Referrers() {
		switch user := user.(type) {
		case *ssa.UnOp:
		case *ssa.MakeClosure:
			fn := user.Fn.(*ssa.Function)
			if fn.Parent() == nil || !isOnlyLoaded(fn.FreeVars[slices.Index(user.Bindings, variable)], nil) {
				return false
			}
		default:
			if user != except {
				return false
			}
		}
	}
	return true
}

func (f *function) makeClosure(v *ssa.MakeClosure) *ir.Value {
	fn := v.Fn.(*ssa.Function)
	captures, size := f.captures(fn)
	closure, tag := f.alloca(size), f.tagOfFunc(fn)
	closure.Aux = tag
	f.store(types.Typ[types.Int], closure, value{tag})
	for i, c := range captures {
		bound := f.value(v.Bindings[i])
		if c.byValue {
			bound = f.load(c.typ, bound[0])
		}
		f.store(c.typ, f.offset(closure, c.offset), bound)
	}
	return closure
}

// openClosure loads the function's free variables from its closure.
func (f *function) openClosure(closure *ir.Value) {
	captures, _ := f.captures(f.fn)
	for i, c := range captures {
		v := f.load(c.typ, f.offset(closure, c.offset))
		if c.byValue {
			v = value{f.spill(c.typ, v)}
		}
		f.values[f.fn.FreeVars[i]] = v
	}
}
