package implicit

import (
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

// A claim is the memory that one launch updates atomically or in critical sections.
type claim struct {
	spans     []span // for each such root, a range around all that is known of it
	exclusive bool   // the launch works on a copy, and does more than add
}

// claims are those of the launches that are running, on all devices.
var claims = struct {
	sync.Cond
	held []*claim
}{Cond: sync.Cond{L: new(sync.Mutex)}}

// acquire waits until no other launch has a claim that conflicts with the set's.
func (s *Set) acquire() {
	if s.Communicates && s.inPlace { // What it waits for may be waiting for its claim.
		return
	}
	c := &s.claim
	for i := range s.roots {
		r := &s.roots[i]
		if !r.has(atomicAccess) || !r.written || r.place == inTable || r.capacity == 0 {
			continue
		}
		around := span{uintptr(r.data), uintptr(r.data) + r.capacity}
		for j := range s.objects {
			if o := &s.objects[j]; int(o.root) == i && o.isWritten() {
				around = span{min(around.begin, o.begin()), max(around.end, o.end())}
			}
		}
		c.spans = append(c.spans, around)
		c.exclusive = c.exclusive || r.place == relocated && r.has(compiled.Synchronises)
	}
	if len(c.spans) == 0 {
		return
	}
	claims.L.Lock()
	defer claims.L.Unlock()
	for slices.ContainsFunc(claims.held, c.conflictsWith) {
		claims.Wait()
	}
	claims.held = append(claims.held, c)
}

func (c *claim) conflictsWith(other *claim) bool {
	return (c.exclusive || other.exclusive) && slices.ContainsFunc(c.spans, func(s span) bool { return slices.ContainsFunc(other.spans, s.overlaps) })
}

func (c *claim) release() {
	if len(c.spans) != 0 {
		claims.L.Lock()
		claims.held = slices.DeleteFunc(claims.held, func(other *claim) bool { return other == c })
		claims.L.Unlock()
		claims.Broadcast()
	}
	c.spans, c.exclusive = c.spans[:0], false
}
