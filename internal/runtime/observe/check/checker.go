package check

import (
	"slices"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/runtime/observe"
	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
	"github.com/omptarget-go/omptarget/rtl"
)

// A checker is the state of -check. A process has only one, the variable global, because the caches
// of cache.go are package variables too.
type checker struct {
	lines report.Lines // finds the source line of a site

	mu sync.RWMutex // guards the rest, and every shadow
	// onDevice holds the shadows of live entries and the tombstones, by device address. One map
	// serves all devices, because their addresses are distinct.
	onDevice interval.Map[*shadow]
	// onHost holds the shadows of live entries and the ghosts, by host address, for each device.
	onHost     []*hostSide
	ghosts     []*shadow // oldest first
	ghostBytes uintptr
	tombstones []*shadow
	mappings   map[report.Line]*mappingLine // by the source line that has made the entries

	kernelsBegun uint64
	isThorough   bool       // the latest kernel compares the host's bytes of every entry that it reads; see trust.go
	running      []*watcher // the kernels that are running
	reassigned   []reassignedField
	findings     findings
}

// A hostSide is one device's shadows, by host address.
type hostSide struct {
	device *observe.Device
	interval.Map[*shadow]
}

// These limits bound what is remembered of entries that have been removed.
const (
	maxGhosts     = 1 << 12
	maxGhostBytes = 256 << 20
	maxTombstones = 1 << 12
)

var global = checker{mappings: map[report.Line]*mappingLine{}}

// Install turns the checker on. It is for an init function.
func Install() {
	observe.Install(&global)
	observe.KeepOnCPU()
	report.Add("check", &global)
}

func (c *checker) hostSideOf(d *observe.Device) *hostSide {
	i := slices.IndexFunc(c.onHost, func(h *hostSide) bool { return h.device == d })
	if i < 0 {
		i = len(c.onHost)
		c.onHost = append(c.onHost, &hostSide{device: d})
	}
	return c.onHost[i]
}

// at returns the shadow or tombstone at a device address, or nil.
func (c *checker) at(p rtl.Ptr) *shadow {
	if it := c.onDevice.At(uintptr(p)); it != nil {
		return it.Value
	}
	return nil
}

// eachOnDevice calls f for each shadow whose device memory overlaps addresses, with the overlap as
// offsets into the shadow.
func (c *checker) eachOnDevice(addresses span, f func(*shadow, span)) {
	eachOverlapping(&c.onDevice, addresses, f)
}

// eachOnHost is like eachOnDevice, for host memory.
func (c *checker) eachOnHost(addresses span, f func(*shadow, span)) {
	for _, side := range c.onHost {
		eachOverlapping(&side.Map, addresses, f)
	}
}

func eachOverlapping(m *interval.Map[*shadow], addresses span, f func(*shadow, span)) {
	for next := addresses.begin; next < addresses.end; {
		it := m.First(next, addresses.end)
		if it == nil {
			return
		}
		s := it.Value
		next = it.End
		f(s, s.offsets(addresses, it.Begin))
	}
}

// deleteOverlapping deletes the shadows that overlap addresses, and returns them.
func deleteOverlapping(m *interval.Map[*shadow], addresses span) (gone []*shadow) {
	for it := m.First(addresses.begin, addresses.end); it != nil; it = m.First(addresses.begin, addresses.end) {
		gone = append(gone, it.Value)
		m.Delete(it.Begin)
	}
	return gone
}

// deleteIfPresent deletes s, which starts at begin, from m, unless another shadow has replaced it there.
func deleteIfPresent(m *interval.Map[*shadow], begin uintptr, s *shadow) {
	if it := m.At(begin); it != nil && it.Value == s {
		m.Delete(begin)
	}
}

// add records the shadow of a new entry. If the entry's bytes are to be tracked, the caller has
// already called s.startTracking.
func (c *checker) add(s *shadow) {
	s.mapping = c.mappings[s.made.line]
	if s.mapping == nil {
		s.mapping = new(mappingLine)
		c.mappings[s.made.line] = s.mapping
	}
	onDevice := s.deviceSpan()
	s.createdAt = c.kernelsBegun
	deleteOverlapping(&c.onDevice, onDevice)
	c.onDevice.Insert(onDevice.begin, onDevice.end, s)
	if s.states != nil {
		evict(onDevice)
	}
	if s.host != nil {
		onHost := s.hostSpan()
		side := c.hostSideOf(s.on)
		for _, ghost := range deleteOverlapping(&side.Map, onHost) {
			c.releaseGhost(ghost)
		}
		side.Insert(onHost.begin, onHost.end, s)
		evict(onHost)
	}
}

// remove replaces the shadow of an entry by a tombstone. If the host lacks some of the entry's
// data, the shadow also stays as a ghost.
func (c *checker) remove(s *shadow) {
	onDevice := s.deviceSpan()
	c.onDevice.Delete(onDevice.begin)
	if !s.Hidden {
		tombstone := &shadow{Entry: forgetHost(s.Entry), on: s.on, made: s.made, ended: s.ended, mapping: s.mapping}
		c.onDevice.Insert(onDevice.begin, onDevice.end, tombstone)
		evict(onDevice)
		c.tombstones = append(c.tombstones, tombstone)
		if len(c.tombstones) > maxTombstones {
			deleteIfPresent(&c.onDevice, uintptr(c.tombstones[0].Device), c.tombstones[0])
			c.tombstones[0] = nil
			c.tombstones = c.tombstones[1:]
		}
	}
	s.dev = nil
	if s.host == nil {
		return
	}
	if s.union(s.whole())&(lost|garbage) == 0 {
		deleteIfPresent(&c.hostSideOf(s.on).Map, uintptr(s.Host), s)
		return
	}
	c.ghosts = append(c.ghosts, s)
	c.ghostBytes += s.Size
	for len(c.ghosts) > maxGhosts || c.ghostBytes > maxGhostBytes && len(c.ghosts) > 1 {
		oldest := c.ghosts[0]
		c.ghosts[0] = nil
		c.ghosts = c.ghosts[1:]
		deleteIfPresent(&c.hostSideOf(oldest.on).Map, uintptr(oldest.Host), oldest)
		c.releaseGhost(oldest)
	}
}

// releaseGhost drops the memory of a ghost that has been removed from onHost.
func (c *checker) releaseGhost(ghost *shadow) {
	if ghost.dev == nil && ghost.states != nil {
		c.ghostBytes -= ghost.Size
		ghost.Entry = forgetHost(ghost.Entry)
		ghost.host, ghost.seen, ghost.states = nil, nil, nil
	}
}

// forgetHost returns an entry with the same name and elements as e, which does not keep the host's
// memory alive.
func forgetHost(e *observe.Entry) *observe.Entry {
	v := *e.At(0)
	// An entry without host memory gives the addresses of its variables as device addresses.
	shift := uintptr(e.Device) - e.Origin()
	v.Name = e.Section(0)
	v.Base, v.Begin, v.End = v.Base+shift, v.Begin+shift, v.End+shift
	return &observe.Entry{Device: e.Device, Size: e.Size, Kind: e.Kind, Variables: []observe.Variable{v}}
}
