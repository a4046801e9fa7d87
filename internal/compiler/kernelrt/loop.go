package kernelrt

// Int is int, for generated code, where the program may have given that name to something else.
type Int = int

// A Split says among whom a loop is divided.
type Split uint8

const (
	Teams   Split = 1 << iota // distribute
	Threads                   // for
	// Lanes allows native code to run several threads in the lanes of its vectors. The loop is
	// all that the kernel does, and the program has not said how many threads there are.
	Lanes
)

// Loop calls body for the thread's iterations of a loop of n that names no schedule, and
// reports whether the last was among them.
func Loop(t *Thread, s Split, n int, body func(k int)) (last bool) {
	if onGPU() {
		// Neighbouring threads take neighbouring iterations, so their accesses coalesce.
		first, stride := t.position(s)
		k := uint(first)
		for ; k < uint(n); k += uint(stride) {
			body(int(k))
		}
		return first < n && k-uint(stride) == uint(n-1)
	}
	lo, hi := t.staticRange(s, n)
	return runRange(s, lo, hi, body) && hi == n
}

// Grid is Loop for collapsed loops, which have n iterations in all and the innermost columns.
func Grid(t *Thread, s Split, n, columns int, body func(row, column int)) (last bool) {
	if n == 0 {
		return false
	}
	if onGPU() {
		first, stride := t.position(s)
		row, column, down, across := first/columns, first%columns, stride/columns, stride%columns
		return Loop(t, s, n, func(int) {
			body(row, column)
			row, column = row+down, column+across
			if column >= columns {
				row, column = row+1, column-columns
			}
		})
	}
	lo, hi := t.staticRange(s, n)
	for row, from := lo/columns, lo%columns; lo < hi; row, from = row+1, 0 {
		to := from + min(columns-from, hi-lo)
		last = runRange(s, from, to, func(column int) { body(row, column) })
		lo += to - from
	}
	return last && hi == n
}

// position numbers the thread among those that a loop is divided among.
func (t *Thread) position(s Split) (i, of int) {
	of = 1
	if s&Teams != 0 {
		i, of = t.team, t.teams
	}
	if s&Threads != 0 {
		i, of = i*t.number+t.num, of*t.number
	}
	return i, of
}

// staticRange returns the same iterations as a Go kernel's thread gets.
func (t *Thread) staticRange(s Split, n int) (lo, hi int) {
	hi = n
	if s&Teams != 0 {
		lo, hi = block(0, n, t.team, t.teams)
	}
	if s&Threads != 0 {
		lo, hi = block(lo, hi, t.num, t.number)
	}
	return lo, hi
}

// runRange calls body from lo to hi, and reports whether this thread has had the last of those.
func runRange(s Split, lo, hi int, body func(int)) (last bool) {
	if s&Lanes != 0 {
		mayVectorise()
	} else {
		usesThreadID()
	}
	if !vectorised() {
		for k := lo; k < hi; k++ {
			body(k)
		}
		return lo < hi
	}
	// The body is here twice, so that only the last round needs a mask.
	k := lo
	for end := hi - lanes(); k <= end; k += lanes() {
		body(k + lane())
	}
	if k < hi && lane() < hi-k {
		body(k + lane())
	}
	return lo < hi && (hi-1-lo)&(lanes()-1) == lane()
}

// Partly takes the test for the rare kernel whose slices are mapped in part. Lanes leave
// that case to the spare code, which needs no other.
func Partly(partly bool) bool {
	if vectorised() && partly {
		fallBack()
	}
	return !vectorised() && (partly || isFallback())
}

// Distribute and For serve the loops that name a schedule.

func (t *Thread) Distribute(n int) (lo, hi int)   { return block(0, n, t.TeamNum(), t.teams) }
func (t *Thread) For(begin, end int) (lo, hi int) { return block(begin, end, t.ThreadNum(), t.number) }

// block returns part i of parts nearly equal ones.
func block(begin, end, i, parts int) (lo, hi int) {
	if parts <= 1 || end <= begin {
		return begin, max(begin, end)
	}
	size, rest := int(uint(end-begin)/uint(parts)), int(uint(end-begin)%uint(parts))
	return begin + size*i + min(i, rest), begin + size*(i+1) + min(i+1, rest)
}
