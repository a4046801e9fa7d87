package codeobject

import (
	"fmt"
	"slices"

	"github.com/tinylib/msgp/msgp"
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

func (r *reader) skip() {
	if r.err == nil {
		r.rest, r.err = msgp.Skip(r.rest)
	}
}

// elements calls element for each of an array's, which it must read or skip.
func (r *reader) elements(element func()) {
	for n := read(r, msgp.ReadArrayHeaderBytes); n > 0 && r.err == nil; n-- {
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
		if value(key); r.err != nil {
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
	if t, r.err = ParseTarget(name); r.err == nil && !slices.Contains(o.Targets, t) {
		o.Targets = append(o.Targets, t)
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
