package effects

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// Instances knows which type arguments a program gives to its type parameters.
type Instances struct {
	fset *token.FileSet
	// The keys are positions, which are the same in a package and in its variant
	// with tests.
	arguments map[token.Position][]types.Type
	closed    map[token.Position]bool // no other code can instantiate the parameter
}

// NewInstances returns the Instances of an empty program.
func NewInstances(fset *token.FileSet) *Instances {
	return &Instances{fset, map[token.Position][]types.Type{}, map[token.Position]bool{}}
}

func (n *Instances) key(p *types.TypeParam) token.Position {
	return n.fset.PositionFor(p.Obj().Pos(), false)
}

// Add adds a package. If mayBeImported is set, packages that are not added may
// instantiate what it exports.
func (n *Instances) Add(pkg *types.Package, info *types.Info, mayBeImported bool) {
	mayBeImported = mayBeImported && pkg.Name() != "main" && !strings.HasSuffix(pkg.Name(), "_test")
	add := func(p *types.TypeParam, argument types.Type) {
		n.arguments[n.key(p)] = append(n.arguments[n.key(p)], argument)
	}
	for id, instance := range info.Instances {
		params := typeParameters(info.Uses[id])
		for i := range min(params.Len(), instance.TypeArgs.Len()) {
			add(params.At(i), instance.TypeArgs.At(i))
		}
	}
	for _, obj := range info.Defs {
		for p := range typeParameters(obj).TypeParams() {
			n.closed[n.key(p)] = !mayBeImported || !obj.Exported()
		}
		// A method names the type parameters of its receiver anew.
		if fn, ok := obj.(*types.Func); ok && fn.Signature().RecvTypeParams().Len() > 0 {
			receiver := fn.Signature().Recv().Type()
			if elem := pointeeType(receiver); elem != nil {
				receiver = elem
			}
			for i, p := range slices.Collect(fn.Signature().RecvTypeParams().TypeParams()) {
				add(p, types.Unalias(receiver).(*types.Named).Origin().TypeParams().At(i))
				n.closed[n.key(p)] = true
			}
		}
	}
}

// typeParameters returns those of a generic function or type, or nil.
func typeParameters(obj types.Object) *types.TypeParamList {
	switch obj.(type) {
	case *types.Func, *types.TypeName:
		if generic, ok := obj.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
			return generic.TypeParams()
		}
	}
	return nil
}

// TypeArguments is as for [Program].
func (n *Instances) TypeArguments(p *types.TypeParam) (list []types.Type, complete bool) {
	complete = true
	seen := map[token.Position]bool{n.key(p): true}
	for work := []token.Position{n.key(p)}; len(work) > 0; work = work[1:] {
		complete = complete && n.closed[work[0]]
		for _, t := range n.arguments[work[0]] {
			if other, ok := types.Unalias(t).(*types.TypeParam); !ok {
				addNew(&list, t)
			} else if !seen[n.key(other)] {
				seen[n.key(other)] = true
				work = append(work, n.key(other))
			}
		}
	}
	return list, complete
}
