package kernelrt

import "github.com/omptarget-go/omptarget/internal/abi"

// Int is int, for generated code, where the program may have given that name to something else.
type Int = int

// A Split says whether a loop is divided among teams, among the threads of a team, or both.
type Split uint8

const (
	Teams   Split = 1 << iota // distribute
	Threads                   // for
	// Lanes allows native code to run several threads in SIMD lanes. The translator sets it if the loop is all
	// that the kernel does, and the clauses do not restrict the order of a thread's iterations.
	Lanes
	// Polled makes the loop call [Thread.Poll]: before each iteration on a GPU, and otherwise before each strip of
	// iterations. The translator sets it if an iteration is certain to be short.
	Polled
	// Cancellable ends the loop when it is cancelled. The thread must come from [Thread.Until].
	Cancellable
)

// Loop calls body for this thread's part of the iterations 0 to n-1 of a loop without a schedule clause. It
// reports whether the thread ran the last iteration.
func Loop(t *Thread, s Split, n int, body func(k int)) (last bool) {
	if onGPU() {
		// Neighbouring threads take neighbouring iterations, so their accesses coalesce.
		first, stride := t.position(s)
		k := uint(first)
		for ; k < uint(n) && !t.isCancelled(s); k += uint(stride) {
			if s&Polled != 0 {
				t.Poll()
			}
			body(int(k))
		}
		return first < n && k-uint(stride) == uint(n-1)
	}
	lo, hi := t.staticRange(s, n)
	return t.runRange(s, lo, hi, body) && hi == n
}

// Grid is Loop for a collapsed nest of loops, with n iterations in all and columns iterations in the innermost
// loop. It avoids a division in each iteration.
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
	for row, from := lo/columns, lo%columns; lo < hi && !t.isCancelled(s); row, from = row+1, 0 {
		to := from + min(columns-from, hi-lo)
		last = t.runRange(s, from, to, func(column int) { body(row, column) })
		lo += to - from
	}
	return last && hi == n
}

// A Run calls body for the iterations lo to hi-1 of the innermost of some collapsed loops.
type Run = func(lo, hi int, body func(column int))

// Rows is Loop for a collapsed nest of n iterations whose rows differ in length. row must call run once, for
// the iterations from number k of the nest up to end, or to the end of their row.
func Rows(t *Thread, s Split, n int, row func(k, end int, run Run)) (last bool) {
	if onGPU() {
		return Loop(t, s, n, func(k int) {
			row(k, k+1, func(column, _ int, body func(int)) { body(column) })
		})
	}
	lo, hi := t.staticRange(s, n)
	for lo < hi && !t.isCancelled(s) {
		row(lo, hi, func(from, to int, body func(int)) {
			last = t.runRange(s, from, to, body)
			lo += to - from
		})
	}
	return last && hi == n
}

// position returns the thread's index among the count threads that a loop is divided among.
func (t *Thread) position(s Split) (i, count int) {
	count = 1
	if s&Teams != 0 {
		i, count = t.team, t.teams
	}
	if s&Threads != 0 {
		i, count = i*t.threads+t.num, count*t.threads
	}
	return i, count
}

// staticRange returns the thread's contiguous range of iterations, which is the same as in the kernel's Go
// form.
func (t *Thread) staticRange(s Split, n int) (lo, hi int) {
	hi = n
	if s&Teams != 0 {
		lo, hi = block(0, n, t.team, t.teams)
	}
	if s&Threads != 0 {
		lo, hi = block(lo, hi, t.num, t.threads)
	}
	return lo, hi
}

// runRange calls body for lo to hi-1, and reports whether this thread, or lane, ran the last of those
// iterations. After a cancellation the result means nothing.
func (t *Thread) runRange(s Split, lo, hi int, body func(int)) (last bool) {
	if s&Polled == 0 {
		return t.runStrip(s, lo, hi, body)
	}
	for lo < hi {
		t.Poll()
		end := lo + min(hi-lo, abi.Strip)
		last = t.runStrip(s, lo, end, body)
		lo = end
	}
	return last
}

// runStrip is runRange without polling.
func (t *Thread) runStrip(s Split, lo, hi int, body func(int)) (last bool) {
	if s&Lanes != 0 {
		mayVectorise()
	} else {
		usesThreadID()
	}
	if !vectorised() {
		for k := lo; k < hi && !t.isCancelled(s); k++ {
			body(k)
		}
		return lo < hi
	}
	// The body is inlined twice, so that only the remainder needs a mask.
	k := lo
	for end := hi - lanes(); k <= end && !t.isCancelled(s); k += lanes() {
		body(k + lane())
	}
	if k < hi && !t.isCancelled(s) && lane() < hi-k {
		body(k + lane())
	}
	return lo < hi && (hi-1-lo)&(lanes()-1) == lane()
}

// Partly wraps the test by which a kernel chooses its slower body, for slices that are mapped only in part.
// Vectorised code leaves that rare case to its scalar fallback. So the vectorised code contains only the fast
// body, and the fallback only the slow one.
func Partly(partly bool) bool {
	if vectorised() && partly {
		fallBack()
	}
	return !vectorised() && (partly || isFallback())
}

// Distribute and For return the range of a team and of a thread, in a loop with a schedule clause.

func (t *Thread) Distribute(n int) (lo, hi int)   { return block(0, n, t.TeamNum(), t.teams) }
func (t *Thread) For(begin, end int) (lo, hi int) { return block(begin, end, t.ThreadNum(), t.threads) }

// block divides [begin, end) into parts nearly equal ranges, and returns the one with index i.
func block(begin, end, i, parts int) (lo, hi int) {
	if parts <= 1 || end <= begin {
		return begin, max(begin, end)
	}
	size, rest := int(uint(end-begin)/uint(parts)), int(uint(end-begin)%uint(parts))
	return begin + size*i + min(i, rest), begin + size*(i+1) + min(i+1, rest)
}
