package footprint

// distrustWrittenLoads marks the loads whose memory the kernel may write, according to the last
// pass. It reports whether there was a new one.
func (m *machine) distrustWrittenLoads() (found bool) {
	for _, i := range m.loads {
		r := &m.registers[i]
		if !r.memory.used || r.distrusted || r.memory.status == absent {
			continue
		}
		r.distrusted = m.stored&m.code[i].kind.class() != 0
		for _, write := range m.writes {
			r.distrusted = r.distrusted || m.mayChange(write, i)
		}
		found = found || r.distrusted
	}
	return found
}

// mayChange reports whether a write may change what a load gives. Addresses decide if both lie in
// single objects. Otherwise their types must agree too.
func (m *machine) mayChange(write, load int32) bool {
	written, loaded := m.registers[write].memory, m.registers[load].memory
	to, from := &m.code[m.code[write].a], &m.code[m.code[load].a]
	switch {
	case written.extent.hi < loaded.extent.lo || loaded.extent.hi < written.extent.lo:
		return false
	case to.holder == from.holder && (to.to <= from.from || from.to <= to.from): // They are different fields.
		return false
	case written.status == single && loaded.status == single:
		return true
	case m.code[write].class&m.code[load].kind.class() == 0:
		return false
	case written.status == scattered:
		m.scan.extent = loaded.extent
		m.visit(write, findOverlap)
		return m.scan.failed
	}
	return true
}
