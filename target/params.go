package target

import (
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
	"github.com/omptarget-go/omptarget/internal/runtime/footprint"
	"github.com/omptarget-go/omptarget/internal/runtime/implicit"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/internal/runtime/pluginlayer"
	"github.com/omptarget-go/omptarget/rtl"
)

// A signature lists the fields of a kernel's parameters that cannot be copied to a device
// unchanged.
type signature struct {
	references []reference
	hostOnly   []hostField
	footprint  *footprint.Program // nil if the kernel has none
	variables  sync.Map           // from variableKey to *implicit.Source

	checksTypes bool     // the kernel may use interface or func values, so a launch must look at their types
	checkers    sync.Map // from *compiled.Tags to *typeChecker
	// mayKeepWrites says that some data must be the host's own for dynamic types that are not known. On the
	// CPU, the kernel then uses its data in place for the known ones too, if a copy would take a walk and the kernel need not stop early.
	mayKeepWrites bool

	numImplicit int  // how many references have a source
	onlyReduces bool // each of those is a number that gets the result of a reduction

	err        error  // set if the parameters cannot go to a device at all
	generation uint32 // the layout.Generation that the signature is valid for
}

// A reference is a pointer, string, slice or View among the parameters.
type reference struct {
	offset uintptr
	kind   layout.Kind
	view   bool
	elem   *layout.Layout
	name   string
	source *implicit.Source // set for the data of a directive's kernel that no clause names
}

// A hostField is a field of the parameters that stays on the host, and is zero on the device.
type hostField struct {
	offset uintptr
	typ    reflect.Type
}

var signatures sync.Map // reflect.Type to *signature

// signatureOf returns the signature of parameters of type t. directive may be nil; each has a type
// of its own.
func signatureOf(t reflect.Type, directive *compiled.Directive) *signature {
	generation := layout.Generation()
	if s, ok := signatures.Load(t); ok && s.(*signature).generation == generation {
		return s.(*signature)
	}
	s := &signature{generation: generation, onlyReduces: true}
	if directive == nil || directive.Data == nil {
		s.add(t, layout.KindOf(t), 0, "", 0)
	} else {
		s.addPlanned(t, directive)
	}
	if directive != nil {
		s.checksTypes = directive.Dynamic != nil || directive.HasTags()
	}
	signatures.Store(t, s)
	return s
}

// addPlanned records the parameters of a kernel whose plan lists data without a clause.
func (s *signature) addPlanned(t reflect.Type, directive *compiled.Directive) {
	data := directive.Data
	for i := range t.NumField() {
		f := t.Field(i)
		if len(data) == 0 || data[0].Param != i {
			s.add(f.Type, layout.KindOf(f.Type), f.Offset, f.Name, 1)
			continue
		}
		s.addImplicit(f, data[0], directive.Dynamic)
		data = data[1:]
	}
	if directive.Footprint != "" && s.err == nil {
		s.footprint, s.err = footprint.Compile(directive.Footprint, t)
	}
}

// addImplicit records a parameter without a clause.
func (s *signature) addImplicit(f reflect.StructField, data compiled.Data, dynamic *compiled.Dynamic) {
	r, t := reference{offset: f.Offset, kind: layout.Slice, view: isView(f.Type), name: data.Name}, f.Type
	if r.view {
		t = t.Field(0).Type
	}
	elem := reflect.TypeFor[byte]()
	switch t.Kind() {
	case reflect.Pointer:
		r.kind, elem = layout.Pointer, t.Elem()
	case reflect.Slice:
		elem = t.Elem()
	case reflect.String:
		r.kind = layout.String
	default: // A type argument has turned out not to be a reference.
		s.add(t, layout.KindOf(t), f.Offset, data.Name, 1)
		return
	}
	source, err := implicit.NewSource(data, r.kind, elem, dynamic)
	if fallback, ok := dynamic.FallbackFor(data.Param); ok && err == nil {
		source.Fallback, err = implicit.NewSource(fallback, r.kind, elem, nil)
		s.mayKeepWrites = s.mayKeepWrites || fallback.Access&compiled.HostOnly != 0
	}
	if err != nil {
		s.err = invalid("%v; run ompgo gen again", err)
		return
	}
	r.elem, r.source = layout.Of(elem), source
	s.references = append(s.references, r)
	s.numImplicit++
	s.onlyReduces = s.onlyReduces && data.Access&compiled.Reduced != 0
}

// add records the references and host-only fields of a value of type t, which lies at offset in the
// parameters. depth is 0 for the parameters as a whole, and 1 for their direct fields.
func (s *signature) add(t reflect.Type, kind layout.Kind, offset uintptr, name string, depth int) {
	switch {
	case t.Size() == 0 || kind == layout.Plain:
	case kind == layout.HostOnly && depth <= 1:
		// A host-only field deep in a struct, such as a logger, is harmless and is zeroed. But a
		// direct parameter of such a type can only be meant for the kernel to use.
		s.err = invalid("the parameter %s is a %v, which stays on the host", name, t)
	case kind == layout.HostOnly:
		s.hostOnly = append(s.hostOnly, hostField{offset, t})
	case kind == layout.String:
		s.references = append(s.references, reference{offset: offset, kind: kind, elem: layout.For[byte](), name: name})
	case kind != layout.Aggregate:
		s.references = append(s.references, reference{offset: offset, kind: kind, elem: layout.Of(t.Elem()), name: name})
	case isView(t):
		s.references = append(s.references, reference{offset: offset, kind: layout.Slice, view: true, elem: layout.Of(t.Field(0).Type.Elem()), name: name})
	case layout.Of(t).IsPlain():
	case t.Kind() == reflect.Array:
		for i := range t.Len() {
			s.add(t.Elem(), layout.KindOf(t.Elem()), offset+uintptr(i)*t.Elem().Size(), name+"["+strconv.Itoa(i)+"]", depth+1)
		}
	default:
		if name != "" {
			name += "."
		}
		for f := range t.Fields() {
			if layout.Excluded(f) {
				s.hostOnly = append(s.hostOnly, hostField{offset + f.Offset, f.Type})
			} else {
				s.add(f.Type, layout.KindOf(f.Type), offset+f.Offset, name+f.Name, depth+1)
			}
		}
	}
}

// extent returns the address of r within the parameters (slot), and the memory that r refers to. A
// pointer has one word and a string two, so the slot must not be read as a whole slice header.
func (r *reference) extent(params unsafe.Pointer) (slot, data unsafe.Pointer, size uintptr) {
	slot = unsafe.Add(params, r.offset)
	data, size = *(*unsafe.Pointer)(slot), r.elem.Size
	if r.kind != layout.Pointer {
		size *= *(*uintptr)(unsafe.Add(slot, raw.Word))
	} else if data == nil {
		size = 0
	}
	return slot, data, size
}

// A binding pairs a reference with the index of the clause that maps its data.
type binding struct {
	reference *reference
	clause    int
}

// bind finds the clause that covers each reference among the parameters, adding an implicit clause
// if there is none. It also zeroes the host-only fields, and lowers each slice's capacity to its
// length. It leaves the references with a source to placeImplicit.
func (k *kernelRun) bind() error {
	if err := k.checkSignature(); err != nil {
		return err
	}
	for _, f := range k.signature.hostOnly {
		reflect.NewAt(f.typ, unsafe.Add(k.params, f.offset)).Elem().SetZero()
	}
	c := &k.construct
	explicit := c.Len()
	for i := range k.signature.references {
		r := &k.signature.references[i]
		if r.source != nil {
			continue
		}
		slot, data, size := r.extent(k.params)
		if r.kind == layout.Slice {
			(*raw.Header)(slot).Cap = (*raw.Header)(slot).Len
		}
		if size == 0 {
			if data != nil {
				*(*unsafe.Pointer)(slot) = raw.Pointer(raw.Nowhere())
			}
			continue
		}
		n := c.Covering(explicit, uintptr(data), size, r.view)
		if n >= 0 && k.dropImplied(c.Clause(n)) {
			n = -1
		}
		if n < 0 {
			implied := maptable.Clause{Begin: data, Size: size, Base: uintptr(data), Layout: r.elem, Name: r.name,
				Type: maptable.To | maptable.From | maptable.Implicit}
			if r.kind == layout.String {
				implied.Type = maptable.To | maptable.Implicit | maptable.Text
			}
			if there, err := k.isOnDevice(data, size); err != nil {
				return k.fail(&implied, err)
			} else if there {
				continue
			}
			n = c.Add(&implied)
		} else if cl := c.Clause(n); cl.Name == "" {
			cl.Name = r.name
		}
		k.bindings = append(k.bindings, binding{r, n})
	}
	return nil
}

// dropImplied handles an implicit clause from a front end whose data turns out to be the device's
// own memory, which needs no mapping. It empties such a clause, and reports whether it did.
func (k *kernelRun) dropImplied(cl *maptable.Clause) bool {
	if cl.Type&maptable.Implicit == 0 {
		return false
	}
	kind, owned := k.device.plugin.Owns(rtl.Ptr(cl.Begin))
	if !owned || kind != DeviceMemory {
		return false
	}
	*cl = maptable.Clause{Type: maptable.Implicit, Name: cl.Name}
	return true
}

// isOnDevice reports whether a parameter is device memory already, and so needs no mapping.
func (k *kernelRun) isOnDevice(data unsafe.Pointer, size uintptr) (bool, error) {
	d, p := k.device, rtl.Ptr(data)
	stated := false // whether a DeviceAddr clause covers the parameter
	for i := range k.onDevice {
		stated = stated || encloses(&k.onDevice[i], uintptr(data), size)
	}
	k.inPlace = k.inPlace || stated
	kind, pooled := pluginlayer.KindOf(p)
	if !pooled {
		return stated || k.image != nil && d.code.holds(p, size), nil
	}
	switch _, own := d.plugin.Owns(p); {
	case own && (stated || kind != HostMemory):
		k.inPlace = k.inPlace || kind == SharedMemory
		return true, d.plugin.CheckRange(p, size)
	case !own && kind == DeviceMemory:
		return false, d.runtime.notOwn(p)
	}
	return stated, nil
}

// checkOnHost returns an error if a kernel on the host would touch device memory, which would
// fault.
func (k *kernelRun) checkOnHost() error {
	for i := range k.signature.references {
		r := &k.signature.references[i]
		_, data, size := r.extent(k.params)
		if err := pluginlayer.CheckHost(uintptr(data), size); err != nil {
			return k.fail(&maptable.Clause{Begin: data, Size: size, Layout: r.elem, Name: r.name}, err)
		}
	}
	for n := range k.construct.Len() {
		if cl := k.construct.Clause(n); MapType(cl.Type)&FirstPrivate == FirstPrivate {
			if err := pluginlayer.CheckHost(uintptr(cl.Begin), cl.Size); err != nil {
				return k.fail(cl, err)
			}
		}
	}
	return nil
}

// translate replaces the host addresses in the parameters by device addresses.
func (k *kernelRun) translate() error {
	c := &k.construct
	for _, b := range k.bindings {
		r := b.reference
		slot, data, size := r.extent(k.params)
		p, placed := c.Place(b.clause)
		switch {
		case p.Holds(uintptr(data), size):
			*(*unsafe.Pointer)(slot) = raw.Pointer(p.Translate(uintptr(data)))
		case !placed && k.device.runtime.unified.Load():
		case r.view:
			(*viewHeader)(slot).narrow(p, r.elem.Size)
		default:
			return c.FailAt(b.clause, &maptable.Clause{Begin: data, Size: size, Layout: r.elem, Name: r.name},
				fmt.Errorf("%w, and the kernel needs all of it; only a slice that it indexes through a View can do with a part", ErrPartlyMapped))
		}
	}
	return nil
}

// privatise gives a kernel on the host its own storage for private clauses.
func (k *kernelRun) privatise() {
	for n := range k.construct.Len() {
		cl := k.construct.Clause(n)
		if cl.Type&maptable.Private == 0 {
			continue
		}
		k.redirect(cl, duplicate(cl))
	}
}

// capture copies the slice headers and the values of firstprivate clauses at the time of the call,
// for a kernel that runs later as a task.
func (k *kernelRun) capture() {
	if k.checkSignature() != nil {
		return // The task will report it.
	}
	k.construct.CaptureHeaders()
	for n := range k.construct.Len() {
		if cl := k.construct.Clause(n); MapType(cl.Type)&FirstPrivate == FirstPrivate && pluginlayer.CheckHost(uintptr(cl.Begin), cl.Size) == nil {
			copied := duplicate(cl)
			k.redirect(cl, copied)
			cl.Base = uintptr(copied) - (uintptr(cl.Begin) - cl.Base)
			cl.Begin = copied
		}
	}
	if d := k.directive; d != nil {
		k.addRoots()
		k.implicit.Capture(d.Signals || d.Blocks != "")
	}
}

// duplicate allocates host memory of the type and size of a private clause. For a firstprivate
// clause it also copies the data.
func duplicate(cl *maptable.Clause) unsafe.Pointer {
	elem := reflect.TypeFor[byte]()
	if cl.Layout != nil {
		elem = cl.Layout.Type
	}
	n := int(cl.Size / elem.Size())
	s := reflect.MakeSlice(reflect.SliceOf(elem), n, n)
	if cl.Type&maptable.To != 0 {
		reflect.Copy(s, reflect.SliceAt(elem, cl.Begin, n))
	}
	return s.UnsafePointer()
}

// redirect changes the parameters that refer to the memory of cl, so that they refer to the host
// copy at to.
func (k *kernelRun) redirect(cl *maptable.Clause, to unsafe.Pointer) {
	for i := range k.signature.references {
		r := &k.signature.references[i]
		if r.source != nil {
			continue
		}
		slot, data, size := r.extent(k.params)
		if r.view && size != 0 && uintptr(data) < uintptr(cl.Begin)+cl.Size && uintptr(cl.Begin) < uintptr(data)+size {
			(*viewHeader)(slot).clip(uintptr(cl.Begin), uintptr(cl.Begin)+cl.Size, r.elem.Size)
			_, data, size = r.extent(k.params)
		}
		if size != 0 && encloses(cl, uintptr(data), size) {
			*(*unsafe.Pointer)(slot) = unsafe.Add(to, uintptr(data)-uintptr(cl.Begin))
			if r.kind == layout.Slice {
				(*raw.Header)(slot).Cap = (*raw.Header)(slot).Len
			}
		}
	}
}
