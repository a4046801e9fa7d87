package ir

// A slot is a part of an Alloca that is only ever loaded and stored whole.
type slot struct {
	offset int64
	*ssaUpdater
}

// promoteAllocas turns into values each Alloca whose address is only used to load and store at
// constant offsets. It reports whether there was one.
func (f *Func) promoteAllocas() bool {
	cells := f.findSlots()
	if len(cells) == 0 {
		return false
	}
	type read struct {
		load *Value
		cell *slot
	}
	var reads []read // of what earlier blocks have stored
	f.Rewrite(func(b *Block, v *Value) {
		base, offset := v, int64(0)
		if v.Op == Load || v.Op == Store || v.Op == Clear {
			base, offset = v.Args[0].Base()
		}
		parts, promoted := cells[base]
		for _, c := range parts {
			switch {
			case v.Op == Alloca, v.Op == Clear && offset <= c.offset && c.offset < offset+v.Args[1].Int:
				c.atEnd[b] = Int(c.typ, 0)
			case c.offset != offset:
			case v.Op == Store:
				c.atEnd[b] = b.New(Bitcast, c.typ, v.Args[1])
			case v.Op == Load && c.atEnd[b] != nil:
				v.Op, v.Args = Bitcast, []*Value{c.atEnd[b]}
			case v.Op == Load:
				reads = append(reads, read{v, c})
			}
		}
		if promoted && v.Op.HasEffect() {
			v.Remove()
		}
	})
	for _, r := range reads {
		r.load.Op, r.load.Args = Bitcast, []*Value{r.cell.start(r.load.Block)}
	}
	for _, r := range reads {
		r.cell.finish()
		r.cell.pending = nil
	}
	return true
}

// findSlots returns those of each Alloca that can be promoted.
func (f *Func) findSlots() map[*Value][]*slot {
	cells := map[*Value][]*slot{}
	for v := range f.Values {
		if v.Op == Alloca {
			cells[v] = nil
		}
	}
	var clears []*Value
	for user, operand := range f.Operands {
		base, offset := (*operand).Base()
		parts, candidate := cells[base]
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
			cells[base], candidate = addSlot(parts, offset, t)
			if !candidate {
				delete(cells, base)
			}
		default:
			delete(cells, base)
		}
	}
	for _, v := range clears {
		base, begin := v.Args[0].Base()
		for _, c := range cells[base] {
			cuts := func(at int64) bool { return c.offset < at && at < c.offset+c.typ.Size() }
			if cuts(begin) || cuts(begin+v.Args[1].Int) {
				delete(cells, base)
			}
		}
	}
	return cells
}

func addSlot(cells []*slot, offset int64, t Type) (_ []*slot, fits bool) {
	for _, c := range cells {
		if c.offset < offset+t.Size() && offset < c.offset+c.typ.Size() {
			return cells, c.offset == offset && c.typ.Size() == t.Size() && (c.typ == Bool) == (t == Bool)
		}
	}
	return append(cells, &slot{offset, newSSAUpdater(t)}), true
}
