package implicit

import (
	"reflect"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/omptarget-go/omptarget/internal/base/atomics"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// Other goroutines may update a number atomically while a kernel updates its copy. Additions
// commute, so the kernel's go back as their difference. For any other operation the launch must
// seem to happen at one moment: it waits for other such launches, and fails if the host has changed
// the number all the same. A kernel that communicates may guard any of its data with a spin lock, so
// the same holds for all that it changes.

// mergeAtomically is merge for a block on which the kernel uses atomic operations.
func (m *merger) mergeAtomically(host, sent, result []byte) {
	var o *object
	for i := 0; i < len(host); i++ {
		for i+8 <= len(host) && [8]byte(sent[i:]) == [8]byte(result[i:]) {
			i += 8
		}
		if i == len(host) || sent[i] == result[i] {
			continue
		}
		address := raw.Address(host) + uintptr(i)
		if o == nil || address-o.begin() >= o.size {
			o = m.atomicObjectAt(address)
		}
		kind, size, inside := reflect.Uint8, 1, 0
		if o != nil {
			kind, size, inside = numberAt(o.shape.layout.Type, (address-o.begin())%o.shape.size)
		}
		if i < inside || i-inside+size > len(host) { // The kernel sees the number as bytes.
			kind, size, inside = reflect.Uint8, 1, 0
		}
		i -= inside
		if !mergeNumber(kind, unsafe.Pointer(&host[i]), sent[i:], result[i:], m.access&atomicAccess == compiled.Adds) {
			m.conflict.Store(true)
		}
		copy(sent[i:i+size], result[i:]) // An overlapping object must not add the difference again.
		i += size - 1
	}
}

// atomicObjectAt returns an object that holds an address and that the kernel may update atomically,
// or nil.
func (m *merger) atomicObjectAt(address uintptr) *object {
	s := m.set
	for i := m.block.first; i < m.block.last; i++ {
		if o := &s.objects[i]; address-o.begin() < o.size && (s.Communicates || s.roots[o.root].has(atomicAccess)) {
			return o
		}
	}
	return nil
}

// numberAt returns the kind and size of the number at an offset in a t, and how far into the number
// the offset lies. Padding counts as bytes.
func numberAt(t reflect.Type, offset uintptr) (kind reflect.Kind, size, inside int) {
	switch t.Kind() {
	case reflect.Array:
		return numberAt(t.Elem(), offset%t.Elem().Size())
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); offset-f.Offset < f.Type.Size() {
				return numberAt(f.Type, offset-f.Offset)
			}
		}
		return reflect.Uint8, 1, 0
	}
	return t.Kind(), int(t.Size()), int(offset)
}

// mergeNumber changes the number at host from sent to result. If the host has another value by now,
// it adds the difference if adds is set, and otherwise reports false.
func mergeNumber(kind reflect.Kind, host unsafe.Pointer, sent, result []byte, adds bool) bool {
	switch kind {
	case reflect.Float32:
		return mergeAsNumber[float32](host, sent, result, adds)
	case reflect.Float64:
		return mergeAsNumber[float64](host, sent, result, adds)
	case reflect.Complex64:
		return mergeAsNumber[complex64](host, sent, result, adds)
	case reflect.Complex128:
		return mergeAsNumber[complex128](host, sent, result, adds)
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		return mergeAsNumber[uint](host, sent, result, adds)
	case reflect.Int64, reflect.Uint64:
		return mergeAsNumber[uint64](host, sent, result, adds)
	case reflect.Int32, reflect.Uint32:
		return mergeAsNumber[uint32](host, sent, result, adds)
	case reflect.Int16, reflect.Uint16:
		return mergeAsNumber[uint16](host, sent, result, adds)
	}
	return mergeAsNumber[uint8](host, sent, result, adds)
}

func mergeAsNumber[T constraints.Unsigned | constraints.Float | constraints.Complex](host unsafe.Pointer, sent, result []byte, adds bool) bool {
	var before, after T
	copy(raw.View(unsafe.Pointer(&before), unsafe.Sizeof(before)), sent)
	copy(raw.View(unsafe.Pointer(&after), unsafe.Sizeof(after)), result)
	p := (*T)(host)
	if atomics.Swap(p, before, after) { // Unlike the difference, this keeps a float's bits.
		return true
	}
	for adds {
		if old := atomics.Load(p); atomics.Swap(p, old, old+(after-before)) {
			return true
		}
	}
	return false
}
