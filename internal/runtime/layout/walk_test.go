package layout_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/runtime/layout"
)

const both = layout.In | layout.Out

// listing returns a mapper that always names the same parts.
func listing(parts ...layout.Part) layout.Mapper {
	return func(_ unsafe.Pointer, list []layout.Part) ([]layout.Part, error) { return append(list, parts...), nil }
}

func inside[T any](p *T, moves layout.Moves) layout.Part {
	return layout.Part{Data: unsafe.Pointer(p), Size: unsafe.Sizeof(*p), Layout: layout.For[T](), Moves: moves}
}

// copied reports for each byte of a value whether it is in a run.
func copied(t *testing.T, l *layout.Layout, p unsafe.Pointer, size uintptr, dir layout.Moves) []bool {
	t.Helper()
	bytes := make([]bool, size)
	err := new(layout.Walker).Runs(l, p, size, dir, func(run unsafe.Pointer, n uintptr) {
		for i := range n {
			bytes[uintptr(run)-uintptr(p)+i] = true
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return bytes
}

func refs(t *testing.T, l *layout.Layout, p unsafe.Pointer, size uintptr) (found []layout.Part) {
	t.Helper()
	if err := new(layout.Walker).Refs(l, p, size, func(part *layout.Part) { found = append(found, *part) }); err != nil {
		t.Fatal(err)
	}
	return found
}

var (
	numbers    = []any{int8(1), int16(1), int32(1), 1.5, 1i}
	references = []any{new(int), "text", []int{1}}
	hostState  = []any{map[int]int{}, func() {}, new(sync.Mutex)}
	leaves     = slices.Concat(numbers, references, hostState)
)

func randomType(random *rand.Rand, depth int) reflect.Type {
	switch choice := random.IntN(4); {
	case depth == 0 || choice == 0:
		return reflect.TypeOf(leaves[random.IntN(len(leaves))])
	case choice == 1:
		return reflect.ArrayOf(random.IntN(4), randomType(random, depth-1))
	}
	fields := make([]reflect.StructField, random.IntN(6))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(random, depth-1)}
		if random.IntN(8) == 0 {
			fields[i].Tag = `omp:"-"`
		}
	}
	return reflect.StructOf(fields)
}

// fill sets the leaves of v, and reports each with its index in leaves.
func fill(v reflect.Value, hidden bool, report func(v reflect.Value, leaf int, hidden bool)) {
	switch v.Kind() {
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), hidden, report)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), hidden || v.Type().Field(i).Tag != "", report)
		}
	default:
		leaf := slices.IndexFunc(leaves, func(x any) bool { return reflect.TypeOf(x) == v.Type() })
		v.Set(reflect.ValueOf(leaves[leaf]))
		report(v, leaf, hidden)
	}
}

func TestCopyRunsCopiesTheRuns(t *testing.T) {
	for seed := range uint64(300) {
		elem := randomType(rand.New(rand.NewPCG(seed, 0)), 3)
		l, size := layout.Of(elem), uintptr(1+seed%150)*elem.Size()
		src, dst := slices.Repeat([]byte{1}, int(size)+1), make([]byte, size+1)
		l.CopyRuns(unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]), size, layout.In)
		for i, want := range append(copied(t, l, unsafe.Pointer(&src[0]), size, layout.In), false) {
			if got := dst[i] == 1; got != want {
				t.Fatalf("seed %d: in %d bytes of %v, whether byte %d is copied is %v", seed, size, elem, i, got)
			}
		}
	}
}

func TestWalksAgreeWithReflection(t *testing.T) {
	for seed := range uint64(500) {
		elem := randomType(rand.New(rand.NewPCG(seed, 0)), 4)
		value := reflect.New(reflect.ArrayOf(2, elem))
		l, p, size := layout.Of(elem), value.UnsafePointer(), 2*elem.Size()
		if found := refs(t, l, p, size); found != nil {
			t.Fatalf("seed %d: the zero %v has references: %v", seed, elem, found)
		}
		bytes := copied(t, l, p, size, layout.Out)
		var want, got []uintptr
		fill(value.Elem(), false, func(v reflect.Value, leaf int, hidden bool) {
			offset, plain := v.UnsafeAddr()-uintptr(p), !hidden && leaf < len(numbers)
			if slices.Contains(bytes[offset:][:v.Type().Size()], !plain) {
				t.Fatalf("seed %d: in %v, whether the %v at %d is copied should be %v", seed, elem, v.Type(), offset, plain)
			}
			if !hidden && !plain && leaf < len(numbers)+len(references) {
				want = append(want, offset)
			}
		})
		for _, part := range refs(t, l, p, size) {
			got = append(got, uintptr(part.Slot)-uintptr(p))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v has references at %v, want %v", seed, elem, got, want)
		}
	}
}

type sample struct {
	in, out int64
	text    string
	values  []int32
	link    *list
}

func newSample() *sample {
	return &sample{text: "abc", values: make([]int32, 2, 9), link: new(list)}
}

func TestRefsDescribeWhatIsReached(t *testing.T) {
	s := newSample()
	want := []layout.Part{
		{Data: unsafe.Pointer(unsafe.StringData(s.text)), Size: 3, Moves: both, Kind: layout.String, Slot: unsafe.Pointer(&s.text), Len: 3},
		{Data: unsafe.Pointer(&s.values[0]), Size: 8, Layout: layout.For[int32](), Moves: both, Kind: layout.Slice, Slot: unsafe.Pointer(&s.values), Len: 2},
		{Data: unsafe.Pointer(s.link), Size: unsafe.Sizeof(list{}), Layout: layout.For[list](), Moves: both, Kind: layout.Pointer, Slot: unsafe.Pointer(&s.link)},
	}
	if got := refs(t, layout.For[sample](), unsafe.Pointer(s), unsafe.Sizeof(*s)); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMapperLimitsRuns(t *testing.T) {
	s := newSample()
	l := layout.For[sample]().With(listing(inside(&s.in, layout.In), inside(&s.out, layout.Out), inside(&s.values, both)))
	for dir, offset := range map[layout.Moves]uintptr{layout.In: unsafe.Offsetof(s.in), layout.Out: unsafe.Offsetof(s.out)} {
		for i, got := range copied(t, l, unsafe.Pointer(s), l.Size, dir) {
			if got != (uintptr(i)-offset < 8) {
				t.Errorf("in direction %d, whether byte %d is copied is %v", dir, i, got)
			}
		}
	}
}

func TestMapperLimitsRefs(t *testing.T) {
	s := newSample()
	section := layout.Part{Data: unsafe.Pointer(&s.values[1]), Size: 4, Moves: both, Kind: layout.Slice, Slot: unsafe.Pointer(&s.values), Cut: true, Len: 1}
	link := func(moves layout.Moves) layout.Part {
		return layout.Part{Data: unsafe.Pointer(s.link), Size: unsafe.Sizeof(*s.link), Layout: layout.For[list](), Moves: moves,
			Kind: layout.Pointer, Slot: unsafe.Pointer(&s.link)}
	}
	text := layout.Part{Data: unsafe.Pointer(unsafe.StringData(s.text)), Size: uintptr(len(s.text)), Len: len(s.text), Moves: layout.In,
		Kind: layout.String, Slot: unsafe.Pointer(&s.text)}
	whole := inside(s, layout.In)
	whole.Layout = whole.Layout.With(listing()) // No mapper applies to the element twice.
	for name, c := range map[string]struct{ named, want []layout.Part }{
		"nothing":           {nil, nil},
		"a field":           {[]layout.Part{inside(&s.link, layout.Out)}, []layout.Part{link(layout.Out)}},
		"a section":         {[]layout.Part{section}, []layout.Part{section}},
		"all and a section": {[]layout.Part{whole, section}, []layout.Part{text, link(layout.In), section}},
		"a nil reference":   {[]layout.Part{{Kind: layout.Pointer, Slot: unsafe.Pointer(&s.link.next)}}, nil},
	} {
		l := layout.For[sample]().With(listing(c.named...))
		if got := refs(t, l, unsafe.Pointer(s), l.Size); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestMapperErrorEndsTheWalk(t *testing.T) {
	failure, values, calls := errors.New("refused"), new([3]int), 0
	l := layout.For[int]().With(func(elem unsafe.Pointer, list []layout.Part) ([]layout.Part, error) {
		calls++
		if elem == unsafe.Pointer(&values[1]) {
			return list, failure
		}
		return list, nil
	})
	var w layout.Walker
	errRuns := w.Runs(l, unsafe.Pointer(values), 3*l.Size, layout.In, func(unsafe.Pointer, uintptr) {})
	errRefs := w.Refs(l, unsafe.Pointer(values), 3*l.Size, func(*layout.Part) {})
	if errRuns != failure || errRefs != failure || calls != 4 {
		t.Errorf("got %v and %v after %d calls, want the mapper's error twice after 4", errRuns, errRefs, calls)
	}
}
