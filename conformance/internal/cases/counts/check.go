package counts

import (
	"fmt"
	"reflect"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/target"
)

const mappingTests = "offload/test/mapping/"

// An extent is a range of host memory.
type extent struct{ Host, Size uintptr }

// extentOf returns the range of n elements that starts at *p.
func extentOf[E any](p *E, n int) extent {
	return extent{suite.Address(p), uintptr(n) * reflect.TypeFor[E]().Size()}
}

// refused checks that a directive in f fails with the cause, and names the range.
func refused(t *suite.T, what string, cause error, want extent, f func()) target.Error {
	e := t.Fails(what, cause, f)
	suite.Equal(t, "the range that "+what+" fails for", extent{e.Host, e.Size}, want)
	return e
}

// blames checks that an error names the entry that is in the way.
func blames(t *suite.T, e target.Error, want extent) {
	t.Is("the cause", e.Err, target.ErrOverlap)
	if t.True("the error names an entry", e.Conflict != nil) {
		suite.Equal(t, "the entry in the way", extent{e.Conflict.Host, e.Conflict.Size}, want)
	}
}

// A transfer is the pattern of a copy's line.
type transfer string

func upload(e extent) transfer {
	return transfer(fmt.Sprintf("from host to device, HstPtr=0x%016x, TgtPtr=..., Size=%d,", e.Host, e.Size))
}

func download(e extent) transfer {
	return transfer(fmt.Sprintf("from device to host, TgtPtr=..., HstPtr=0x%016x, Size=%d,", e.Host, e.Size))
}

// copies checks that f makes those transfers, in that order, and no others.
func copies(t *suite.T, f func(), want ...transfer) {
	log := t.Trace(envcfg.InfoTransfers, f)
	log.Count("Copying data", len(want))
	log.Has(suite.Make(len(want), func(i int) string { return string(want[i]) })...)
}

// silent checks that the runtime prints nothing unasked while f runs.
func silent(t *suite.T, f func()) { t.Trace(0, f).Lacks("omptarget") }
