package layout_test

import (
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unique"
	"unsafe"
	"weak"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

func TestKindOf(t *testing.T) {
	for want, values := range map[layout.Kind][]any{
		layout.Plain:     {true, 1, uintptr(1), 1.5, 1i, time.Second, os.ModeDir},
		layout.Pointer:   {new(int), new(time.Time), new(map[int]int), new(atomic.Int64)},
		layout.String:    {""},
		layout.Slice:     {[]int{}, []func(){}},
		layout.Aggregate: {[2]int{}, struct{}{}, time.Time{}},
		layout.HostOnly: {map[int]int{}, make(chan int), func() {}, unsafe.Pointer(nil), time.UTC, os.Stdin,
			new(sync.Mutex), new(sync.WaitGroup), new(time.Timer), reflect.Value{}, unique.Make(1), weak.Pointer[int]{}},
	} {
		for _, v := range values {
			if got := layout.KindOf(reflect.TypeOf(v)); got != want {
				t.Errorf("%T has kind %d, want %d", v, got, want)
			}
		}
	}
}

func TestWords(t *testing.T) {
	for kind, size := range map[layout.Kind]uintptr{
		layout.Pointer: unsafe.Sizeof(new(int)), layout.String: unsafe.Sizeof(""), layout.Slice: unsafe.Sizeof([]int{}),
	} {
		if got := kind.Words() * unsafe.Sizeof(uintptr(0)); got != size {
			t.Errorf("kind %d takes %d bytes, want %d", kind, got, size)
		}
	}
}

type traits struct{ plain, pointerFree, hasPlain, hasRefs, hasMapper bool }

func traitsOf(l *layout.Layout) traits {
	return traits{l.IsPlain(), l.PointerFree(), l.HasPlain(), l.HasRefs(), l.HasMapper()}
}

type (
	list struct {
		value int
		next  *list
	}
	forest  []forest
	ownLock sync.Mutex
	tagged  struct {
		Hidden []int `json:"hidden" omp:"-"`
	}
	emptyArray struct {
		_ [0]*int
		N int
	}
)

func TestTraits(t *testing.T) {
	numbers := traits{plain: true, pointerFree: true, hasPlain: true}
	for _, c := range []struct {
		layout *layout.Layout
		want   traits
	}{
		{nil, numbers},
		{layout.For[[1 << 20][2]float64](), numbers},
		{layout.For[atomic.Int64](), numbers},
		{layout.For[emptyArray](), numbers},
		{layout.For[string](), traits{hasRefs: true}},
		{layout.For[forest](), traits{hasRefs: true}},
		{layout.For[[3]list](), traits{hasPlain: true, hasRefs: true}},
		{layout.For[time.Time](), traits{hasPlain: true}},
		{layout.For[error](), traits{}},
		{layout.For[sync.RWMutex](), traits{}},
		{layout.For[ownLock](), traits{}},
		{layout.For[atomic.Pointer[int]](), traits{}},
		{layout.For[tagged](), traits{}},
		{layout.For[int]().With(listing()), traits{pointerFree: true, hasPlain: true, hasRefs: true, hasMapper: true}},
	} {
		if got := traitsOf(c.layout); got != c.want {
			t.Errorf("%+v has %+v, want %+v", c.layout, got, c.want)
		}
	}
}

// There are more types than the fast cache has slots.
func TestEachTypeHasOneLayout(t *testing.T) {
	var found [4][3000]*layout.Layout
	var wg sync.WaitGroup
	for g := range found {
		wg.Go(func() {
			for n := range found[g] {
				found[g][n] = layout.Of(reflect.ArrayOf(n, reflect.TypeFor[byte]()))
			}
		})
	}
	wg.Wait()
	for n, l := range found[0] {
		if l.Size != uintptr(n) || l.Type.Len() != n || l != found[1][n] || l != found[2][n] || l != found[3][n] {
			t.Fatalf("[%d]byte has the layout %+v, or more than one", n, l)
		}
	}
}

var declarations atomic.Int32

func TestDeclare(t *testing.T) {
	// A mapper lasts for the process, so each run of the test needs a new type.
	elem := reflect.ArrayOf(int(declarations.Add(1)), reflect.TypeFor[emptyArray]())
	outer := reflect.ArrayOf(2, elem)
	before, generation := layout.Of(outer), layout.Generation()
	if !layout.Declare(elem, listing()) || layout.Generation() == generation {
		t.Fatal("the first Declare was refused, or kept the generation")
	}
	generation = layout.Generation()
	if layout.Declare(elem, listing()) || layout.Generation() != generation {
		t.Error("the second Declare took effect")
	}
	if before.HasMapper() || !layout.Of(outer).HasMapper() || !layout.Of(outer).PointerFree() {
		t.Errorf("an enclosing type had %+v, and now has %+v", traitsOf(before), traitsOf(layout.Of(outer)))
	}
}
