package suite

import (
	"reflect"

	"github.com/omptarget-go/omptarget/target"
	"golang.org/x/exp/constraints"
)

// Address returns the address of *p as a number.
func Address[E any](p *E) uintptr { return reflect.ValueOf(p).Pointer() }

// Present checks that the first byte of *p is mapped on the device.
func Present[E any](t *T, what string, p *E) bool {
	return t.check(target.IsPresent(t.Dev, p), "%s is absent, and should be present", what)
}

// Absent checks that the first byte of *p is not mapped on the device.
func Absent[E any](t *T, what string, p *E) bool {
	return t.check(!target.IsPresent(t.Dev, p), "%s is present, and should be absent", what)
}

// Entry returns the table entry that holds *p. It returns the zero Mapping if *p is not mapped.
func Entry[E any](t *T, p *E) target.Mapping {
	for _, m := range t.Dev.Mappings() {
		if Address(p)-m.Host < m.Size {
			return m
		}
	}
	return target.Mapping{}
}

// Counts checks the dynamic and hold counts of the entry that holds *p.
func Counts[E any](t *T, what string, p *E, dynamic, hold uint64) bool {
	type counts struct{ Dynamic, Hold uint64 }
	m := Entry(t, p)
	return Equal(t, "the counts of "+what, counts{m.Dynamic, m.Hold}, counts{dynamic, hold})
}

// Peek returns the device's copy of s, which must be mapped and hold no pointers. It launches no
// kernel, and changes no count.
func Peek[E any](t *T, s []E) []E {
	there := make([]E, len(s))
	t.Must(target.Copy(t.Runtime.Host(), there, t.Dev, mapped(t, s)))
	return there
}

// Poke overwrites the device's copy of s with values. Like Peek, it needs s to be mapped and to
// hold no pointers.
func Poke[E any](t *T, s, values []E) {
	t.Must(target.Copy(t.Dev, mapped(t, s), t.Runtime.Host(), values))
}

func mapped[E any](t *T, s []E) []E {
	there := target.MappedSlice(t.Dev, s)
	if there == nil {
		t.Must(target.ErrNotPresent)
	}
	return there
}

// Allocate returns n elements of the device's memory, which are freed when the case has ended.
func Allocate[E any](t *T, d *target.Device, kind target.Kind, n int) []E {
	s, err := target.Allocate[E](d, kind, n)
	t.Must(err)
	t.Cleanup(func() { t.Must(target.Free(d, s)) })
	return s
}

// Make returns a slice of n elements, of which number i is element(i).
func Make[E any](n int, element func(i int) E) []E {
	s := make([]E, n)
	for i := range s {
		s[i] = element(i)
	}
	return s
}

// Iota returns the numbers from 0 to n-1.
func Iota[E constraints.Integer | constraints.Float](n int) []E {
	return Make(n, func(i int) E { return E(i) })
}
