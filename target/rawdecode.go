package target

import (
	"github.com/omptarget-go/omptarget/internal/base/osmem"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"
	"github.com/omptarget-go/omptarget/rtl"
)

// A rawList is the arguments of one Raw clause. They were decoded into the clauses [first, last) of
// op.construct.
type rawList struct {
	args        []Arg
	first, last int
}

// decodeRaw adds the arguments of one Raw clause to the construct.
func (o *op) decodeRaw(args []Arg) error {
	o.usedExtras = true
	first := o.construct.Len()
	var err error
	if o.kind == launch && areSimple(args) {
		o.addSimple(args)
	} else {
		err = o.addRaw(args, nil, 0)
	}
	o.raw = append(o.raw, rawList{args, first, o.construct.Len()})
	return err
}

// areSimple reports whether all arguments of a kernel are valid and of the common kinds: sections,
// their attachments, and literals.
func areSimple(args []Arg) bool {
	for i := range args {
		switch a := &args[i]; {
		case a.Components != nil || a.Dims != nil || !a.inRange():
			return false
		case a.Type&^(rawTargetParam|Implicit) == rawLiteral && a.Base == nil:
		case a.Type == rawAttach && a.Base != nil:
		case a.Type&^(ToFrom|rawTargetParam|modifiers) != 0 || a.Begin == nil:
			return false
		}
	}
	return true
}

// addSimple does the work of addRaw for arguments that areSimple accepts, in a third of the time.
func (o *op) addSimple(args []Arg) {
	for i := range args {
		a := &args[i]
		if a.Type&rawLiteral != 0 {
			continue
		}
		a.Device = rtl.Ptr(a.Base)
		if a.Type == rawAttach {
			o.construct.AttachClauses(&maptable.Attachment{Pointer: a.Base, Size: max(a.Size, raw.Word), Pointee: a.Begin}, -1, -1)
		} else {
			n := o.construct.AddRange(a.Begin, a.Size, uintptr(a.Base), nil, a.Name, maptable.Type(a.Type&^rawTargetParam))
			o.results = append(o.results, result{clause: n, arg: a})
		}
	}
}

// A parent is the latest argument in a list that has MEMBER_OF members, with its clause's index and
// type.
type parent struct {
	arg    *Arg
	clause int
	typ    maptable.Type
}

// pointerBits are the modifiers of a PTR_AND_OBJ argument that also apply to the pointer itself.
const pointerBits = maptable.Hold | maptable.Close | maptable.Present

// holder returns the parent's clause if that already maps the pointer of a, with the modifiers that
// a needs. Otherwise it returns -1.
func (p parent) holder(a *Arg, typ maptable.Type) int {
	if p.arg != nil && (p.typ^typ)&pointerBits == 0 && p.arg.holds(a.Base, raw.Word) {
		return p.clause
	}
	return -1
}

// hasMembers reports whether the argument after args[i] is a member of it.
//
// MEMBER_OF is the parent's index plus 1, in 16 bits. A mapper adds the number of components so far
// to that field, in every component that it pushes. This has two effects. For a long array the
// field wraps around, so indices are compared modulo 2^16. And an element's first component seems
// to be a member of the component before it, so the member must also lie within its parent.
func hasMembers(args []Arg, i int) bool {
	if i+1 == len(args) || uint16(args[i+1].Type>>memberShift) != uint16(i+1) {
		return false
	}
	a, next := &args[i], &args[i+1]
	return a.holds(next.Begin, next.Size) || next.Type&rawPtrAndObj != 0 && a.holds(next.Base, raw.Word)
}

// maxNesting bounds components of components. LLVM's mappers make one level.
const maxNesting = 100

// addRaw decodes LLVM's arguments. If they are the components from a mapper, outer is the argument
// that the mapper has expanded, and otherwise it is nil.
func (o *op) addRaw(args []Arg, outer *Arg, depth int) error {
	if depth > maxNesting {
		return o.fail(nil, invalid("the components are nested more than %d deep", maxNesting))
	}
	c := &o.construct
	begins := o.kind == enterData || o.kind == beginRegion || o.kind == launch
	var within parent
	for i := range args {
		a := &args[i]
		t, name := a.Type, a.Name
		if outer != nil {
			t = t&^(ToFrom&^outer.Type) | outer.Type&(modifiers|Delete)&^Implicit
			if name == "" {
				name = outer.Name
			}
		}
		base, size := uintptr(a.Base), a.Size
		typ := maptable.Type(t & (ToFrom | Delete | Private | modifiers))
		if err := o.checkRaw(a, t); err != nil {
			return o.fail(&maptable.Clause{Begin: a.Begin, Size: size, Name: name}, err)
		}
		if begins && (t&rawLiteral == 0 || a.Base != nil) {
			a.Device = rtl.Ptr(base)
		}
		pointer := -1
		switch {
		// A pointer that a C++ lambda has captured.
		case t&(rawLiteral|rawPtrAndObj) == rawLiteral|rawPtrAndObj && o.kind == launch:
			c.AttachClauses(&maptable.Attachment{Pointer: a.Base, Size: raw.Word, Pointee: a.Begin, Always: true}, o.closureOf(args, a), -1)
			continue
		case t&rawLiteral != 0 || t&Private != 0 && o.kind != launch:
			continue
		case t&(rawAttach|Private) == rawAttach|Private:
			n := c.AddRange(a.Base, max(size, raw.Word), base, nil, name, maptable.Private|maptable.To)
			c.AttachClauses(&maptable.Attachment{Pointer: a.Base, Size: max(size, raw.Word), Pointee: a.Begin}, n, -1)
			o.results = append(o.results, result{clause: n, arg: a})
			continue
		case t&rawAttach != 0:
			if begins {
				c.AttachClauses(&maptable.Attachment{Pointer: a.Base, Size: max(size, raw.Word), Pointee: a.Begin, Always: t&Always != 0}, -1, -1)
			}
			continue
		case a.Dims != nil:
			o.strided = append(o.strided, stridedData{maptable.Clause{Begin: a.Begin, Size: size, Base: base, Name: name, Type: typ}, a.Dims})
			continue
		case t&rawPtrAndObj != 0:
			if outer != nil { // Reusing the parent's clause saves one clause for each element.
				pointer = within.holder(a, typ)
			}
			if pointer < 0 && o.kind != update && !o.losesBase(t) {
				pointer = c.AddRange(a.Base, raw.Word, base, nil, name, typ&pointerBits)
			}
			if begins {
				base = *(*uintptr)(a.Base)
				a.Device = rtl.Ptr(base)
			}
		case outer != nil && a.Components == nil && within.arg != nil && a.Begin == within.arg.Begin && size == within.arg.Size:
			c.Widen(within.clause, typ) // A mapper names the whole of each element twice.
			continue
		}
		if a.Components != nil {
			if err := o.addRaw(a.Components, &Arg{Type: t, Name: name}, depth+1); err != nil {
				return err
			}
			// The argument maps nothing itself. It only looks up the entry of its components.
			size, typ = 0, typ&maptable.Hold
		} else if hasMembers(args, i) {
			within = parent{a, c.Len(), typ}
			typ |= maptable.Members
		}
		n := c.AddRange(a.Begin, size, base, nil, name, typ)
		if begins && t&rawPtrAndObj != 0 {
			c.AttachClauses(&maptable.Attachment{Pointer: a.Base, Size: raw.Word, Pointee: a.Begin, Always: true, NilIfAbsent: true}, pointer, n)
		}
		if begins && outer == nil {
			o.results = append(o.results, result{clause: n, arg: a})
		}
	}
	return nil
}

// losesBase reports whether an argument's Base may differ between Enter and Exit. The C ABI
// overwrites it with the result of RETURN_PARAM.
func (o *op) losesBase(t MapType) bool {
	return t&rawReturnParam != 0 && (o.kind == enterData || o.kind == exitData)
}

// closureOf returns the clause of the lambda that a capture is a member of, or -1.
func (o *op) closureOf(args []Arg, capture *Arg) int {
	if i := int(capture.Type>>memberShift) - 1; 0 <= i && i < len(args) {
		for _, r := range o.results {
			if r.arg == &args[i] {
				return r.clause
			}
		}
	}
	return -1
}

// checkRaw validates an argument. t is its type, including what it inherits from an outer argument.
func (o *op) checkRaw(a *Arg, t MapType) error {
	switch {
	case t&rawLiteral != 0 && t&rawPtrAndObj == 0:
	case t&rawNonContig != 0 && a.Dims == nil:
		return invalid("a NON_CONTIG argument must be decoded into Dims")
	case a.Dims != nil && o.kind != update:
		return invalid("only an update can be strided")
	case t&(rawPtrAndObj|rawAttach) != 0 && a.Base == nil && !(o.kind == exitData && o.losesBase(t)):
		return invalid("the pointer to attach has a nil address")
	case t&(rawAttach|rawLiteral) == 0 && a.Size != 0 && a.Begin == nil:
		return invalid("the address is nil")
	case !a.inRange():
		return invalid("the size is out of range")
	case a.Dims != nil && !a.piecesInRange():
		return invalid("the dimensions are out of range")
	case t&Private != 0 && a.Size > maxOnHeap && uint64(a.Size) > osmem.Physical() && osmem.Physical() != 0:
		return ErrOutOfMemory // The host may have to copy it, and make would end the process.
	}
	return nil
}

// piecesInRange reports whether neither the bytes of a strided argument nor its span overflow.
func (a *Arg) piecesInRange() bool {
	bytes, span := max(a.Size, 1), a.Size
	for _, d := range a.Dims {
		if d.Count == 0 {
			return true
		}
		bytes = saturatingProduct(bytes, d.Count)
		span = min(span+saturatingProduct(d.Count-1, d.Stride), hugeSize)
	}
	return bytes < hugeSize && span < hugeSize
}
