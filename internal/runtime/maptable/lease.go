package maptable

import "github.com/omptarget-go/omptarget/rtl"

// MaxLeased is the most ranges that a Lease has room for.
const MaxResidentClauses = 16

// A ResidentLaunch is the short way for a kernel whose data is present, and stays so: it only raises
// and lowers counts. See short.go. It remembers its entries, as a kernel is launched on the
// same ones again and again.
type ResidentLaunch struct {
	table  *Table
	homes  shardSet
	ranges []leased
}

type leased struct {
	begin, end uintptr
	offset     rtl.Ptr // from the host's addresses to the device's
	handle
	home   uint8
	writes bool
	counts bool // it is the first in its entry
}

func (r *leased) contains(host, size uintptr) bool { return r.begin <= host && host+size <= r.end }

// Start empties the lease, and reports whether t has a short way.
func (l *ResidentLaunch) Start(t *Table) bool {
	if l.table != t {
		l.table = t
		clear(l.ranges[:cap(l.ranges)])
	}
	l.ranges, l.homes = l.ranges[:0], 0
	return t.hasShortWay()
}

// Add adds a clause, and reports whether the short way is still open.
func (l *ResidentLaunch) Add(host, size uintptr, typ Type) bool {
	n := len(l.ranges)
	if n == MaxResidentClauses || size == 0 || typ&^(To|From|Present|Implicit|Close|ReadOnly) != 0 {
		return false
	}
	if n == cap(l.ranges) {
		l.ranges = append(l.ranges, leased{})
	}
	l.ranges = l.ranges[:n+1]
	r := &l.ranges[n]
	r.begin, r.end, r.home, r.writes = host, host+size, shardOf(host), typ&From != 0
	l.homes |= 1 << (r.home % shardCount)
	return true
}

// Covering returns the number of a clause that contains size bytes at host, or -1.
func (l *ResidentLaunch) Covering(host, size uintptr, likely int) int {
	if likely < len(l.ranges) && l.ranges[likely].contains(host, size) {
		return likely
	}
	for i := range l.ranges {
		if l.ranges[i].contains(host, size) {
			return i
		}
	}
	return -1
}

// Begin is [Construct.Begin] if every clause is simply present. Otherwise it does nothing.
func (l *ResidentLaunch) Begin() (done bool) {
	ranges := l.ranges
	g := guard{table: l.table}
	g.relock(l.homes)
	for i := range ranges {
		r := &ranges[i]
		e := r.entry
		if e == nil || e.home != r.home || !r.valid() || r.begin-e.begin() >= e.size {
			e = l.table.shards[r.home%shardCount].at(r.begin)
			if e == nil || e.home != r.home {
				g.release()
				return false
			}
			r.handle = e.handle()
		}
		if e.owner != nil || e.leaving || r.end > e.end() {
			g.release()
			return false
		}
	}
	for i := range ranges {
		r := &ranges[i]
		e := r.entry
		r.offset, r.counts = e.device-rtl.Ptr(e.begin()), true
		for j := range ranges[:i] {
			r.counts = r.counts && ranges[j].entry != e
		}
		if r.writes {
			e.written = true
		}
		if r.counts {
			e.kernels++
			if e.lasting == counted {
				e.dynamic++
			}
		}
	}
	g.release()
	return true
}

// Translate returns the device address for a host address in clause n.
func (l *ResidentLaunch) Translate(n int, host uintptr) rtl.Ptr {
	return rtl.Ptr(host) + l.ranges[n].offset
}

// End is [Construct.End] if others still keep every entry. Otherwise it does nothing: a
// Construct must then begin with the same clauses, and end after [Lease.Surrender].
func (l *ResidentLaunch) End() (done bool) {
	ranges := l.ranges
	g := guard{table: l.table}
	g.relock(l.homes)
	done = true
	for i := range ranges {
		e := ranges[i].entry
		done = done && (e.dynamic+e.hold > 1+uint64(e.pending) || e.lasting != counted || e.strong != 0 && e.running == 0)
	}
	if done {
		l.lower()
	}
	g.release()
	return done
}

// Release ends a lease whose entries a Construct's kernel keeps.
func (l *ResidentLaunch) Release() {
	g := guard{table: l.table}
	g.relock(l.homes)
	l.lower()
	g.release()
}

func (l *ResidentLaunch) lower() {
	for i := range l.ranges {
		if r := &l.ranges[i]; r.counts {
			e := r.entry
			e.dynamic -= min(e.dynamic, 1) // It may have been deleted.
			e.kernels--
		}
	}
}
