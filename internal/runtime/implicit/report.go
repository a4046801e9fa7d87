package implicit

import (
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/layout"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/rtl"
)

// This file tells LIBOMPTARGET_INFO and the tools of package observe what a launch does.

// isObserved reports whether each block must have transfers of its own, which can then be named.
func (s *Set) isObserved() bool { return s.Watcher != nil || s.Log.On(envcfg.InfoTransfers) }

func (s *Set) reportInPlace() {
	if s.Watcher == nil && !s.Log.On(envcfg.InfoMappingChanged) {
		return
	}
	for i := range s.roots {
		r := &s.roots[i]
		if r.place != onHost || r.size == 0 {
			continue
		}
		s.Log.Printf(envcfg.InfoMappingChanged, s.Device, "Using host data in place, HstPtr=%s, Size=%d, Name=%s", info.Address(uintptr(r.data)), r.size, info.Name(r.Name))
		if s.Watcher != nil {
			o := r.object(i)
			s.Watcher.Tell(observe.Event{Kind: observe.InPlace, Variable: s.variableOf(&o), Size: r.size})
		}
	}
}

func (s *Set) variableOf(o *object) observe.Variable {
	return observe.Variable{Name: s.roots[o.root].Name, Layout: o.shape.layout, Base: o.begin(), Begin: o.begin(), End: o.end()}
}

func (s *Set) traceCopy(dir layout.Moves, b *block, a area) {
	if s.Log.On(envcfg.InfoTransfers) {
		s.Log.Copy(s.Device, dir == layout.In, a.begin, uintptr(s.deviceAddress(b, a.begin)), a.size(), s.roots[s.objects[b.first].root].Name)
	}
}

// reportCopies reports the copied blocks, which have their storage.
func (s *Set) reportCopies() {
	if s.Watcher == nil {
		return
	}
	const maxVariables = 16
	entries := make([]*observe.Entry, len(s.blocks))
	for i := range s.blocks {
		if b := &s.blocks[i]; b.copied {
			e := &observe.Entry{Host: s.objects[b.first].data, Device: b.device, Size: s.spanOf(b).size(), Hidden: true}
			s.eachPiece(b, func(o *object, _ uintptr) {
				if len(e.Variables) < maxVariables {
					e.Variables = append(e.Variables, s.variableOf(o))
				}
			})
			entries[i] = e
		}
	}
	s.findParents(entries)
	for _, e := range entries {
		if e != nil {
			s.Watcher.Map(e)
		}
	}
}

// findParents gives each entry the first reference that leads to it from a root, from which tools
// make its name.
func (s *Set) findParents(entries []*observe.Entry) {
	seen := make([]bool, len(entries))
	var work []int32
	reach := func(host, size uintptr) (index int32, isNew bool) {
		o := s.objectAt(host, size)
		if o == nil || o.isPresent || entries[o.index] == nil || seen[o.index] {
			return 0, false
		}
		seen[o.index] = true
		work = append(work, o.index)
		return o.index, true
	}
	for i := range s.roots {
		reach(uintptr(s.roots[i].data), s.roots[i].size)
	}
	for ; len(work) > 0; work = work[1:] {
		s.eachPiece(&s.blocks[work[0]], func(o *object, from uintptr) {
			s.eachReference(o, from, func(p *part, offset uintptr, to referent) {
				if child, isNew := reach(uintptr(to.Data), uintptr(to.Len)*to.elem.size); isNew {
					entries[child].Parent, entries[child].Slot = entries[o.index], o.begin()+offset
				}
			})
		})
	}
}

func (s *Set) reportFrees() {
	for i := 0; i < len(s.blocks) && s.Watcher != nil; i++ {
		if b := &s.blocks[i]; b.copied {
			s.Watcher.Unmap(s.objects[b.first].data, b.device)
		}
	}
}

// DevicePointers appends the addresses of the copies to list.
func (s *Set) DevicePointers(list []rtl.Ptr) []rtl.Ptr {
	for i := range s.roots {
		if r := &s.roots[i]; r.place == relocated {
			there, _ := s.find(uintptr(r.data), r.size)
			list = append(list, rtl.Ptr(there))
		}
	}
	return list
}
