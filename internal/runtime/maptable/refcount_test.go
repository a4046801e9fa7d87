package maptable

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

// The fast paths are fast only while the compiler inlines what they share with the general path.
func TestCountingInlines(t *testing.T) {
	// The empty list of tags overrides any in GOFLAGS: the checks of invariants need not inline.
	out, err := exec.Command("go", "build", "-tags=", "-gcflags=-m", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"retain", "release", "count", "isKeptByMapping", "setState"} {
		if !strings.Contains(string(out), "can inline (*entry)."+name+"\n") {
			t.Errorf("the compiler does not inline entry.%s", name)
		}
	}
}

// Only refcount.go names the counts, and there only retain and release change them.
func TestOnlyRetainAndReleaseWriteCounts(t *testing.T) {
	names, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	fset := token.NewFileSet()
	var writers []string
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(fset, name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			switch {
			case !ok:
			case name != "refcount.go" && namesCounts(f):
				t.Errorf("%v: %s names the counts; use retain, release or count", fset.Position(f.Pos()), f.Name)
			case mayWriteCounts(f):
				writers = append(writers, f.Name.Name)
			}
		}
	}
	if want := []string{"retain", "release"}; !slices.Equal(writers, want) {
		t.Errorf("the counts are written by %v, want %v", writers, want)
	}
}

// namesCounts reports whether the code under n mentions the field entry.refs.
func namesCounts(n ast.Node) bool {
	for n := range ast.Preorder(n) {
		if id, ok := n.(*ast.Ident); ok && id.Name == "refs" {
			return true
		}
	}
	return false
}

// mayWriteCounts reports whether f assigns to the counts, or makes a pointer or slice through
// which it could. It also catches an assignment to a whole entry, as in "*e = entry{}".
func mayWriteCounts(f *ast.FuncDecl) bool {
	for n := range ast.Preorder(f) {
		var targets []ast.Expr
		switch n := n.(type) {
		case *ast.AssignStmt:
			targets = n.Lhs
			if overwritesEntry(n) {
				return true
			}
		case *ast.IncDecStmt:
			targets = []ast.Expr{n.X}
		case *ast.SliceExpr:
			targets = []ast.Expr{n.X}
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				targets = []ast.Expr{n.X}
			}
		}
		if slices.ContainsFunc(targets, func(e ast.Expr) bool { return namesCounts(e) }) {
			return true
		}
	}
	return false
}

func overwritesEntry(a *ast.AssignStmt) bool {
	_, throughPointer := a.Lhs[0].(*ast.StarExpr)
	literal, ok := a.Rhs[0].(*ast.CompositeLit)
	if !throughPointer || !ok {
		return false
	}
	typ, ok := literal.Type.(*ast.Ident)
	return ok && typ.Name == "entry"
}

func TestKeepers(t *testing.T) {
	type refs map[refKind]uint64
	for name, tc := range map[string]struct {
		refs    refs
		ownUses uint64
		want    keeperSet
	}{
		"nothing":                         {refs{}, 0, 0},
		"a dynamic count":                 {refs{dynamicRef: 1, strongRef: 1}, 0, keptByMapping},
		"a hold":                          {refs{holdRef: 1}, 0, keptByMapping},
		"a kernel whose count is deleted": {refs{kernelRef: 1}, 0, keptByMapping},
		"a pending count":                 {refs{dynamicRef: 1, pendingRef: 1}, 0, keptByConstruct},
		"a pending kernel":                {refs{kernelRef: 1, pendingRef: 1}, 0, keptByConstruct},
		"a pending count and a sure one":  {refs{dynamicRef: 1, holdRef: 1, pendingRef: 1}, 0, keptByMapping},
		"a pending count that is deleted": {refs{pendingRef: 1}, 0, 0},
		"another construct's use":         {refs{useRef: 2, weakRef: 1}, 1, keptByConstruct | keptByWeakEdge},
		"the caller's own use":            {refs{useRef: 1}, 1, 0},
		"edges":                           {refs{strongRef: 1, weakRef: 2}, 0, keptByEdge},
		"a transfer":                      {refs{transferRef: 1}, 0, 0},
	} {
		e := entry{state: entryMapped}
		for kind, n := range tc.refs {
			e.retain(kind, n)
		}
		if got := e.keepers(tc.ownUses); got != tc.want {
			t.Errorf("%s: got the keepers %04b, want %04b", name, got, tc.want)
		}
	}
}

func TestHasRefsSeesEveryKind(t *testing.T) {
	for kind := range refKinds {
		e := entry{state: entryMapped}
		e.retain(kind, 2)
		if !e.hasRefs() {
			t.Errorf("hasRefs misses the %v count", kind)
		}
		e.releaseAll()
		if e.hasRefs() {
			t.Errorf("releaseAll leaves the %v count", kind)
		}
	}
}

// A table of a million entries is mostly entries, and a lookup in it is mostly cache misses.
func TestEntryStaysSmall(t *testing.T) {
	const sizeClass, cacheLine = 192, 64
	var e entry
	if size := unsafe.Sizeof(e); size > sizeClass {
		t.Errorf("an entry has %d bytes, want at most %d", size, sizeClass)
	}
	if end := unsafe.Offsetof(e.refs) + unsafe.Offsetof(e.refs.table) + 4*uintptr(pendingRef-firstTableRef+1); end > cacheLine {
		t.Errorf("the counts that isKeptByMapping reads end at byte %d, beyond the first cache line", end)
	}
}
