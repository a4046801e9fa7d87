package cu

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

const toolkit = "cuda/targets/x86_64-linux/"

func needToolkit(t *testing.T, file string) string {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("NVIDIA's files are installed for linux/amd64 only")
	}
	return tools.File(t, toolkit+file)
}

// agree fails for each of the conditions in C that does not hold under the real cuda.h.
func agree(t *testing.T, conditions []string) {
	t.Helper()
	header, cc, dir := needToolkit(t, "include/cuda.h"), tools.Program(t, "gcc", "cc"), t.TempDir()
	var source strings.Builder
	source.WriteString("#include <cuda.h>\n#include <stddef.h>\n#include <stdio.h>\n#include <string.h>\n" +
		"#define QUOTE(x) #x\n#define EXPANDED(x) QUOTE(x)\nint main(void) {\n")
	for _, c := range conditions {
		fmt.Fprintf(&source, "if (!(%s)) puts(%q);\n", c, c)
	}
	source.WriteString("return 0;\n}\n")
	program := filepath.Join(dir, "parity")
	if err := os.WriteFile(program+".c", []byte(source.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(cc, "-I", filepath.Dir(header), "-o", program, program+".c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := exec.Command(program).CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("cuda.h disagrees (%v):\n%s", err, out)
	}
}

func TestConstantsMatchTheHeader(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "abi.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	var conditions []string
	for node := range ast.Preorder(file) {
		if c, ok := node.(*ast.ValueSpec); ok {
			if c.Comment == nil {
				t.Fatalf("%s does not name its counterpart", c.Names[0])
			}
			conditions = append(conditions, fmt.Sprintf("(size_t)%s == %s", strings.TrimSpace(c.Comment.Text()), c.Values[0].(*ast.BasicLit).Value))
		}
	}
	if len(conditions) == 0 {
		t.Fatal("abi.go has no constants")
	}
	agree(t, conditions)
}

func TestLayoutsMatchTheHeader(t *testing.T) {
	var conditions []string
	for name, size := range map[string]uintptr{
		"CUdevice": unsafe.Sizeof(Device(0)), "CUdeviceptr": unsafe.Sizeof(DevicePtr(0)), "CUcontext": unsafe.Sizeof(Context(0)),
		"CUstream": unsafe.Sizeof(Stream(0)), "CUevent": unsafe.Sizeof(Event(0)), "CUmodule": unsafe.Sizeof(Module(0)),
		"CUfunction": unsafe.Sizeof(Function(0)), "CUresult": unsafe.Sizeof(Success), "CUuuid": 16,
		"CUpointer_attribute": unsafe.Sizeof(scratch{}.attributes[0]), "CUjit_option": 4,
		"void *[5]": unsafe.Sizeof(launchExtra{}), "CUDA_MEMCPY2D": unsafe.Sizeof(Copy2D{}),
	} {
		conditions = append(conditions, fmt.Sprintf("sizeof(%s) == %d", name, size))
	}
	field := func(name string, offset, size uintptr) {
		conditions = append(conditions, fmt.Sprintf("offsetof(CUDA_MEMCPY2D, %s) == %d && sizeof(((CUDA_MEMCPY2D *)0)->%[1]s) == %[3]d", name, offset, size))
	}
	var c Copy2D
	for side, at := range map[string]uintptr{"src": unsafe.Offsetof(c.Src), "dst": unsafe.Offsetof(c.Dst)} {
		var s Side
		field(side+"XInBytes", at+unsafe.Offsetof(s.X), unsafe.Sizeof(s.X))
		field(side+"Y", at+unsafe.Offsetof(s.Y), unsafe.Sizeof(s.Y))
		field(side+"MemoryType", at+unsafe.Offsetof(s.Type), unsafe.Sizeof(s.Type))
		field(side+"Host", at+unsafe.Offsetof(s.Host), unsafe.Sizeof(s.Host))
		field(side+"Device", at+unsafe.Offsetof(s.Device), unsafe.Sizeof(s.Device))
		field(side+"Array", at+unsafe.Offsetof(s.Array), unsafe.Sizeof(s.Array))
		field(side+"Pitch", at+unsafe.Offsetof(s.Pitch), unsafe.Sizeof(s.Pitch))
	}
	field("WidthInBytes", unsafe.Offsetof(c.Width), unsafe.Sizeof(c.Width))
	field("Height", unsafe.Offsetof(c.Height), unsafe.Sizeof(c.Height))
	agree(t, conditions)
}

func TestSymbolsAreThoseThatTheHeaderSubstitutes(t *testing.T) {
	symbols := new(API).symbols()
	symbols[paramInfoSymbol] = nil
	var conditions []string
	for symbol := range symbols {
		name, _, _ := strings.Cut(symbol, "_")
		conditions = append(conditions, fmt.Sprintf("sizeof(&%s) && !strcmp(EXPANDED(%[1]s), %q)", name, symbol))
	}
	agree(t, conditions)
}

func TestStickyResultsAreThoseThatTheHeaderCallsFatal(t *testing.T) {
	header, err := os.ReadFile(needToolkit(t, "include/cuda.h"))
	if err != nil {
		t.Fatal(err)
	}
	fatal := regexp.MustCompile(`process[\s*]+must[\s*]+be[\s*]+terminated|context[\s*]+cannot[\s*]+be[\s*]+used[\s*]+anymore`)
	results := regexp.MustCompile(`/\*\*((?:[^*]|\*[^/])*)\*/\s*(CUDA_ERROR_\w+)\s*=\s*(\d+)`).FindAllStringSubmatch(string(header), -1)
	if len(results) < 50 {
		t.Fatalf("only %d results were found", len(results))
	}
	for _, m := range results {
		var r Result
		if _, err := fmt.Sscan(m[3], &r); err != nil {
			t.Fatal(err)
		}
		if want := fatal.MatchString(m[1]); r.Sticky() != want {
			t.Errorf("%s: Sticky is %v", m[2], !want)
		}
	}
}

func TestNVIDIAsStubHasEverySymbol(t *testing.T) {
	api, err := Load(needToolkit(t, "lib/stubs/libcuda.so"))
	if err != nil {
		t.Fatal(err)
	}
	if r := api.Init(); r != ErrStubLibrary || !api.HasParameterInfo() {
		t.Errorf("cuInit gives %d, and cuFuncGetParamInfo is there: %v", r, api.HasParameterInfo())
	}
	if got := api.Describe(ErrStubLibrary); !strings.Contains(got, "34") {
		t.Errorf("the error reads %q", got)
	}
}
