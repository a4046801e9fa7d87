package translate

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// call returns the code for a call, with each argument on a line of its own.
func call(function string, args ...string) string {
	return function + "(\n" + strings.Join(args, ",\n") + ",\n)"
}

// mapType returns the code for a map type with its modifiers.
func (f *file) mapType(word string, modifiers directive.Modifiers) string {
	names := map[string]string{"to": "To", "from": "From", "tofrom": "ToFrom", "alloc": "Alloc", "release": "Release", "delete": "Delete"}
	parts := []string{f.api(names[word])}
	for _, m := range []struct {
		bit  directive.Modifiers
		name string
	}{{directive.Always, "Always"}, {directive.Close, "Close"}, {directive.Present, "Present"}, {directive.Hold, "Hold"}} {
		if modifiers&m.bit != 0 {
			parts = append(parts, f.api(m.name))
		}
	}
	return strings.Join(parts, "|")
}

// An attachMode says which slices and pointers a map clause attaches. To attach
// a reference is to make its copy on the device point to the device's copy of
// the data.
type attachMode uint8

const (
	attachNothing attachMode = iota
	attachGlobals            // only declare target variables; a kernel gets any other reference as an argument
	attachFields             // declare target variables and struct fields
)

// mapClause returns the code for one item of a map, to or from clause.
func (f *file) mapClause(c *directive.Clause, item *directive.Item, how attachMode, s scope) string {
	word := c.Type
	if c.Kind != directive.Map {
		word = string(c.Kind)
	}
	mapType := f.mapType(word, c.Modifiers)
	var clause string
	if len(item.Sections) > 1 || len(item.Sections) == 1 && item.Sections[0].Step != nil {
		clause = f.strided(mapType, item, s)
	} else {
		o := f.operand(item)
		clause = f.dataClause(mapType, o, f.attaches(o.base, how), s)
	}
	if c.Mapper.Text != "" {
		clause = f.mapperFor(c.Mapper, item) + ".Apply(" + clause + ")"
	}
	return clause + named(item.Text)
}

// named returns the method call that gives a clause its name in error messages.
func named(name string) string { return fmt.Sprintf(".Named(%q)", name) }

// attaches reports whether a clause that maps the reference also attaches it.
func (f *file) attaches(reference ast.Expr, how attachMode) bool {
	k, ok := f.keyOf(reference)
	if g := f.globalOf(k.variable); ok && how != attachNothing && g != nil && g.onDevice {
		return k.path != "" || !g.link
	}
	_, isField := reference.(*ast.SelectorExpr)
	return how == attachFields && isField && (!ok || k.path != "") && f.Info.Types[reference].Addressable()
}

// dataClause returns the clause that maps an operand. Mapping a slice, pointer or
// string by name maps what it refers to.
func (f *file) dataClause(mapType string, o operand, attach bool, s scope) string {
	t, base := f.typeOf(o.base), f.text(o.base, s)
	attach = attach && (isSlice(t) || !o.isSection)
	switch {
	case o.isSection && attach:
		lo, hi := f.bounds(o, s)
		return fmt.Sprintf("%s(%s, %s, %s, %s)", f.rt("Attach"), mapType, addressOf(base), lo, hi)
	case o.isSection:
		lo, hi := f.bounds(o, s)
		return fmt.Sprintf("%s(%s, %s, %s, %s)", f.api("Section"), mapType, f.asSlice(o.base, s), lo, hi)
	case attach && isSlice(t):
		return fmt.Sprintf("%s(%s, %s)", f.rt("AttachAll"), mapType, addressOf(base))
	case attach && is[*types.Pointer](t):
		return fmt.Sprintf("%s(%s, %s)", f.api("AttachVar"), mapType, addressOf(base))
	case attach: // A string that is a field is mapped with its header.
		return fmt.Sprintf("%s(%s, %s)", f.api("Var"), mapType, addressOf(base))
	}
	return f.wholeClause(mapType, base, t)
}

// wholeClause returns the clause that maps all of the expression code, which
// has type t.
func (f *file) wholeClause(mapType, code string, t types.Type) string {
	switch {
	case isSlice(t):
		return fmt.Sprintf("%s(%s, %s)", f.api("Slice"), mapType, code)
	case isBasic(t, types.IsString):
		return fmt.Sprintf("%s(%s, %s)", f.rt("String"), mapType, code)
	case !is[*types.Pointer](t):
		code = addressOf(code)
	}
	return fmt.Sprintf("%s(%s, %s)", f.api("Var"), mapType, code)
}

// strided returns the clause for an item with a step or with several
// dimensions.
func (f *file) strided(mapType string, item *directive.Item, s scope) string {
	base := item.Expr.Node
	args, t := []string{mapType, f.asSlice(base, s)}, f.typeOf(base)
	for i, section := range item.Sections {
		lo, hi, step := "0", "", "1"
		if section.Lo != nil {
			lo = f.integer(section.Lo.Node, s)
		}
		switch {
		case section.Index:
			hi = "(" + lo + ")+1"
		case section.Hi != nil:
			hi = f.integer(section.Hi.Node, s)
		case i == 0:
			hi = f.length(base, s)
		default:
			hi = fmt.Sprint(effects.Core(t).(*types.Array).Len())
		}
		if section.Step != nil {
			step = f.integer(section.Step.Node, s)
		}
		args = append(args, fmt.Sprintf("%s{Lo: %s, Hi: %s, Step: %s}", f.api("Range"), lo, hi, step))
		t = elementOf(t)
	}
	return f.api("Strided") + "(" + strings.Join(args, ", ") + ")"
}

// dependences returns the code for the items of r's depend clauses.
func (f *file) dependences(r *region, s scope) (clauses []string) {
	for c, item := range items(r.Directive, directive.Depend) {
		kind := f.api(map[string]string{"in": "In", "out": "Out", "inout": "InOut"}[c.Type])
		switch o := f.operand(item); {
		case o.isSection || isSlice(f.typeOf(o.base)):
			clauses = append(clauses, fmt.Sprintf("%s(%s, %s)", f.api("Depend"), kind, f.section(o, s)))
		case is[*types.Pointer](f.typeOf(o.base)):
			clauses = append(clauses, fmt.Sprintf("%s(%s, %s)", f.api("DependVar"), kind, f.text(o.base, s)))
		default:
			clauses = append(clauses, fmt.Sprintf("%s(%s, %s)", f.api("DependVar"), kind, addressOf(f.text(o.base, s))))
		}
	}
	return clauses
}

// waitText returns the code for taskwait, or for the wait before a construct
// that has depend but not nowait.
func (f *file) waitText(r *region, s scope) string {
	if s.frame == nil || !s.frame.tasks {
		f.warnf(r.Pos, "there is nothing to wait for: tasks belong to the function that starts them, and this one starts none")
		return ""
	}
	if s.frame.tasksStore && !r.effective.Has(directive.Taskwait) {
		return f.atLine(r.Pos) + call(f.rt("Await"), append([]string{"&" + f.local("tasks")}, f.dependences(r, s)...)...) + "\n"
	}
	return f.atLine(r.Pos) + f.waitForTasks(f.dependences(r, s)...) + "\n"
}

// condition returns the code for the if clause that applies to a construct, or "".
func (f *file) condition(r *region, construct directive.Set, s scope) string {
	for _, c := range r.Clauses {
		if c.Kind == directive.If && (c.Applies == 0 || c.Applies.Has(construct)) {
			return f.rt("Bool") + "(" + f.text(c.Value.Node, s) + ")"
		}
	}
	return ""
}

// selectDevice returns the statements that choose a construct's device and wait
// for its dependences, and the runtime clauses for its site, if, nowait,
// depend and ompx_context.
func (f *file) selectDevice(r *region, s scope) (setUp string, clauses []string) {
	site, device := f.site(r.Pos), f.local("device")
	chosen := site + ".Default()"
	if c := r.Find(directive.Device); c != nil {
		chosen = site + ".Device(" + f.integer(c.Value.Node, s) + ")"
	}
	clauses = append([]string{site + ".At()"}, f.contextClause(r, s)...)
	if cond := f.condition(r, directive.Target|dataConstructs, s); cond == "" {
		setUp = f.atLine(r.Pos) + device + " := " + chosen + "\n"
	} else {
		offload := f.local("offload")
		setUp = f.atLine(r.Pos) + fmt.Sprintf("%s, %s := %s(), %s\nif %s {%s%s = %s\n}\n", device, offload, f.rt("Host"), cond, offload, f.atLine(r.Pos), device, chosen)
		clauses = append(clauses, f.api("If")+"("+offload+")")
	}
	setUp += f.mentionPrerequisites()
	if r.Find(directive.NoWait) != nil {
		clauses = append(append(clauses, f.api("NoWait")+"(&"+f.local("tasks")+")"), f.dependences(r, s)...)
		if r.Find(directive.StoreError) != nil {
			clauses = append(clauses, f.local("stores"))
		}
	} else if r.Find(directive.Depend) != nil {
		setUp += f.waitText(r, s)
	}
	return setUp, clauses
}

// dataConstruct returns the code for target enter data, target exit data or
// target update.
func (f *file) dataConstruct(r *region, s scope) string {
	method, how := "Update", attachNothing
	if r.effective.Has(directive.EnterData) {
		method, how = "Enter", attachFields
	} else if r.effective.Has(directive.ExitData) {
		method = "Exit"
	}
	setUp, clauses := f.selectDevice(r, s)
	for c, item := range items(r.Directive, directive.Map, directive.To, directive.From) {
		clauses = append(clauses, f.mapClause(c, item, how, s))
	}
	return "\n{" + f.catch(r, setUp+f.atLine(r.Pos)+f.rt("Check")+"("+call(f.local("device")+"."+method, clauses...)+")\n", s) + "}"
}

// dataRegion returns the code for target data.
func (f *file) dataRegion(r *region, s scope) string {
	code, clauses := f.selectDevice(r, s)
	for c, item := range items(r.Directive, directive.Map) {
		clauses = append(clauses, f.mapClause(c, item, attachFields, s))
	}
	setUp, uses, inside := f.useDevice(r, s)
	clauses = append(clauses, uses...)
	begin := f.atLine(r.Pos) + fmt.Sprintf("%s[%d] = %s(%s)\n", f.local("regions"), r.depth, f.rt("Begin"), call(f.local("device")+".Data", clauses...))
	rest := f.body(r, inside)
	if !terminates(r.stmt, f.Info) || f.storesFailures(r) { // Code after a terminating statement would make the compiler report a missing return.
		rest += f.atLine(r.Pos) + f.endRegions(r.frame, r.depth) + "\n"
	}
	if r.Find(directive.StoreError) != nil {
		return setUp + f.catchRegion(r, code+begin, rest, s)
	}
	return code + setUp + begin + rest
}
