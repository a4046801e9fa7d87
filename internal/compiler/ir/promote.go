package ir

// A slot is a scalar inside an Alloca that is only ever loaded and stored whole.
type slot struct {
	offset int64
	*ssaUpdater
}

// promoteAllocas moves variables from memory into SSA values, like LLVM's SROA and mem2reg, and reports whether
// it moved any. An Alloca qualifies if its address is used only to load, store and clear at constant offsets.
// Each of its slots becomes a variable of its own, so that a struct is split into its fields.
func (f *Func) promoteAllocas() bool {
	slots := f.findSlots()
	if len(slots) == 0 {
		return false
	}
	type read struct {
		load *Value
		slot *slot
	}
	var reads []read // the loads whose value comes from an earlier block
	f.Rewrite(func(b *Block, v *Value) {
		base, offset := v, int64(0)
		if v.Op == Load || v.Op == Store || v.Op == Clear {
			base, offset = v.Args[0].Base()
		}
		parts, promoted := slots[base]
		for _, s := range parts {
			switch {
			case v.Op == Alloca, v.Op == Clear && offset <= s.offset && s.offset < offset+v.Args[1].Int:
				s.atEnd[b] = Int(s.typ, 0)
			case s.offset != offset:
			case v.Op == Store:
				s.atEnd[b] = b.New(Bitcast, s.typ, v.Args[1])
			case v.Op == Load && s.atEnd[b] != nil:
				v.becomeBitcast(s.atEnd[b])
			case v.Op == Load:
				reads = append(reads, read{v, s})
			}
		}
		if promoted && v.Op.HasEffect() {
			v.Remove()
		}
	})
	for _, r := range reads {
		r.load.becomeBitcast(r.slot.start(r.load.Block))
	}
	for _, r := range reads {
		r.slot.finish()
		r.slot.pending = nil
	}
	return true
}

// becomeBitcast turns a load into the value x of its slot, which may have been stored with another type.
func (v *Value) becomeBitcast(x *Value) { v.Op, v.Args, v.Aux = Bitcast, []*Value{x}, nil }

// findSlots returns the slots of each Alloca that can be promoted.
func (f *Func) findSlots() map[*Value][]*slot {
	slots := map[*Value][]*slot{}
	for v := range f.Values {
		if v.Op == Alloca {
			slots[v] = nil
		}
	}
	var clears []*Value
	for user, operand := range f.Operands {
		base, offset := (*operand).Base()
		parts, candidate := slots[base]
		isAddress := user != nil && operand == &user.Args[0]
		switch {
		case !candidate:
		case isAddress && user.Op == PtrAdd && user.Args[1].Op == Const && base == *operand:
		case isAddress && user.Op == Clear && user.Args[1].Op == Const:
			clears = append(clears, user)
		case isAddress && (user.Op == Load || user.Op == Store):
			t := user.Type
			if user.Op == Store {
				t = user.Args[1].Type
			}
			slots[base], candidate = addSlot(parts, offset, t)
			if !candidate {
				delete(slots, base)
			}
		default:
			delete(slots, base)
		}
	}
	for _, v := range clears {
		base, begin := v.Args[0].Base()
		for _, s := range slots[base] {
			cuts := func(at int64) bool { return s.offset < at && at < s.offset+s.typ.Size() }
			if cuts(begin) || cuts(begin+v.Args[1].Int) {
				delete(slots, base)
			}
		}
	}
	return slots
}

// addSlot records an access of type t at offset. fits is false if it overlaps a slot that it does not match,
// or if there are too many.
func addSlot(slots []*slot, offset int64, t Type) (_ []*slot, fits bool) {
	const maxSlots = 512 // far more than fit in registers; the work grows with their square
	if len(slots) == maxSlots {
		return slots, false
	}
	for _, s := range slots {
		if s.offset < offset+t.Size() && offset < s.offset+s.typ.Size() {
			return slots, s.offset == offset && s.typ.Size() == t.Size() && (s.typ == Bool) == (t == Bool)
		}
	}
	return append(slots, &slot{offset, newSSAUpdater(t)}), true
}
