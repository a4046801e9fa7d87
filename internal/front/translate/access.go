package translate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// This file tells the runtime in which ways a kernel uses the data that no clause names.

// factNames are the names in package omprt of the facts in an effects.Access.
var factNames = []struct {
	fact effects.Access
	name string
}{
	{effects.Adds, "Adds"}, {effects.Synchronises, "Synchronises"}, {effects.Awaits, "Awaits"}, {effects.Reslices, "Reslices"}, {effects.Grows, "Grows"},
	{effects.Compares, "Compares"}, {effects.Reinterprets, "Reinterprets"}, {effects.Replaces, "Replaces"}, {effects.NeedsHost, "HostOnly"},
}

// accessNames returns the code for each of the facts.
func (f *file) accessNames(access effects.Access) (names []string) {
	for _, a := range factNames {
		if access&a.fact != 0 {
			names = append(names, f.rt(a.name))
		}
	}
	return names
}

// genericNames are the names in package omprt of the kinds of effects.GenericUse. A store is not
// among them, because Replaces covers it.
var genericNames = map[effects.GenericKind]string{effects.Loaded: "Loaded", effects.Compared: "Equated", effects.Kept: "Kept"}

// accessFields returns the fields Access, Cause and Generic of the omprt.Data for a capture of the
// kernel r, each after a comma.
func (f *file) accessFields(r *region, c *capture, root *effects.Root, uses []effects.GenericUse) (fields string) {
	access, cause := root.Access()
	names := f.accessNames(access)
	if c.isReducedNumber() {
		names = append(names, f.rt("Reduced"))
	}
	if names != nil {
		fields += ", Access: " + strings.Join(names, "|")
	}
	if cause.What != "" {
		fields += fmt.Sprintf(", Cause: %q", f.shortPosition(cause.Pos)+": "+cause.What)
	}
	var generic []string
	for _, u := range uses {
		if name := genericNames[u.Kind]; u.Root == root && name != "" && access&effects.NeedsHost == 0 {
			generic = append(generic, fmt.Sprintf("{Path: %q, Use: %s, Name: %q, At: %q}", c.pathFromParameter(u.Path), f.rt(name), u.Name, f.shortPosition(cmp.Or(u.Pos, r.Pos))))
		}
	}
	if generic != nil {
		fields += fmt.Sprintf(", Generic: []%s{%s}", f.rt("Generic"), strings.Join(generic, ", "))
	}
	return fields
}

// pathFromParameter turns the steps from the captured variable into the Path of an omprt.Generic.
func (c *capture) pathFromParameter(steps []string) string {
	if c.mode == byRef || c.mode == byView && !isSlice(c.typ) {
		steps = slices.Insert(slices.Clone(steps), 0, "*")
	}
	return strings.Join(steps, " ")
}

// checkGeneric returns the code that checks the uses of data with a clause whose effect depends on
// a type argument.
func (f *file) checkGeneric(r *region) (code string) {
	for _, u := range r.plan.generic {
		check := "CheckReadable"
		if u.Kind == effects.Stored || u.Kind == effects.Kept {
			check = "CheckStorable"
		}
		if (u.Root == nil || u.Root.Mapped) && f.canSpell(u.Type, r.scopePos) {
			call := fmt.Sprintf("%s[%s](&%s, %s, %q)\n", f.rt(check), f.spell(u.Type, r.scopePos), f.site(r.Pos), f.local("device"), u.Name)
			if !strings.Contains(code, call) {
				code += f.atLine(r.Pos) + call
			}
		}
	}
	return code
}

// A HostKernel is a kernel that can only run as Go code on the host's own memory.
type HostKernel struct {
	Directive token.Pos
	// Causes has at least one element.
	Causes []effects.Cause
}

// Guard implements [effects.Program].
func (t *translator) Guard(s ast.Stmt) effects.Guard {
	if t.guards == nil {
		t.guards = map[ast.Stmt]effects.Guard{}
		for _, f := range t.files {
			for _, r := range f.regions {
				f.addGuard(r)
			}
		}
	}
	return t.guards[s]
}

func (f *file) addGuard(r *region) {
	if r.stmt == nil || !r.Constructs.Has(directive.Atomic|directive.Critical) {
		return
	}
	guard := f.guards[r.stmt]
	guard.Critical = guard.Critical || r.Constructs.Has(directive.Critical)
	if r.Constructs.Has(directive.Atomic) {
		statements := atomicStatements(r)
		guard.Atomic, guard.Kind = f.atomicVariable(r, statements), effects.Synchronises
		if r.Find(directive.Read) != nil {
			guard.Kind = 0
		} else if len(statements) == 1 && isAddition(statements[0]) {
			guard.Kind = effects.Adds
		}
	}
	f.guards[r.stmt] = guard
}

// isAddition reports whether s is x++, x--, x += e or x -= e for a number x.
func isAddition(s ast.Stmt) bool {
	_, _, operator := splitAssignment(s)
	return slices.Contains([]token.Token{token.INC, token.DEC, token.ADD_ASSIGN, token.SUB_ASSIGN}, operator)
}

// TypeArguments implements [effects.Program].
func (t *translator) TypeArguments(p *types.TypeParam) (list []types.Type, complete bool) {
	if t.instances == nil {
		t.instances = effects.NewInstances(t.Fset)
		for _, pkg := range t.Packages {
			t.instances.Add(pkg.Types, pkg.Info, t.style == Standalone || !pkg.ImportersKnown)
		}
	}
	return t.instances.TypeArguments(p)
}
