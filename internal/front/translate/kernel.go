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

// kernel returns the code for a target region: a struct of parameters, a
// function of that struct which captures no variable, and a launch.
//
//	type kernelParams struct{ ... }
//	kernel := omprt.Kernel(&site, "name", func(thread *target.Thread, params *kernelParams) { ... })
//	omprt.Check(kernel.Launch(device, kernelParams{ ... }, clauses...))
func (f *file) kernel(r *region, s scope) string {
	code, clauses := f.selectDevice(r, s)
	for _, k := range r.plan.privateOnly {
		if k.variable.Kind() != types.PackageVar {
			code += "_ = &" + s.textOf(key{variable: k.variable}) + "\n" // Avoid "declared and not used".
		}
	}
	for c, item := range items(r.Directive, directive.Map) {
		clauses = append(clauses, f.mapClause(c, item, attachGlobals, s))
	}
	code += f.checkGeneric(r)
	var fields, values strings.Builder
	for _, c := range r.plan.captures {
		setUp, value, clause := f.argument(r, c, s)
		code += setUp
		if clause != "" {
			clauses = append(clauses, clause)
		}
		if c.mode != asGlobal {
			fmt.Fprintf(&fields, "%s %s\n", f.nameFor(c.key), f.parameterType(r, c))
			fmt.Fprintf(&values, "%s: %s,\n", f.nameFor(c.key), value)
		}
	}
	for _, p := range slices.Concat(f.extraParameters(r, s), f.headerParameters(r), f.flagParameters(r)) {
		code += p.setUp
		if p.clause != "" {
			clauses = append(clauses, p.clause)
		}
		fmt.Fprintf(&fields, "%s %s\n", p.name, p.typ)
		if p.value != "" {
			fmt.Fprintf(&values, "%s: %s,\n", p.name, p.value)
		}
	}
	paramsType, kernel := f.local("kernelParams"), f.local("kernel")
	code += fmt.Sprintf("type %s struct {\n%s}", paramsType, &fields)
	code += f.atLine(r.Pos) + fmt.Sprintf("%s := %sfunc(%s *%s, %s *%s) {\n%s})\n", kernel, f.kernelMaker(r),
		f.local("thread"), f.api("Thread"), f.local("params"), paramsType, f.kernelBody(r))
	args := append([]string{f.local("device"), paramsType + "{\n" + values.String() + "}"}, clauses...)
	if c := r.Find(directive.If); c != nil && c.Applies == 0 { // selectDevice has evaluated the condition; do not evaluate it again.
		s.replacements = withReplacement(s.replacements, c.Value.Node, f.local("offload"))
	}
	setUp, size := f.launchSize(r, f.launchRegion(r), s)
	code += setUp
	args = append(args, size...)
	var own []string
	if f.mustFinishFirst(r) && r.frame.tasksStore {
		own = append(own, f.ownDependence())
	}
	code += f.atLine(r.Pos) + f.rt("Check") + "(" + call(kernel+".Launch", append(args, own...)...) + ")\n"
	if f.mustFinishFirst(r) {
		code += f.waitForTasks(own...) + "\n"
	}
	return code
}

// textOf returns the code for a local variable.
func (s scope) textOf(k key) string {
	if b, ok := s.bound[k]; ok {
		return b.text
	}
	return k.variable.Name()
}

// kernelName returns the name of r in traces and errors, such as
// main.saxpy_l12.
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
	switch c.mode {
	case byRef:
		return "*" + f.spell(c.typ, r.scopePos)
	case byView:
		return f.api("View") + "[" + f.spell(elementOf(c.typ), r.scopePos) + "]"
	}
	return f.spell(c.typ, r.scopePos)
}

// argument returns the code that passes a capture to the kernel: the statements
// to run first, the parameter's value, and the runtime clause that maps the
// capture. The clause is "" if the user wrote a map clause or none is needed.
func (f *file) argument(r *region, c *capture, s scope) (setUp, value, clause string) {
	// data is the code for the value to map, and dataType is its type.
	data, dataType := f.text(c.uses[0].expr, s), c.typ
	view := f.viewOf(c.uses[0].expr, s) // set if an enclosing use_device_addr names a section of the capture
	switch {
	case view != "" && c.mode == byView:
		mapType := f.impliedType(c)
		if mapType == "" {
			return "", view, ""
		}
		part := f.local("part_" + f.nameFor(c.key))
		return part + ", _ := " + view + ".Mapped()\n", view, fmt.Sprintf("%s(%s, %s)", f.api("Slice"), mapType, part) + named(c.String())
	case c.mode == asGlobal:
		if g := f.globalOf(c.variable); g == nil || !g.link {
			return "", "", ""
		}
	case r.takesCurrentValue(c):
		name := f.local("current_" + f.nameFor(c.key))
		setUp, data, dataType = name+" := "+data+"\n", "&"+name, types.NewPointer(c.typ)
	case c.mode == byRef:
		data, dataType = addressOf(data), types.NewPointer(c.typ)
	case c.mode == byView && !isSlice(c.typ):
		data, dataType = f.asSlice(c.uses[0].expr, s), types.NewSlice(elementOf(c.typ))
	case c.container != nil && view == "": // If the struct is present, the kernel must see the device's field.
		data = fmt.Sprintf("%s(%s, &%s)", f.rt("Attached"), f.local("device"), data)
	}
	if c.container != nil {
		name := f.nameFor(c.key)
		setUp = name + " := " + data + "\n"
		if f.mayLackContainer(c) { // The pointer may be nil, with a kernel that never reaches the field.
			setUp = fmt.Sprintf("var %s %s\nif %s(%s) {\n%s = %s\n}\n", name, f.spell(dataType, r.scopePos), f.rt("NotNil"), f.text(c.container, s), name, data)
		}
		data = name
	}
	value = data
	if c.mode == byView {
		value = f.api("ViewOf") + "(" + data + ")"
	}
	mapType := f.impliedType(c)
	switch {
	case mapType == "" || c.mode == byValue && !effects.HoldsReferences(c.typ):
		return setUp, value, ""
	case f.needsWholeVariable(r, c):
		mapType += "|" + f.api("Implicit")
	case c.item != nil && f.operand(c.item).isSection && c.kind() != directive.HasDeviceAddr: // With has_device_addr, the whole variable is on the device.
		return setUp, value, f.dataClause(mapType, f.operand(c.item), false, s) + named(c.item.Text)
	}
	return setUp, value, f.wholeClause(mapType, data, dataType) + named(c.String())
}

// impliedType returns the map type that a capture gets from a clause other than
// map, or "" if it needs none.
func (f *file) impliedType(c *capture) string {
	switch kind := c.kind(); {
	case kind == directive.Map || c.isImplicit():
		return ""
	case kind == directive.Reduction || kind == directive.LastPrivate || c.mode == asGlobal:
		return f.api("ToFrom")
	case kind == directive.IsDevicePtr || kind == directive.HasDeviceAddr:
		return f.api("DeviceAddr")
	case kind == directive.Private:
		return f.api("Private")
	case kind == directive.FirstPrivate && (c.mode != byValue || isSlice(c.typ)):
		return f.api("FirstPrivate")
	case kind == "" && c.implicit == "present":
		return f.mapType("alloc", directive.Present)
	case kind == "" && c.implicit != "" && c.implicit != "none":
		return f.mapType(c.implicit, 0) + "|" + f.api("Implicit")
	}
	return ""
}

// usesOf returns the field paths of a capture that the kernel reads and writes.
// A written field that has a map clause of its own counts as read, because that
// clause decides whether the field is copied back.
func (f *file) usesOf(r *region, c *capture, root *effects.Root) (reads, writes []string) {
	reads, all := root.Uses()
	for _, path := range all {
		named := false
		for clause, item := range items(r.Directive, directive.Map) {
			k, _ := f.clauseKey(clause, item)
			named = named || k.variable == c.variable && !f.operand(item).isSection && strings.HasPrefix(c.path+"."+path+".", k.path+".")
		}
		if named {
			reads = append(reads, path)
		} else {
			writes = append(writes, path)
		}
	}
	return reads, writes
}

// kernelBody returns the statements of a kernel's function. If a slice may turn
// out to be mapped only in part, the body is generated twice. One copy indexes
// through a view, which is slower and seldom needed. The other uses the plain
// slice.
func (f *file) kernelBody(r *region) string {
	params := f.local("params")
	s := scope{thread: f.local("thread"), kernel: r, launchRegion: f.launchRegion(r)}
	var code string
	var views []*capture
	for _, c := range r.plan.captures {
		name, param := f.nameFor(c.key), params+"."+f.nameFor(c.key)
		switch {
		case c.mode == asGlobal:
			var lookUp string
			lookUp, s = f.bindGlobal(c.uses[0].expr, c.key, s)
			code += lookUp
		case c.mode == byView:
			views = append(views, c)
		case c.mode == byRef:
			code += name + " := " + param + "\n"
			s = s.binding(c.key, binding{text: "(*" + name + ")"})
		case c.assigned.IsValid(): // All threads share the kernel's copy.
			s = s.binding(c.key, binding{text: param})
		default:
			code += name + " := " + param + "\n"
			s = s.binding(c.key, binding{text: name})
		}
	}
	partial, whole := s, s
	var tests []string
	var locals string
	for _, c := range views {
		name, view := f.nameFor(c.key), params+"."+f.nameFor(c.key)
		v := f.newViewCode(r, name, view, c.typ)
		code += v.declaration
		partial = partial.binding(c.key, v.binding())
		if flag := f.containerFlag(c); flag != "" { // If the pointer to the struct is nil, each use of the field panics.
			checked := fmt.Sprintf("(*%s(%s.%s, &%s))", f.rt("NilUnless"), params, flag, view)
			partial = partial.binding(c.key, f.newViewCode(r, name, checked, c.typ).binding())
			if !slices.Contains(tests, params+"."+flag) {
				tests = append(tests, params+"."+flag)
			}
		}
		if c.kind() != "" { // A clause's section is rarely the whole slice, so both copies use the view.
			whole = whole.binding(c.key, partial.bound[c.key])
			continue
		}
		tests = append(tests, fmt.Sprintf("%s(&%s)", f.rt("IsWhole"), view))
		locals += name + " := " + v.whole + "\n"
		whole = whole.binding(c.key, binding{text: fmt.Sprintf(v.valueFormat, name)})
	}
	if len(tests) > 0 {
		partly := "!(" + strings.Join(tests, " && ") + ")"
		if f.style == Device {
			partly = f.kernelrt("Partly") + "(" + partly + ")"
		}
		code += fmt.Sprintf("if %s {\n// Only a part of a slice is mapped.\nfunc() {\n%s}()\nreturn\n}\n", partly, f.threadBody(r, partial))
	}
	return code + locals + f.threadBody(r, whole)
}

// launchSize returns the runtime clauses that say how many teams and threads
// run r. They come from r and its launch region, and are evaluated in the
// host's scope s, after the statements setUp.
func (f *file) launchSize(r, launchRegion *region, s scope) (setUp string, clauses []string) {
	value := func(kind directive.ClauseKind, otherwise string) string {
		for _, d := range []*region{launchRegion, r} {
			if c := d.Find(kind); c != nil {
				return f.integer(c.Value.Node, s)
			}
		}
		return otherwise
	}
	add := func(name, value string) { clauses = append(clauses, f.api(name)+"("+value+")") }
	is, teams, count := launchRegion.effective.Has, value(directive.NumTeams, ""), ""
	if is(directive.Distribute) {
		setUp, count = f.tripCountOnHost(r, launchRegion, s)
	}
	hasTeams := teams != ""
	if is(directive.Teams) && f.condition(launchRegion, directive.Teams, s) != "" {
		if c := launchRegion.Find(directive.If); c.Applies == 0 && s.replacements[c.Value.Node] == "" { // The threads depend on it too.
			setUp += f.atLine(launchRegion.Pos) + f.local("condition") + " := " + f.text(c.Value.Node, s) + "\n"
			s.replacements = withReplacement(s.replacements, c.Value.Node, f.local("condition"))
		}
		if !hasTeams {
			teams = f.api("Auto")
		}
		teams = fmt.Sprintf("%s(%s, %s)", f.rt("Threads"), f.condition(launchRegion, directive.Teams, s), teams)
	}
	isScan := launchRegion.scan != nil && is(directive.Teams)
	if isScan {
		teams = launchRegion.scan.teams(teams, r.effective.Has(directive.Target))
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
	case count == "" || hasTeams || isScan || launchRegion.Find(directive.NumThreads) != nil || f.condition(launchRegion, directive.Parallel, s) != "":
		add("Threads", f.threadCount(launchRegion, s))
	}
	if limit := value(directive.ThreadLimit, ""); limit != "" {
		add("ThreadLimit", limit)
	}
	return setUp, clauses
}

// tripCountOnHost returns the code for the trip count of a kernel's loop, or ""
// if the host cannot safely evaluate it. The count only sizes the launch; the
// kernel computes its own. The statements setUp must run first.
func (f *file) tripCountOnHost(kernel, launchRegion *region, s scope) (setUp, count string) {
	// These variables have no usable value on the host.
	elsewhere := map[*types.Var]bool{}
	for _, d := range []*region{kernel, launchRegion} {
		for _, item := range items(d.Directive, directive.IsDevicePtr, directive.HasDeviceAddr, directive.Private) {
			if k, _ := f.keyOf(f.operand(item).base); !isSlice(k.variable.Type()) {
				elsewhere[k.variable] = true
			}
		}
	}
	safe := launchRegion.loops != nil && !launchRegion.hasDependentLoops()
	var counts []string
	for _, l := range launchRegion.loops {
		if l.isConstant {
			continue
		}
		for _, e := range l.header() {
			ast.Inspect(e, func(n ast.Node) bool {
				switch n := n.(type) {
				case *ast.CallExpr:
					builtin, isBuiltin := f.callee(n).(*types.Builtin)
					isPure := isBuiltin && builtin.Name() != "copy" && builtin.Name() != "append"
					safe = safe && (isPure || f.Info.Types[n.Fun].IsType())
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
		return "", ""
	}
	for n, l := range launchRegion.loops[:launchRegion.divided] {
		count := f.tripCount(countedLoop{loop: l}, f.withoutOuterVariables(l, s))
		if stride := launchRegion.levels[n].stride; stride > 1 {
			count = fmt.Sprintf("%s(%s, %d)", f.rt("Tiles"), count, stride)
		}
		if n == 0 || f.hasHarmlessHeader(l) {
			counts = append(counts, count)
			continue
		}
		// The header of an inner loop is evaluated only if the outer loops iterate.
		trips := f.local(fmt.Sprint("trips", n))
		setUp += f.atLine(l.body.Lbrace) + fmt.Sprintf("%[1]s := %[2]s\nif %[1]s > 0 {%[3]s%[1]s = %[4]s\n}\n", trips, f.product(counts), f.atLine(l.body.Lbrace), f.product([]string{trips, count}))
		counts = []string{trips}
	}
	return setUp, f.product(counts)
}
