//go:build linux

package oracle

import (
	"slices"
	"time"
)

// shrink returns a small program for which fails is true, as it is for p. It settles for
// what it has at the deadline.
func shrink(p program, deadline time.Time, fails func(program) bool) program {
	try := func(ops []op) bool {
		q := p
		q.ops = ops
		if len(ops) == 0 || time.Now().After(deadline) || !fails(q) {
			return false
		}
		p = q
		return true
	}
	for progress := true; progress; {
		progress = false
		for n := max(len(p.ops)/2, 1); n > 0; n /= 2 {
			for i := len(p.ops) - 1 - n; i >= 0; i -= n { // The last operation is the one that fails.
				progress = try(slices.Delete(slices.Clone(p.ops), i, i+n)) || progress
			}
		}
		for i := range p.ops {
			for slices.ContainsFunc(simpler(p.ops[i]), func(o op) bool { return try(slices.Replace(slices.Clone(p.ops), i, i+1, o)) }) {
				progress = true
			}
		}
	}
	return p
}

// simpler returns the operations that are one step simpler than o.
func simpler(o op) (list []op) {
	if !o.verb.construct() {
		return nil
	}
	with := func(change func(*op)) {
		c := o
		c.args = slices.Clone(o.args)
		change(&c)
		list = append(list, c)
	}
	for i := range o.args {
		last := i + 1 // A parent goes with its members.
		for !o.args[i].typ.any(member) && last < len(o.args) && o.args[last].typ.any(member) {
			last++
		}
		if last-i < len(o.args) {
			with(func(c *op) { c.args = slices.Delete(c.args, i, last) })
		}
	}
	for i, a := range o.args {
		for _, b := range bitNames {
			if a.typ.any(b.bit &^ (attach | member)) {
				with(func(c *op) { c.args[i].typ &^= b.bit })
			}
		}
		if a.pieces > 1 {
			with(func(c *op) { c.args[i].pieces-- })
		}
		if a.base != a.lo {
			with(func(c *op) { c.args[i].base = a.lo })
		}
	}
	if o.typed {
		with(func(c *op) { c.typed = false })
	}
	return list
}
