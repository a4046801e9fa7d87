package directive

import (
	"fmt"
	"go/ast"
	goparser "go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
)

// A result is what Parse made of one file.
type result struct {
	src        string
	fset       *token.FileSet
	directives []*Directive
	errors     []Error
}

func tryParse(src string) (result, error) {
	r := result{src: src, fset: token.NewFileSet()}
	r.fset.AddFile("other.go", -1, 1000) // so that a position is not an offset
	file, err := goparser.ParseFile(r.fset, "x.go", src, goparser.ParseComments|goparser.SkipObjectResolution)
	if err == nil {
		r.directives, r.errors = Parse(r.fset, file, []byte(src))
	}
	return r, err
}

func mustParse(t testing.TB, src string) result {
	t.Helper()
	r, err := tryParse(src)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func inFunction(lines string) string { return "package p\n\nfunc f() {\n" + lines + "\n}\n" }

// summary prints the directives and messages, without positions.
func (r result) summary() string {
	var b strings.Builder
	for _, d := range r.directives {
		fmt.Fprintln(&b, describe(d))
	}
	for _, e := range r.errors {
		fmt.Fprintln(&b, "error:", e.Message)
	}
	return b.String()
}

// report prints the directives, and each mistake with a caret under its column.
func (r result) report() string {
	var b strings.Builder
	for _, d := range r.directives {
		fmt.Fprintln(&b, describe(d))
	}
	lines, last := strings.Split(r.src, "\n"), 0
	for _, e := range r.errors {
		at := r.fset.Position(e.Pos)
		if at.Line != last {
			fmt.Fprintln(&b, strings.TrimSuffix(lines[at.Line-1], "\r"))
		}
		last = at.Line
		fmt.Fprintf(&b, "%*s %s\n", at.Column, "^", e.Message)
	}
	return b.String()
}

// describe prints every field of a directive that is set, but for positions.
func describe(d *Directive) string {
	var parts []string
	field := func(name, value string) {
		if value != "" {
			parts = append(parts, name+"="+value)
		}
	}
	source := func(e *Expr) string {
		if e == nil {
			return ""
		}
		return "{" + strings.Join(strings.Fields(e.Source), " ") + "}"
	}
	parts = append(parts, d.Constructs.String())
	field("name", d.Name.Text)
	field("variable", d.Variable.Text)
	for _, t := range d.Types {
		field("type", source(t))
	}
	field("combiner", source(d.Combiner))
	for _, c := range d.Clauses {
		parts = append(parts, "|", string(c.Kind))
		field("type", c.Type)
		for _, m := range []struct {
			bit  Modifiers
			name string
		}{{Always, "+always"}, {Close, "+close"}, {Present, "+present"}, {Hold, "+hold"}} {
			if c.Modifiers&m.bit != 0 {
				parts = append(parts, m.name)
			}
		}
		field("mapper", c.Mapper.Text)
		field("category", c.Category)
		field("applies", c.Applies.String())
		field("operator", c.Operator.Text)
		field("value", source(c.Value))
		for _, item := range c.Items {
			text := item.Text
			if item.Sections != nil {
				text += "=" + source(item.Expr)
			}
			for _, s := range item.Sections {
				if s.Index {
					text += "[" + source(s.Lo) + "]"
				} else {
					text += "[" + source(s.Lo) + ":" + source(s.Hi) + ":" + source(s.Step) + "]"
				}
			}
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, " ")
}

// exprs returns all the Go code of a directive.
func exprs(d *Directive) (all []*Expr) {
	add := func(list ...*Expr) {
		for _, e := range list {
			if e != nil {
				all = append(all, e)
			}
		}
	}
	add(d.Types...)
	add(d.Combiner)
	for _, c := range d.Clauses {
		add(c.Value)
		for _, item := range c.Items {
			add(item.Expr)
			for _, s := range item.Sections {
				add(s.Lo, s.Hi, s.Step)
			}
		}
	}
	return all
}

// check verifies what must hold for any file: that MayContain agrees, and that
// every name's position leads to that name in the user's text.
func (r result) check(t testing.TB) {
	t.Helper()
	if len(r.directives)+len(r.errors) > 0 && !MayContain([]byte(r.src)) {
		t.Errorf("MayContain is false for %q", r.src)
	}
	for i, e := range r.errors {
		if f := r.fset.File(e.Pos); f == nil || f.Name() != "x.go" || i > 0 && e.Pos < r.errors[i-1].Pos {
			t.Errorf("%q is at %v, outside the file or out of order", e.Message, r.fset.Position(e.Pos))
		}
	}
	lines := strings.Split(r.src, "\n")
	written := func(pos token.Pos, text string) {
		at := r.fset.Position(pos)
		if text == "" || at != r.fset.PositionFor(pos, false) && r.hasLineDirective() {
			return
		}
		if at.Filename != "x.go" || !strings.HasPrefix(strings.ToLower(lines[at.Line-1][at.Column-1:]), strings.ToLower(text)) {
			t.Errorf("%q is not at %v in %q", text, at, r.src)
		}
	}
	for _, d := range r.directives {
		written(d.Pos, "//")
		for _, e := range r.errors {
			if d.Pos <= e.Pos && e.Pos <= d.End {
				t.Errorf("%s is returned in spite of %q", describe(d), e.Message)
			}
		}
		written(d.Name.Pos, d.Name.Text)
		written(d.Variable.Pos, d.Variable.Text)
		for _, c := range d.Clauses {
			if c.Kind != Enter {
				written(c.Pos, string(c.Kind))
			}
			written(c.Mapper.Pos, c.Mapper.Text)
			written(c.Operator.Pos, c.Operator.Text)
			for _, item := range c.Items {
				written(item.Pos, string([]rune(item.Expr.Source)[0]))
				for _, s := range item.Sections {
					written(s.Pos, "[")
				}
			}
		}
		for _, e := range exprs(d) {
			ast.Inspect(e.Node, func(n ast.Node) bool {
				if id, ok := n.(*ast.Ident); ok {
					written(id.Pos(), id.Name)
					if !strings.HasPrefix(e.Source[r.fset.File(id.Pos()).Offset(id.Pos()):], id.Name) {
						t.Errorf("the offset of %s does not index %q", id.Name, e.Source)
					}
				}
				return true
			})
		}
	}
}

// hasLineDirective reports whether the file itself renames its lines.
func (r result) hasLineDirective() bool {
	file, _ := goparser.ParseFile(token.NewFileSet(), "", r.src, goparser.ParseComments|goparser.SkipObjectResolution)
	for _, group := range file.Comments {
		for _, c := range group.List {
			if strings.HasPrefix(c.Text[2:], "line ") {
				return true
			}
		}
	}
	return false
}

// TestData runs the files of testdata. The input of "good" and "bad" is a function's
// body, and that of "file" follows a package clause. Run with -rewrite to update them.
func TestData(t *testing.T) {
	datadriven.Walk(t, "testdata/cases", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			src := inFunction(d.Input)
			if d.Cmd == "file" {
				src = "package p\n\n" + d.Input + "\n"
			}
			r := mustParse(t, src)
			r.check(t)
			if d.Cmd == "good" && r.errors != nil || d.Cmd == "bad" && r.directives != nil {
				t.Errorf("%s: not all %s:\n%s", d.Pos, d.Cmd, r.report())
			}
			windows := mustParse(t, "\uFEFF"+strings.ReplaceAll(src, "\n", "\r\n"))
			windows.check(t)
			if windows.report() != r.report() {
				t.Errorf("%s: with CRLF and a byte-order mark:\n%s", d.Pos, windows.report())
			}
			return r.report()
		})
	})
}
