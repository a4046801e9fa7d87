package kernels

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/internal/testutil/harness"
)

var updateLibrary = flag.Bool("update", false, "rewrite the table in docs/library.md")

// refusedCall matches an error of ompgo, and captures the line of the kernel and the reason.
var refusedCall = regexp.MustCompile(`the kernel at calls.go:(\d+) cannot be compiled (.*)`)

const libraryPage = "../../../docs/library.md"

// pureLibraries are the packages of the standard library that the page describes.
var pureLibraries = []string{"bytes", "crypto/sha256", "encoding/base64", "encoding/binary", "encoding/hex", "hash/crc32", "hash/fnv",
	"image", "image/color", "math/rand", "slices", "sort", "strconv", "strings", "unicode", "unicode/utf8"}

func TestStandardLibraryGivesGosResults(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	archs := []string{"native", "sm_90"} // Both GPUs get the same C, and clang takes minutes to compile it for AMD's.
	program := buildTests(t, harness.Ompgo(t), "testdata/library", archs)
	for _, arch := range archs {
		t.Run(arch, func(t *testing.T) { runTests(t, program, arch) })
	}
}

// TestDocsListWhatCompiles compiles a kernel for each exported function and method, for a GPU. Native code refuses
// nothing that a GPU accepts.
func TestDocsListWhatCompiles(t *testing.T) {
	harness.SkipIfShort(t)
	prepare(t)
	page := harness.ReadFile(t, libraryPage)
	if release := strings.Join(strings.Split(runtime.Version(), ".")[:2], "."); !strings.Contains(page, "`"+release+"`") {
		t.Skipf("the page does not describe %s", release)
	}
	source := "package calls\n\n"
	var calls []libraryCall
	for _, path := range pureLibraries {
		pkg, err := importer.Default().Import(path)
		if err != nil {
			t.Fatal(err)
		}
		calls = append(calls, callsOf(pkg)...)
	}
	for _, path := range append([]string{"hash", "io", "iter"}, pureLibraries...) {
		source += fmt.Sprintf("import %q\n", path)
	}
	source += "var _ hash.Hash\nfunc at[T any](n int) *T { return &make([]T, n)[n/2] }\nfunc keep[T any](n int, v T) { *at[T](n) = v }\n"
	byLine := map[string]*libraryCall{}
	for i := range calls {
		byLine[fmt.Sprint(strings.Count(source, "\n")+2)] = &calls[i]
		source += fmt.Sprintf("func F%d(n int) {\n//omp:target\n{\n%s\n}\n}\n", i, calls[i].text)
	}
	dir := t.TempDir()
	harness.WriteModule(t, dir, "calls")
	harness.WriteFile(t, filepath.Join(dir, "calls.go"), source)
	// Some kernels are refused, so the build ends before clang gets the others.
	r := build(t, harness.Ompgo(t), dir, t.TempDir(), []string{"sm_90"}, "build", ".")
	for line := range strings.Lines(r.Stderr) {
		match := refusedCall.FindStringSubmatch(line)
		if match == nil || byLine[match[1]] == nil {
			t.Fatalf("unexpected is %s", line)
		}
		byLine[match[1]].refused = true
		t.Log(byLine[match[1]].name, match[2])
	}
	const header = "| Package | Compile | Do not compile |\n|---|---|---|\n"
	before, rest, _ := strings.Cut(page, header)
	_, after, _ := strings.Cut(rest, "\n\n")
	want := before + header + tableOf(calls) + "\n" + after
	if *updateLibrary {
		harness.WriteFile(t, libraryPage, want)
	} else if diff := cmp.Diff(page, want); diff != "" {
		t.Errorf("%s is out of date, and -update rewrites it (-is +should be):\n%s", filepath.Base(libraryPage), diff)
	}
}

// A libraryCall is the body of a kernel that calls one function. The compiler knows nothing of the arguments.
type libraryCall struct {
	path, name, text string
	refused          bool
}

func callsOf(pkg *types.Package) (calls []libraryCall) {
	add := func(name, callee string, sig *types.Signature) {
		var args, results []string
		for v := range sig.Params().Variables() {
			args = append(args, unknown(v.Type()))
		}
		if sig.Variadic() {
			args[len(args)-1] += "..."
		}
		text := callee + "(" + strings.Join(args, ", ") + ")"
		for i := range sig.Results().Len() {
			results = append(results, fmt.Sprint("r", i))
			text += fmt.Sprintf("; keep(n, r%d)", i)
			if seq, ok := sig.Results().At(i).Type().Underlying().(*types.Signature); ok && seq.Params().Len() == 1 {
				text += fmt.Sprintf("; r%d(%s)", i, unknown(seq.Params().At(0).Type()))
			}
		}
		if results != nil {
			text = strings.Join(results, ", ") + " := " + text
		}
		calls = append(calls, libraryCall{path: pkg.Path(), name: name, text: text})
	}
	addMethods := func(name, receiver string, t types.Type) {
		for m := range types.NewMethodSet(t).Methods() {
			if m.Obj().Exported() {
				add(name+"."+m.Obj().Name(), "("+receiver+")."+m.Obj().Name(), m.Type().(*types.Signature))
			}
		}
	}
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		qualified := pkg.Name() + "." + name
		switch o := pkg.Scope().Lookup(name).(type) {
		case *types.Func:
			sig, typeArgs := instantiate(o.Signature())
			add(name, qualified+typeArgs, sig)
		case *types.TypeName:
			addMethods(name, unknown(types.NewPointer(o.Type())), types.NewPointer(o.Type()))
		case *types.Var:
			if named, ok := o.Type().(*types.Named); ok && named.Obj().Pkg() == pkg && !named.Obj().Exported() {
				addMethods(name, qualified, named)
			}
		}
	}
	return calls
}

// unknown returns an expression of type t whose value the compiler cannot know.
func unknown(t types.Type) string {
	return "*at[" + types.TypeString(t, (*types.Package).Name) + "](n)"
}

// instantiate gives a generic function int for its elements, and []int for its slices.
func instantiate(sig *types.Signature) (_ *types.Signature, text string) {
	if sig.TypeParams() == nil {
		return sig, ""
	}
	var args []types.Type
	var names []string
	for param := range sig.TypeParams().TypeParams() {
		var t types.Type = types.Typ[types.Int]
		if strings.Contains(param.Constraint().String(), "[]") {
			t = types.NewSlice(t)
		}
		args, names = append(args, t), append(names, t.String())
	}
	instance, _ := types.Instantiate(nil, sig, args, false) // It fails only if it validates.
	return instance.(*types.Signature), "[" + strings.Join(names, ", ") + "]"
}

func tableOf(calls []libraryCall) (table string) {
	for _, path := range pureLibraries {
		var refused []string
		n := 0
		for _, call := range calls {
			if call.path == path && call.refused {
				refused = append(refused, "`"+call.name+"`")
			} else if call.path == path {
				n++
			}
		}
		table += fmt.Sprintf("| `%s` | %d | %s |\n", path, n, strings.Join(refused, ", "))
	}
	return table
}
