package target

import (
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/raw"
	"github.com/omptarget-go/omptarget/mapping"
	"github.com/omptarget-go/omptarget/rtl"
)

// An Arg is one map argument in LLVM's untyped form, for the C ABI and other front
// ends. Its bytes are copied as they are, so they must not hold Go pointers other
// than attached ones.
type Arg struct {
	Base  unsafe.Pointer // of the variable; with PTR_AND_OBJ or ATTACH, of the pointer
	Begin unsafe.Pointer
	Size  uintptr
	// Type has LLVM's bits: those that MapType names, PTR_AND_OBJ (0x10),
	// TARGET_PARAM (0x20), RETURN_PARAM (0x40), LITERAL (0x100), ATTACH (0x4000),
	// FB_NULLIFY (0x8000), and MEMBER_OF in the top 16.
	Type MapType
	Name string

	// Components, if not nil, are what a user's mapper has made of the argument. They
	// are mapped in its place, under its modifiers and no more than its directions.
	Components []Arg
	// Dims, in an update, make Begin and Size the first of many pieces. It is the
	// decoded form of NON_CONTIG.
	Dims []Dimension

	// Device is set when the argument is mapped: the device's address for Base, or
	// with PTR_AND_OBJ for what Base points to. Where nothing is mapped it is the
	// host's address, or with FB_NULLIFY 0.
	Device rtl.Ptr
}

// A Dimension is one axis of a strided [Arg], outermost first.
type Dimension = mapping.Dimension

const (
	rawPtrAndObj   MapType = 0x10
	rawTargetParam MapType = 0x20
	rawLiteral     MapType = 0x100
	rawAttach      MapType = 0x4000
	rawNullify     MapType = 0x8000
	rawNonContig   MapType = 1 << 44
	memberShift            = 48
)

// Raw is a clause for a list of untyped arguments. The list must stay as it is
// until the construct, or its region, has ended.
func Raw(args []Arg) Clause { return wideClause{kind: rawClause, extra: args}.box() }

// A rawList is the arguments that the clauses [first, last) were decoded from.
type rawList struct {
	args        []Arg
	first, last int
}

// addRaw decodes LLVM's arguments. outer is the argument that they are the components of.
func (o *op) addRaw(args []Arg, outer *Arg) error {
	for i := range args {
		a := &args[i]
		t := a.Type
		if outer != nil {
			t = t&^(ToFrom&^outer.Type) | outer.Type&(modifiers|Delete)&^Implicit
		}
		cl := mapping.Clause{Begin: a.Begin, Size: a.Size, Base: uintptr(a.Base), Name: a.Name,
			Type: mapping.Type(t & (ToFrom | Delete | Private | modifiers))}
		if cl.Name == "" && outer != nil {
			cl.Name = outer.Name
		}
		if err := o.checkRaw(a, t); err != nil {
			return o.fail(&cl, err)
		}
		begins := o.verb == enterData || o.verb == beginRegion || o.verb == launch
		if begins {
			a.Device = rtl.Ptr(a.Base)
		}
		switch {
		case t&rawLiteral != 0 || t&Private != 0 && o.verb != launch:
			continue
		case t&rawAttach != 0:
			if begins {
				o.construct.Attach(mapping.Attachment{Pointer: a.Base, Size: max(a.Size, raw.Word), Pointee: a.Begin, Always: t&Always != 0})
			}
			continue
		case a.Dims != nil:
			o.strided = append(o.strided, stridedData{cl, a.Dims})
			continue
		case a.Components != nil:
			if err := o.addRaw(a.Components, &Arg{Type: t, Name: cl.Name}); err != nil {
				return err
			}
			cl.Size, cl.Type = 0, cl.Type&mapping.Hold // It only finds its components' entry.
		case t&rawPtrAndObj != 0:
			cl.Base = *(*uintptr)(a.Base)
			if o.verb != update {
				o.construct.Add(&mapping.Clause{Begin: a.Base, Size: raw.Word, Base: uintptr(a.Base), Name: cl.Name,
					Type: cl.Type & (mapping.Hold | mapping.Close | mapping.Present)})
			}
			if begins {
				a.Device = rtl.Ptr(cl.Base)
				o.construct.Attach(mapping.Attachment{Pointer: a.Base, Size: raw.Word, Pointee: a.Begin, PointeeSize: a.Size, Always: true, NilIfAbsent: true})
			}
		}
		if t>>memberShift == 0 && i+1 < len(args) && args[i+1].Type>>memberShift == MapType(i+1) {
			cl.Type |= mapping.Members
		}
		if n := o.construct.Add(&cl); begins {
			o.results = append(o.results, result{clause: n, arg: a})
		}
	}
	return nil
}

func (o *op) checkRaw(a *Arg, t MapType) error {
	switch {
	case t&rawLiteral != 0 && t&rawPtrAndObj == 0:
	case t&rawNonContig != 0 && a.Dims == nil:
		return invalid("a NON_CONTIG argument must be decoded into Dims")
	case a.Dims != nil && o.verb != update:
		return invalid("only an update can be strided")
	case o.verb == launch && (t&rawLiteral != 0 || t&(Private|rawAttach) == Private|rawAttach):
		return invalid("a Go kernel has no lambda captures or private pointers to set")
	case t&(rawPtrAndObj|rawAttach) != 0 && a.Base == nil:
		return invalid("the pointer to attach has a nil address")
	case t&rawAttach == 0 && a.Size != 0 && a.Begin == nil:
		return invalid("the address is nil")
	case int(a.Size) < 0 || uintptr(a.Begin)+a.Size < uintptr(a.Begin):
		return invalid("the size is out of range")
	}
	return nil
}
