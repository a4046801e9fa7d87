package osmem

import "unsafe"

// A page is an address divided by the page size.
type page uintptr

func (p page) address() uintptr { return uintptr(p) * pageSize() }

// A run is the pages from first up to, but not including, end.
type run struct{ first, end page }

func (r run) size() uintptr { return uintptr(r.end-r.first) * pageSize() }

// clip returns the bytes of b that lie in r, which is part of pagesUnder(b).
func (r run) clip(b []byte) []byte {
	start := address(b)
	lo := max(r.first.address(), start) - start
	hi := min(r.end.address()-start, uintptr(len(b)))
	return b[lo:hi]
}

// address returns where b starts. The result is for arithmetic, and never
// becomes a pointer again: a page's bounds lie outside the object.
func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// pagesUnder returns the pages that hold b, which is not empty.
func pagesUnder(b []byte) run {
	last := address(b) + uintptr(len(b)) - 1
	return run{page(address(b) / pageSize()), page(last/pageSize()) + 1}
}

// appendRun adds r to runs, joining it to the last one if they touch and
// dropping it if it is empty.
func appendRun(runs []run, r run) []run {
	if r.first == r.end {
		return runs
	}
	if n := len(runs); n > 0 && runs[n-1].end == r.first {
		runs[n-1].end = r.end
		return runs
	}
	return append(runs, r)
}

func totalSize(runs []run) uintptr {
	var total uintptr
	for _, r := range runs {
		total += r.size()
	}
	return total
}
