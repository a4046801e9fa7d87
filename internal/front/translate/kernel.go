package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/front/directive"
	"github.com/omptarget-go/omptarget/internal/front/effects"
)

// kernel is a target region. It becomes a struct of parameters, a function of them
// that captures nothing, and a launch:
//
//	type kernelParams struct{ ... }
//	kernel := omprt.Kernel(&site, "name", func(thread *target.Thread, params *kernelParams) { ... })
//	omprt.Check(kernel.Launch(device, kernelParams{ ... }, clauses...))
func (f *file) kernel(r *region, s scope) string {
	f.findCaptures(r)
	code, clauses := f.choose(r, s)
	for _, k := range r.hidden {
		if k.variable.Kind() != types.PackageVar {
			code += "_ = &" + s.textOf(key{variable: k.variable}) + "\n" // It may have no other use.
		}
	}
	for c, item := range items(r.Directive, directive.Map) {
		clauses = append(clauses, f.mapClause(c, item, attachGlobals, s))
	}
	for _, u := range r.generic { // What is a build error elsewhere depends on the type argument here.
		check := "CheckReadable"
		if u.Stores {
			check = "CheckStorable"
		}
		if f.canSpell(u.Type, r.scopePos) {
			code += f.at(r.Pos) + fmt.Sprintf("%s[%s](&%s, %s, %q)\n", f.rt(check), f.spell(u.Type, r.scopePos), f.site(r.Pos), f.local("device"), u.Name)
		}
	}
	var fields, values strings.Builder
	for _, c := range r.captures {
		setUp, value, clause := f.argument(r, c, s)
		code += setUp
		if clause != "" {
			clauses = append(clauses, clause)
		}
		if c.form != asGlobal {
			fmt.Fprintf(&fields, "%s %s\n", f.nameFor(c.key), f.parameterType(r, c))
			fmt.Fprintf(&values, "%s: %s,\n", f.nameFor(c.key), value)
		}
	}
	paramsType, kernel := f.local("kernelParams"), f.local("kernel")
	code += fmt.Sprintf("type %s struct {\n%s}", paramsType, &fields)
	code += f.at(r.Pos) + fmt.Sprintf("%s := %sfunc(%s *%s, %s *%s) {\n%s})\n", kernel, f.kernelMaker(r),
		f.local("thread"), f.api("Thread"), f.local("params"), paramsType, f.kernelBody(r))
	args := append([]string{f.local("device"), paramsType + "{\n" + values.String() + "}"}, clauses...)
	if c := r.Find(directive.If); c != nil && c.Applies == 0 { // It has been evaluated.
		s.instead = with(s.instead, c.Value.Node, f.local("offload"))
	}
	args = append(args, f.launchSize(r, f.head(r), s)...)
	return code + f.at(r.Pos) + f.rt("Check") + "(" + call(kernel+".Launch", args...) + ")\n"
}

// textOf returns the code for a local variable.
func (s scope) textOf(k key) string {
	if b, ok := s.bound[k]; ok {
		return b.text
	}
	return k.variable.Name()
}

func (f *file) kernelName(r *region) string {
	name := "init"
	if r.owner != nil {
		name = r.owner.Name.Name
		if r.owner.Recv != nil {
			receiver, _, _ := strings.Cut(types.ExprString(r.owner.Recv.List[0].Type), "[")
			name = identifier(receiver) + "." + name
		}
	}
	return fmt.Sprintf("%s.%s_l%d", f.Types.Name(), name, f.Fset.Position(r.Pos).Line)
}

func (f *file) parameterType(r *region, c *capture) string {
	switch c.form {
	case byRef:
		return "*" + f.spell(c.typ, r.scopePos)
	case byView:
		return f.api("View") + "[" + f.spell(elementOf(c.typ), r.scopePos) + "]"
	}
	return f.spell(c.typ, r.scopePos)
}

// argument returns the value of a capture's parameter, the statements that come before
// it, and the clause that maps it if no map clause does.
func (f *file) argument(r *region, c *capture, s scope) (setUp, value, clause string) {
	// data is code for what is to be mapped, and dataType its type.
	data, dataType := f.text(c.uses[0].expr, s), c.typ
	view := f.viewOf(c.uses[0].expr, s) // of a section in use_device_addr
	switch {
	case view != "" && c.form == byView:
		mapType, _ := f.impliedType(r, c)
		if mapType == "" {
			return "", view, ""
		}
		part := f.local("part_" + f.nameFor(c.key))
		return part + ", _ := " + view + ".Mapped()\n", view, fmt.Sprintf("%s(%s, %s)", f.api("Slice"), mapType, part) + named(c.String())
	case c.form == asGlobal:
		if g := f.globalOf(c.variable); !g.link {
			return "", "", ""
		}
	case c.form == byRef:
		data, dataType = addressOf(data), types.NewPointer(c.typ)
	case c.form == byView && !isSlice(c.typ):
		data, dataType = f.asSlice(c.uses[0].expr, s), types.NewSlice(elementOf(c.typ))
	case c.guard != nil && view == "": // If the struct is present, the kernel must see the device's field.
		data = fmt.Sprintf("%s(%s, &%s)", f.rt("Attached"), f.local("device"), data)
	}
	if c.guard != nil {
		name := f.nameFor(c.key)
		setUp = name + " := " + data + "\n"
		if is[*types.Pointer](f.typeOf(c.guard)) { // The kernel may never get there.
			setUp = fmt.Sprintf("var %s %s\nif %s(%s) {\n%s = %s\n}\n", name, f.spell(dataType, r.scopePos), f.rt("NotNil"), f.text(c.guard, s), name, data)
		}
		data = name
	}
	value = data
	if c.form == byView {
		value = f.api("ViewOf") + "(" + data + ")"
	}
	mapType, only := f.impliedType(r, c)
	switch {
	case mapType == "" || c.form == byValue && !effects.HoldsReferences(c.typ):
		return setUp, value, ""
	case c.item != nil && f.operand(c.item).cut && c.kind() != directive.HasDeviceAddr: // The rest is on the device as well.
		return setUp, value, f.dataClause(mapType, f.operand(c.item), false, s) + named(c.item.Text)
	}
	return setUp, value, f.wholeClause(mapType, data, dataType) + only + named(c.String())
}

// impliedType returns the map type of a capture that has no map clause, and the call
// that narrows it to what the kernel uses.
func (f *file) impliedType(r *region, c *capture) (mapType, only string) {
	isReference := is[*types.Pointer](c.typ) || isBasic(c.typ, types.IsString)
	switch kind := c.kind(); {
	case kind == directive.Map:
		return "", ""
	case kind == directive.Reduction || kind == directive.LastPrivate || c.form == asGlobal:
		return f.api("ToFrom"), ""
	case kind == directive.IsDevicePtr || kind == directive.HasDeviceAddr:
		return f.api("DeviceAddr"), ""
	case kind == directive.Private:
		return f.api("Private"), ""
	case kind == directive.FirstPrivate && !isReference:
		if c.form == byValue && !isSlice(c.typ) {
			return "", ""
		}
		return f.api("FirstPrivate"), ""
	case kind == "" && c.implicit == "present":
		return f.mapType("alloc", directive.Present), ""
	case kind == "" && c.implicit != "" && c.implicit != "none":
		return f.mapType(c.implicit, 0) + "|" + f.api("Implicit"), ""
	case c.form == byValue && !effects.HoldsReferences(c.typ):
		return "", ""
	}
	reads, writes := f.usesOf(r, c)
	mapType = f.api("To") + "|" + f.api("ReadOnly")
	if len(writes) > 0 {
		mapType = f.api("ToFrom")
	}
	whole := slices.Contains(writes, ".") || len(writes) == 0 && slices.Contains(reads, ".")
	if elem := elementOf(c.typ); elem != nil && !effects.HoldsReferences(elem) || isBasic(c.typ, types.IsString) && c.form == byValue {
		whole = true
	} else if c.guard != nil && c.form == byRef && len(writes) == 0 {
		whole = false // Kept out of the table, a field is in nobody's way who maps its struct.
	}
	if !whole {
		args := fmt.Sprintf("%q, %q", strings.Join(reads, " "), strings.Join(writes, " "))
		only = ".Only(" + f.declare("Uses", args, func(name string) string { return "var " + name + " = " + f.api("NewUses") + "(" + args + ")" }) + ")"
	}
	return mapType + "|" + f.api("Implicit"), only
}

// usesOf returns the paths of a capture that are read and written. Whether a field that
// has a clause of its own is copied back is that clause's business.
func (f *file) usesOf(r *region, c *capture) (reads, writes []string) {
	reads, all := c.root.Uses()
	for _, path := range all {
		named := false
		for clause, item := range items(r.Directive, directive.Map) {
			k, _ := f.clauseKey(clause, item)
			named = named || k.variable == c.variable && !f.operand(item).cut && strings.HasPrefix(c.path+"."+path+".", k.path+".")
		}
		if named {
			reads = append(reads, path)
		} else {
			writes = append(writes, path)
		}
	}
	return reads, writes
}

// kernelBody returns the statements of a kernel's function. Where a slice may be mapped
// only in part, they are there twice: indexing through a view is slower, and seldom needed.
func (f *file) kernelBody(r *region) string {
	params := f.local("params")
	s := scope{thread: f.local("thread"), kernel: r, head: f.head(r)}
	var code string
	var views []*capture
	for _, c := range r.captures {
		name, param := f.nameFor(c.key), params+"."+f.nameFor(c.key)
		switch {
		case c.form == asGlobal:
			var lookUp string
			lookUp, s = f.bindGlobal(c.uses[0].expr, c.key, s)
			code += lookUp
		case c.form == byView:
			views = append(views, c)
		case c.form == byRef:
			code, s = code+name+" := "+param+"\n", s.binding(c.key, binding{text: "(*" + name + ")"})
		case c.assigned.IsValid(): // All threads share the kernel's copy.
			s = s.binding(c.key, binding{text: param})
		default:
			code, s = code+name+" := "+param+"\n", s.binding(c.key, binding{text: name})
		}
	}
	partial, whole := s, s
	var tests []string
	var locals string
	for _, c := range views {
		name, view := f.nameFor(c.key), params+"."+f.nameFor(c.key)
		v := f.viewed(r, name, view, c.typ)
		code, partial = code+v.declaration, partial.binding(c.key, v.binding())
		if c.kind() != "" { // A section is rarely the whole.
			whole = whole.binding(c.key, partial.bound[c.key])
			continue
		}
		tests = append(tests, fmt.Sprintf("%s(&%s)", f.rt("IsWhole"), view))
		if !isSlice(c.typ) && c.guard != nil { // It is empty if its struct is behind a nil pointer.
			tests = append(tests, view+".Len() != 0")
		}
		locals += name + " := " + v.whole + "\n"
		whole = whole.binding(c.key, binding{text: fmt.Sprintf(v.stands, name)})
	}
	if len(tests) > 0 {
		partly := "!(" + strings.Join(tests, " && ") + ")"
		if f.style == Device {
			partly = f.device("Partly") + "(" + partly + ")"
		}
		code += fmt.Sprintf("if %s {\n// Only a part of a slice is mapped.\nfunc() {\n%s}()\nreturn\n}\n", partly, f.threadBody(r, partial))
	}
	return code + locals + f.threadBody(r, whole)
}

// launchSize returns the clauses that say how many teams and threads run region r,
// whose head they start with. They are evaluated in the host's scope s.
func (f *file) launchSize(r, head *region, s scope) (clauses []string) {
	value := func(kind directive.ClauseKind, otherwise string) string {
		for _, d := range []*region{head, r} {
			if c := d.Find(kind); c != nil {
				return f.integer(c.Value.Node, s)
			}
		}
		return otherwise
	}
	add := func(name, value string) { clauses = append(clauses, f.api(name)+"("+value+")") }
	is, teams, count := head.acts.Has, value(directive.NumTeams, ""), ""
	if is(directive.Distribute) {
		count = f.tripCountOnHost(r, head, s)
	}
	switch {
	case count != "":
		add("Loop", count)
		if teams != "" {
			add("Teams", teams)
		}
	case teams != "":
		add("Teams", teams)
	case is(directive.Teams):
		add("Teams", f.api("Auto"))
	}
	switch {
	case !is(directive.Parallel) && count != "":
		add("Threads", "1")
	case !is(directive.Parallel):
	case count == "" || teams != "" || head.Find(directive.NumThreads) != nil || head.Find(directive.If) != nil:
		add("Threads", f.threadCount(head, s))
	}
	if limit := value(directive.ThreadLimit, ""); limit != "" {
		add("ThreadLimit", limit)
	}
	return clauses
}

// tripCountOnHost returns code for the trip count of a kernel's loop, or "" if the host
// cannot safely evaluate it. It only sizes the launch; the kernel counts for itself.
func (f *file) tripCountOnHost(kernel, head *region, s scope) string {
	elsewhere := map[*types.Var]bool{}
	for _, d := range []*region{kernel, head} {
		for _, item := range items(d.Directive, directive.IsDevicePtr, directive.HasDeviceAddr, directive.Private) {
			if k, _ := f.keyOf(f.operand(item).base); !isSlice(k.variable.Type()) {
				elsewhere[k.variable] = true
			}
		}
	}
	safe := head.loops != nil
	var counts []string
	for _, l := range head.loops {
		for _, e := range l.header() {
			ast.Inspect(e, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.CallExpr:
					_, isBuiltin := f.callee(n).(*types.Builtin)
					safe = safe && (isBuiltin || f.Info.Types[n.Fun].IsType())
				case *ast.IndexExpr, *ast.SliceExpr, *ast.StarExpr, *ast.FuncLit:
					safe = false
				case *ast.BinaryExpr: // The host's value of a divisor may be stale, and zero.
					safe = safe && (n.Op != token.QUO && n.Op != token.REM || f.Info.Types[n.Y].Value != nil)
				case *ast.Ident:
					k, _ := f.keyOf(n)
					safe = safe && !elsewhere[k.variable]
				}
				return safe
			})
		}
		safe = safe && (l.step == nil || f.Info.Types[l.step].Value != nil)
	}
	if !safe {
		return ""
	}
	for _, l := range head.loops {
		counts = append(counts, f.tripCount(l, "", "", s))
	}
	return f.product(counts)
}
