package footprint

// A program often launches a kernel again on the same data. An evaluation depends only on the
// values that it loads, so a machine keeps those, and its last result stands while they do.

// An input is a value that an evaluation has loaded.
type input struct {
	load    int32
	inHost  bool // otherwise the address is an offset in the parameters
	address int64
	// These are as for a scan.
	value, base, capacity int64
}

// A history is the inputs of a machine's last evaluation, in order.
type history struct {
	inputs []input
	depth  Depth
	// complete says that the evaluation has finished, and has scanned nothing else.
	complete bool
}

// takeInput has the scan take the value of load i at one address, and keeps it as an input.
func (m *machine) takeInput(i int32, address int64, inHost bool) {
	in := input{load: i, inHost: inHost, address: address}
	m.read(&in)
	m.inputs = append(m.inputs, in)
}

// read starts the scan, and sets the values of an input from it.
func (m *machine) read(in *input) {
	load, sc := &m.code[in.load], &m.scan
	sc.start(load.kind, load.size)
	switch {
	case !in.inHost:
		sc.take(m.base(inParams) + in.address)
	case isOnHost(in.address, m.code[load.a].size):
		sc.take(in.address)
	default:
		sc.failed = true
	}
	in.value, in.base, in.capacity = sc.values.lo, sc.base, sc.capacity
	if sc.failed {
		in.capacity = -1
	}
}

// repeats reports whether an evaluation would find what the last one has. It loads through a
// reference only after it has found that unchanged.
func (m *machine) repeats() bool {
	if !m.complete || m.history.depth != m.depth {
		return false
	}
	for _, before := range m.inputs {
		now := before
		m.read(&now)
		if now != before {
			return false
		}
	}
	return true
}
