package dynlib_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

func libc(t testing.TB) *dynlib.Library {
	name := "libc.so.6"
	if runtime.GOOS == "darwin" {
		name = "/usr/lib/libSystem.B.dylib"
	}
	lib, err := dynlib.Open(name)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return lib
}

func TestMissingLibraryIsNamed(t *testing.T) {
	if _, err := dynlib.Open("libnowhere.so.9"); err == nil || !strings.Contains(err.Error(), "cannot load libnowhere.so.9: ") {
		t.Errorf("got %v", err)
	}
}

func TestBindListsAllThatIsMissing(t *testing.T) {
	var labs, first, second dynlib.Func
	err := libc(t).Bind(map[string]*dynlib.Func{"labs": &labs, "no_second": &second, "no_first": &first})
	if err == nil || !strings.HasSuffix(err.Error(), " lacks no_first, no_second") {
		t.Errorf("got %v", err)
	}
	if labs == 0 || first != 0 {
		t.Errorf("labs is at %#x and no_first at %#x", labs, first)
	}
}

func TestCallRawAllocatesNothing(t *testing.T) {
	labs, minusSeven := libc(t).Func("labs"), -7
	// The race detector makes pools lose a quarter of their items, which the average rounds away.
	allocs := testing.AllocsPerRun(1000, func() {
		if got := labs.CallRaw(uintptr(minusSeven)); got != 7 {
			t.Fatalf("labs(-7) is %d", got)
		}
	})
	if allocs != 0 {
		t.Errorf("a call allocates %v times", allocs)
	}
}

func growStack(depth int) byte {
	var ballast [1024]byte
	if depth > 0 {
		ballast[depth] = growStack(depth - 1)
	}
	return ballast[depth]
}

func TestLocalSurvivesACallbackThatMovesTheStack(t *testing.T) {
	qsort := libc(t).Func("qsort")
	compare := dynlib.Callback(func(a, b *int32) int32 {
		growStack(200)
		runtime.GC()
		return *a - *b
	})
	numbers := [...]int32{3, 1, 4, 2}
	qsort.Call(uintptr(unsafe.Pointer(&numbers)), uintptr(len(numbers)), 4, compare)
	if !slices.IsSorted(numbers[:]) {
		t.Errorf("qsort left %v", numbers)
	}
}

func TestString(t *testing.T) {
	lib, text := libc(t), []byte("driver\x00rest")
	p := lib.Func("strdup").Call(uintptr(unsafe.Pointer(&text[0])))
	defer lib.Func("free").CallRaw(p)
	if got := dynlib.String(p); got != "driver" {
		t.Errorf("got %q", got)
	}
	if got := dynlib.String(0); got != "" {
		t.Errorf("null gives %q", got)
	}
}

func BenchmarkCallRaw(b *testing.B) {
	labs := libc(b).Func("labs")
	for b.Loop() {
		labs.CallRaw(1)
	}
}
