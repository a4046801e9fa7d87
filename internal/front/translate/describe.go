package translate

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A launch must know what the closures hold that its kernel may call. So a literal of a signature that some kernel
// calls becomes
//
//	omprt.Closure("pkg/x.go:3:9", func(x int) int { _, _ = &a, &b; return a*x + b }, &a, &b)
//
// The first statement makes the closure hold those addresses in that order, and the call tells the runtime their
// types. The literal stays where it is, in the same function, so it means what it did. A method value needs only a
// declaration that tells the runtime its receiver's type.

// runtimeImports are the modules that package omprt imports, which therefore cannot import it.
var runtimeImports = []string{"golang.org/x/exp", "golang.org/x/sys"}

// canDescribeFor reports whether f's closures can be described for the sake of a kernel in the file user.
func (f *file) canDescribeFor(user *file) bool {
	return f.canRewrite(user) && !f.IsDistant &&
		!slices.ContainsFunc(runtimeImports, func(module string) bool { return strings.HasPrefix(f.Types.Path()+"/", module+"/") })
}

// describeFuncs asks for the descriptions that the kernel r needs. Those of the functions that it cannot call on a copy
// let the launch say why.
func (f *file) describeFuncs(r *region) {
	if r.plan.dynamic == nil {
		return
	}
	funcs := slices.Clone(r.plan.dynamic.Funcs)
	for _, refusal := range r.plan.dynamic.Refused {
		if refusal.Func != nil {
			funcs = append(funcs, refusal.Func)
		}
	}
	for _, fn := range funcs {
		if h := f.hostFuncs[fn.Expr]; h.needsDescription() && !h.isDescribed && (f.style != Device || h.receiver() == nil) {
			h.isDescribed, h.describer().described = true, append(h.describer().described, h)
		}
	}
}

// describe edits a literal so that its closures describe themselves, if a kernel needs that.
func (e *editor) describe(literal *ast.FuncLit) {
	h := e.hostFuncs[literal]
	// In a region or a clone, the literal may capture variables of the generated code.
	if h == nil || !h.isDescribed || (e.thread != "" || e.bound != nil) && e.text(literal.Body, e.scope) != e.text(literal.Body, scope{}) {
		return
	}
	var names, blanks, addresses []string
	for _, v := range h.Free {
		names, blanks, addresses = append(names, v.Name()), append(blanks, "_"), append(addresses, "&"+v.Name())
	}
	body := literal.Body
	start := func(statement string) {
		e.insert(body.Lbrace+1, e.atLine(body.Lbrace)+statement+e.resume(body.Lbrace+1))
	}
	if e.style == Device {
		start(fmt.Sprintf("%s(%q, %q)", e.kernelrt("Literal"), h.names[0], strings.Join(names, " ")))
		return
	}
	describe, end := e.rt("Closure"), "})"
	if params, _ := h.typeParameters(); params != nil {
		var spelled []string
		for _, p := range params {
			spelled = append(spelled, e.spell(p, literal.Pos()))
		}
		describe = e.rt("GenericClosure") + "[func(" + strings.Join(spelled, ", ") + ")]"
	}
	if names != nil {
		start(strings.Join(blanks, ", ") + " = " + strings.Join(addresses, ", "))
		end = "}, " + strings.Join(addresses, ", ") + ")"
		if e.Fset.Position(body.Lbrace).Line == e.Fset.Position(body.Rbrace).Line { // Gofmt will move the brace to a line of its own.
			end = e.atLine(body.Rbrace) + end
		}
	}
	// These replace tokens, and so stay inside any insertion around the literal's statement.
	e.edits = append(e.edits, edit{literal.Pos(), literal.Pos() + token.Pos(len("func")), fmt.Sprintf("%s(%q, func", describe, h.names[0])},
		edit{body.Rbrace, body.Rbrace + 1, end})
}

// describer returns the file that can describe h, or nil. For a method value, a declaration there must be able to
// name the receiver's type.
func (h *hostFunc) describer() *file {
	if h.receiver() == nil {
		return h.file
	}
	files := []*file{h.file}
	if method, _ := h.declared(); h.file.functionOf(method) != nil && method == method.Origin() {
		files = append(files, h.file.functionOf(method).file)
	}
	for _, f := range files {
		if f.canSpell(h.receiverIn(f), f.syntax.Name.Pos()) {
			return f
		}
	}
	return nil
}

// receiverIn returns the receiver's type of the method value h, as its own file or that of the method knows it. They
// may belong to different variants of a package.
func (h *hostFunc) receiverIn(f *file) types.Type {
	if method, _ := h.declared(); f != h.file {
		return f.functionOf(method).obj.Signature().Recv().Type()
	}
	return h.receiver()
}

// methodValuesText returns the declarations that describe method values.
func (f *file) methodValuesText() string {
	var declarations []string
	for _, h := range f.described {
		if method, _ := h.declared(); method != nil {
			receiver := f.local("receiver")
			declarations = append(declarations, fmt.Sprintf("\nvar _ = %s(%q, func(%s %s) %s { return %[3]s.%[6]s })\n",
				f.rt("MethodValue"), h.names[0], receiver, f.spell(h.receiverIn(f), f.syntax.Name.Pos()), f.rt("Bound"), method.Name()))
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(declarations))), "")
}
