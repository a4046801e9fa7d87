package translate

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

// A kernel that uses the host's interface values is analysed twice. The first analysis holds for any
// dynamic types, and decides how the generated code takes its variables. The second holds for the types
// that the program declares, and says that the kernel can be compiled and can work on a copy. The plan
// has both results, and each launch chooses by the types that it finds.

// A dynamicPlan is the part of a plan for a kernel that uses the host's interface values.
type dynamicPlan struct {
	*effects.Dynamic
	modelled []*types.Package
	// hasFallback says that the first analysis describes a way to run the kernel. The roots of the captures are
	// then its own, and otherwise those of the second.
	hasFallback bool
	// writesCopies says that a closure which the launch does not know might use the original of what the kernel writes.
	writesCopies bool
}

// candidates are the types that the interface values of a package's kernels may hold.
type candidates struct {
	types    []types.Type
	modelled []*types.Package
}

// candidates returns those of the package. Generated files leave out their importers, which they cannot know.
func (f *file) candidates() *candidates {
	if f.dynamicTypes == nil {
		packages := []effects.Package{{Types: f.Types, Info: f.Info}}
		paths := map[string]bool{f.Types.Path(): true}
		for _, other := range f.files { // A package's variant with tests comes first, and has all its types.
			if path := other.Types.Path(); !paths[path] && (f.style != Standalone || f.dependsOn(other.Types)) {
				paths[path] = true
				packages = append(packages, effects.Package{Types: other.Types, Info: other.Info})
			}
		}
		f.dynamicTypes = new(candidates)
		f.dynamicTypes.types, f.dynamicTypes.modelled = effects.Candidates(f.translator, packages)
	}
	return f.dynamicTypes
}

// analyseDynamic makes the second analysis, if the first has met an interface. problems are those of the
// first. It returns those that remain.
func (sc *captureFinder) analyseDynamic(problems []effects.Problem) []effects.Problem {
	if !sc.analysis.MeetsInterfaces {
		return problems
	}
	d := effects.AnalyzeDynamic(sc.translator, &sc.analysis, sc.candidates().types, kernelFuncs{sc.file})
	isError := func(p effects.Problem) bool { return !p.Warning }
	switch {
	case len(d.Interfaces) == 0:
		return problems
	case slices.ContainsFunc(problems, isError):
	case d.Kernel.Causes != nil:
		sc.analysis.Causes = d.Kernel.Causes // The interfaces are not what keeps it from being compiled.
		return problems
	case slices.ContainsFunc(d.Problems, isError):
		sc.analysis.Causes = append(sc.analysis.Causes, effects.Cause{Pos: d.Problems[0].Pos, What: d.Problems[0].Message, Advice: "remove the clause"})
		return problems
	}
	plan := sc.kernel.plan
	plan.dynamic = &dynamicPlan{Dynamic: d, modelled: sc.candidates().modelled,
		hasFallback: !slices.ContainsFunc(problems, func(p effects.Problem) bool { return isError(p) && !p.Aliasing })}
	plan.dynamic.writesCopies = plan.dynamic.callsFuncs() && slices.ContainsFunc(problems, isError)
	sc.analysis.Causes = d.Kernel.Causes
	sc.analysis.KeepsVariables = sc.analysis.KeepsVariables || d.Kernel.KeepsVariables
	sc.analysis.Unrepeatable = append(sc.analysis.Unrepeatable, d.Kernel.Unrepeatable...)
	sc.findVariableUses(sc.kernel, d.Kernel)
	for _, use := range plan.variables { // Even an error must lie in one place, if its address is compared.
		use.aliased = use.aliased || d.Compares && use.access&effects.Compares != 0
	}
	sc.lookIntoHolders(sc.kernel)
	for _, c := range plan.captures {
		if c.root != nil && !plan.dynamic.hasFallback {
			d.Roots[d.Roots[c.root]], c.root = d.Roots[c.root], d.Roots[c.root]
		}
	}
	return d.Problems
}

// needHost records that only the host's own memory will do for c, whatever the dynamic types are.
func (sc *captureFinder) needHost(c *capture, cause effects.Cause) {
	sc.analysis.NeedHost(c.root, cause)
	if d := sc.kernel.plan.dynamic; d != nil {
		d.Kernel.NeedHost(d.Roots[c.root], cause)
	}
}

// effectsOn returns what the kernel does to a capture if its interface values have known types, and the
// kernel's uses that depend on type arguments.
func (p *plan) effectsOn(c *capture) (*effects.Root, []effects.GenericUse) {
	if p.dynamic == nil {
		return c.root, p.generic
	}
	return p.dynamic.Roots[c.root], p.dynamic.Kernel.Generic
}

// callsFuncs reports whether the kernel calls func values of the host. d may be nil.
func (d *dynamicPlan) callsFuncs() bool {
	return d != nil && slices.ContainsFunc(d.Interfaces, func(use *effects.InterfaceUse) bool { return use.Called && is[*types.Signature](use.Type) })
}

// takesCurrentValue reports whether the kernel r gets the address of a copy of the interface or func variable c.
// The host may then assign to the variable before the kernel runs.
func (r *region) takesCurrentValue(c *capture) bool {
	if c.mode != byRef || !c.isDynamic() || c.container != nil {
		return false
	}
	isDeferred := r.Find(directive.NoWait) != nil && r.Find(directive.Depend) == nil && !r.plan.sharesLocals
	return c.kind() == directive.FirstPrivate || c.kind() == "" && isDeferred && r.plan.dynamic != nil && !c.assigned.IsValid()
}

// interfaceKeys returns, for the key of each interface type that the kernel uses, whether it calls methods.
func (d *dynamicPlan) interfaceKeys() map[string]bool {
	called := map[string]bool{}
	for _, use := range d.Interfaces {
		key := interfaceKey(use.Type)
		called[key] = called[key] || use.Called
	}
	return called
}

// interfaceKey returns the key by which the runtime knows an interface or func type.
func interfaceKey(t types.Type) string {
	if sig, ok := effects.Core(t).(*types.Signature); ok {
		return funcKey(sig)
	}
	var names []string
	for m := range t.Underlying().(*types.Interface).Methods() {
		names = append(names, m.Name())
	}
	return layout.MethodsKey(names)
}

// dynamicField returns the field Dynamic of the plan of the kernel r, or "".
func (f *file) dynamicField(r *region) string {
	d := r.plan.dynamic
	if d == nil {
		return ""
	}
	var interfaces, allowed, holders []string
	called := d.interfaceKeys()
	for _, key := range slices.Sorted(maps.Keys(called)) {
		interfaces = append(interfaces, fmt.Sprintf("{Methods: %q%s}", key, flagField(", Called", called[key])))
	}
	for _, t := range d.Types {
		if name, pkg := dynamicName(t); name != "" && !effects.IsModelled(pkg) {
			allowed = append(allowed, name)
		}
	}
	for _, p := range d.modelled {
		allowed = append(allowed, p.Path())
	}
	for _, v := range d.Holders {
		holders = append(holders, effects.VariableName(v))
	}
	code := fmt.Sprintf("Dynamic: &%s{Interfaces: []%s{%s}", f.rt("Dynamic"), f.rt("Interface"), strings.Join(interfaces, ", "))
	code += f.funcsField(d)
	if slices.ContainsFunc(d.Interfaces, func(use *effects.InterfaceUse) bool { return use.Called && !is[*types.Signature](use.Type) }) {
		slices.Sort(allowed)
		code += fmt.Sprintf(",\nTypes: %q", strings.Join(slices.Compact(allowed), " "))
	}
	var refused []string
	for _, refusal := range d.Refused {
		name, _ := dynamicName(refusal.Type)
		names := []string{name}
		if refusal.Func != nil {
			names = f.hostFuncs[refusal.Func.Expr].names
		}
		for _, name := range names {
			refused = append(refused, fmt.Sprintf("{Type: %q, Cause: %q},\n", name, f.shortPosition(refusal.Cause.Pos)+": "+refusal.Cause.What))
		}
	}
	slices.Sort(refused)
	if refused != nil {
		code += fmt.Sprintf(",\nRefused: []%s{\n%s}", f.rt("Refusal"), strings.Join(slices.Compact(refused), ""))
	}
	if holders != nil {
		code += fmt.Sprintf(",\nHolders: %q", strings.Join(holders, " "))
	}
	code += flagField(", Compares", d.Compares) + flagField(", OnDevice", d.OnDevice) + flagField(", HasFallback", d.hasFallback)
	code += flagField(", WritesCopies", d.writesCopies)
	code += d.writesFields()
	var fallback string
	for i, c := range r.plan.parameters() {
		if !d.hasFallback || !c.isImplicit() {
			continue
		}
		root, generic := r.plan.effectsOn(c)
		if entry := f.dataEntry(r, i, c, c.root, r.plan.generic); entry != f.dataEntry(r, i, c, root, generic) {
			fallback += entry
		}
	}
	if fallback != "" {
		code += fmt.Sprintf(",\nFallback: []%s{\n%s}", f.rt("Data"), fallback)
	}
	return code + "}"
}

// writesFields returns the fields Writes and KnowsWrites of an omprt.Dynamic, each after a comma.
func (d *dynamicPlan) writesFields() (code string) {
	if len(d.Kernel.Unknown.Methods)+len(d.Kernel.Unknown.Signatures) > 0 {
		return ""
	}
	var names []string
	for _, use := range d.Kernel.Globals {
		if use.Written {
			names = append(names, effects.VariableName(use.Var))
		}
	}
	if names != nil {
		code = fmt.Sprintf(", Writes: %q", strings.Join(names, " "))
	}
	return code + flagField(", KnowsWrites", true)
}

// flagField returns the code that gives a field the value true if set is, and otherwise "".
func flagField(field string, set bool) string {
	if !set {
		return ""
	}
	return field + ": 0 == 0"
}

// dynamicName returns the name by which an omprt.Dynamic knows a type, and its package. It returns "" unless
// the type is a declared one, or a pointer to one.
func dynamicName(t types.Type) (string, *types.Package) {
	pointer := ""
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		pointer, t = "*", p.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return "", nil
	}
	pkg, name := named.Obj().Pkg(), named.Obj().Name()
	if named.TypeArgs().Len() > 0 {
		var arguments []string
		for argument := range named.TypeArgs().Types() {
			arguments = append(arguments, types.Unalias(argument).String())
		}
		name = abi.ShortName(name + "[" + strings.Join(arguments, ",") + "]")
	}
	if pkg.Name() == "main" {
		return pointer + "main." + name, pkg
	}
	return pointer + pkg.Path() + "." + name, pkg
}

// noteFollowed makes the package's constructs wait for the declaration of followText, if the kernel r needs it.
func (f *file) noteFollowed(r *region) {
	if r.plan.dynamic == nil {
		return
	}
	f.callsInterfaces = f.callsInterfaces || slices.ContainsFunc(r.plan.dynamic.Interfaces, func(use *effects.InterfaceUse) bool { return use.Called })
	if f.followed == nil {
		f.addPrerequisite(r.Directive)
		f.followedFor = r.Directive
	}
	f.followed = slices.AppendSeq(f.followed, maps.Keys(r.plan.dynamic.interfaceKeys()))
}

// followText returns the declaration that makes deep copies follow the interface types of the file's kernels.
func (f *file) followText() string {
	if f.followed == nil {
		return ""
	}
	var keys []string
	for _, key := range slices.Compact(slices.Sorted(slices.Values(f.followed))) {
		keys = append(keys, fmt.Sprintf("%q", key))
	}
	return fmt.Sprintf("\nvar %s = %s(%s)\n", f.prerequisiteOf(f.followedFor), f.rt("Follow"), strings.Join(keys, ", "))
}
