package codeobject

import (
	"fmt"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// Limits on metadata, far above what compilers write.
const (
	maxNotes    = 256 << 20 // bytes, in all segments together
	maxNesting  = 32        // of a value that is skipped
	maxElements = 1 << 20   // of one array
	maxTargets  = 16
)

// A reader walks MessagePack without building it in memory, so that no count in the
// input decides how much is allocated. It does nothing after its first error.
type reader struct {
	rest []byte
	err  error
}

func read[T any](r *reader, decode func([]byte) (T, []byte, error)) (value T) {
	if r.err == nil {
		value, r.rest, r.err = decode(r.rest)
	}
	return value
}

func (r *reader) string() string { return read(r, msgp.ReadStringBytes) }
func (r *reader) uint32() uint32 { return read(r, msgp.ReadUint32Bytes) }

func (r *reader) skip() { r.skipNested(maxNesting) }

func (r *reader) skipNested(levels int) {
	switch kind := msgp.NextType(r.rest); {
	case r.err != nil:
	case kind != msgp.ArrayType && kind != msgp.MapType:
		r.rest, r.err = msgp.Skip(r.rest)
	case levels == 0:
		r.err = fmt.Errorf("it is nested too deeply; the limit is %d levels", maxNesting)
	case kind == msgp.ArrayType:
		r.elements(func() { r.skipNested(levels - 1) })
	default:
		for n := 2 * uint64(read(r, msgp.ReadMapHeaderBytes)); n > 0 && r.err == nil; n-- {
			r.skipNested(levels - 1)
		}
	}
}

// elements calls element for each element of an array. The function must read or skip that element.
func (r *reader) elements(element func()) {
	n := read(r, msgp.ReadArrayHeaderBytes)
	if n > maxElements && r.err == nil {
		r.err = fmt.Errorf("an array has %d elements, and the limit is %d", n, maxElements)
	}
	for ; n > 0 && r.err == nil; n-- {
		element()
	}
}

// fields calls value for each key of a map, to read or skip what follows it.
func (r *reader) fields(value func(key string)) {
	for n := read(r, msgp.ReadMapHeaderBytes); n > 0 && r.err == nil; n-- {
		key := r.string()
		if r.err != nil {
			return
		}
		value(key)
		if r.err != nil {
			r.err = fmt.Errorf("%.40s: %w", key, r.err)
		}
	}
}

func (o *Object) readMetadata(body []byte) error {
	r := &reader{rest: body}
	r.fields(func(key string) {
		switch key {
		case "amdhsa.target":
			o.readTarget(r)
		case "amdhsa.kernels":
			r.elements(func() { o.readKernel(r) })
		default:
			r.skip()
		}
	})
	return r.err
}

func (o *Object) readTarget(r *reader) {
	name := r.string()
	if r.err != nil {
		return
	}
	var t Target
	t, r.err = ParseTarget(name)
	if r.err == nil && !slices.Contains(o.Targets, t) {
		o.Targets = append(o.Targets, t)
		if len(o.Targets) > maxTargets {
			r.err = fmt.Errorf("there are more than %d different targets", maxTargets)
		}
	}
}

func (o *Object) readKernel(r *reader) {
	k := new(Kernel)
	var args []argument
	r.fields(func(key string) {
		switch key {
		case ".name":
			k.Name = r.string()
		case ".symbol":
			k.Symbol = r.string()
		case ".kernarg_segment_size":
			k.SegmentSize = r.uint32()
		case ".kernarg_segment_align":
			k.SegmentAlign = r.uint32()
		case ".max_flat_workgroup_size":
			k.MaxThreads = r.uint32()
		case ".uses_dynamic_stack":
			k.DynamicStack = read(r, msgp.ReadBoolBytes)
		case ".reqd_workgroup_size":
			r.elements(func() { k.required = append(k.required, r.uint32()) })
		case ".args":
			r.elements(func() { args = append(args, readArgument(r)) })
		default:
			r.skip()
		}
	})
	if r.err != nil {
		return
	}
	if err := k.layOut(args); err != nil {
		r.err = fmt.Errorf("kernel %.80q: %w", k.Name, err)
	}
	o.Kernels[k.Name] = k
}

func readArgument(r *reader) (a argument) {
	r.fields(func(key string) {
		switch key {
		case ".offset":
			a.offset = r.uint32()
		case ".size":
			a.size = r.uint32()
		case ".value_kind":
			a.kind = r.string()
		default:
			r.skip()
		}
	})
	return a
}
