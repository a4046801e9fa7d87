package hsa

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// A parity is C that compiles only if the headers agree with abi.go.
type parity struct {
	*testing.T
	strings.Builder
	sizes types.Sizes
}

func (p *parity) equal(what, expression string, want any) {
	fmt.Fprintf(p, "_Static_assert((unsigned long long)(%s) == %vULL, \"%s is %v in Go\");\n", expression, want, what, want)
}

func (p *parity) counterpart(name *ast.Ident, comment *ast.CommentGroup) string {
	if comment == nil {
		p.Fatalf("%s does not name its counterpart in C", name)
	}
	return strings.TrimSpace(comment.Text())
}

func (p *parity) fields(goName, cName string, s *types.Struct) {
	var fields []*types.Var
	for f := range s.Fields() {
		fields = append(fields, f)
	}
	for i, offset := range p.sizes.Offsetsof(fields) {
		f, size := fields[i], p.sizes.Sizeof(fields[i].Type())
		if size == 0 {
			continue
		}
		members := strings.Split(reflect.StructTag(s.Tag(i)).Get("c"), ",")
		each := size / int64(len(members))
		for j, member := range members {
			what := goName + "." + f.Name()
			p.equal("the offset of "+what, fmt.Sprintf("offsetof(%s, %s)", cName, member), offset+int64(j)*each)
			p.equal("the size of "+what, fmt.Sprintf("sizeof ((%s *)0)->%s", cName, member), each)
		}
	}
}

func TestABIMatchesTheHeaders(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("ROCr runs on Linux")
	}
	include := filepath.Dir(filepath.Dir(tools.File(t, "rocr/include/hsa/hsa.h")))
	cc := tools.Program(t, "gcc", "cc")

	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "abi.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{Importer: importer.ForCompiler(files, "source", nil)}).Check("hsa", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	p := &parity{T: t, sizes: types.SizesFor("gc", runtime.GOARCH)}
	p.WriteString("#include <stddef.h>\n#include <hsa/hsa.h>\n#include <hsa/hsa_ext_amd.h>\n")
	var constants, named int
	for node := range ast.Preorder(file) {
		switch spec := node.(type) {
		case *ast.ValueSpec:
			name := spec.Names[0]
			p.equal(name.Name, p.counterpart(name, spec.Comment), pkg.Scope().Lookup(name.Name).(*types.Const).Val())
			constants++
		case *ast.TypeSpec:
			if spec.TypeParams != nil {
				continue
			}
			typ, cName := pkg.Scope().Lookup(spec.Name.Name).Type(), p.counterpart(spec.Name, spec.Comment)
			p.equal("the size of "+spec.Name.Name, "sizeof("+cName+")", p.sizes.Sizeof(typ))
			if s, ok := typ.Underlying().(*types.Struct); ok {
				p.fields(spec.Name.Name, cName, s)
			}
			named++
		}
	}
	if all := pkg.Scope().Len(); constants+named != all-4 { // The attribute types have no one counterpart.
		t.Errorf("%d constants and %d types are compared, of %d declarations", constants, named, all)
	}
	p.equal("the size of a slot", "sizeof(hsa_kernel_dispatch_packet_t)", reflect.TypeFor[slot]().Size())
	for _, f := range append(functions, svmAttributesSet) {
		if strings.HasPrefix(f.name, "hsa_") {
			fmt.Fprintf(p, "_Static_assert(sizeof &%s, \"\");\n", f.name)
		}
	}

	compile := exec.Command(cc, "-fsyntax-only", "-I", include, "-x", "c", "-")
	compile.Stdin = strings.NewReader(p.String())
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%d assertions on %d constants and %d types", strings.Count(p.String(), "_Static_assert"), constants, named)
}
