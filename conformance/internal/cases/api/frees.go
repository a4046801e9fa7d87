package api

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

const noHistory = "The mistake is always an error. It has the lines of the last allocation and free, not the stacks of all of them."

// Mistakes in freeing memory.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/sanitizer/double_free.c",
		Commit:   "d7c9e3492ebc97e5fbe9a57252b8dc2f1dfc92b1",
		About:    "A second free of a block is refused, even after its address has been used again.",
		Differs:  noHistory, Run: doubleFree,
	}, suite.Case{
		Upstream: "offload/test/sanitizer/double_free_racy.c",
		Commit:   "1a564f7901bb3cb5eef1258e2d991499a7e99103",
		About:    "Of goroutines that free one block at once, exactly one succeeds.",
		Differs:  noHistory, Run: racingFrees,
	}, suite.Case{
		Upstream: "offload/test/sanitizer/free_host_ptr.c",
		Commit:   "5ab9a703f3ebe245420176246ed8ea13348bceed",
		About:    "Freeing a variable of the host on a device is refused, with its address and the line.",
		Run:      freeOfHostVariable,
	}, suite.Case{
		Upstream: "offload/test/sanitizer/free_wrong_ptr_kind.c",
		Commit:   "b4824ef221d6957d480d8ac753e5157ac07df7b9",
		About:    "Pinned host memory goes back to its own pool, and only through its own device.",
		Differs:  "Go has one Free for all kinds of memory, so upstream's mistake is right here, and the wrong owner is what is refused.",
		Run:      freeOfHostKind,
	})
}

// here returns the position of its call.
func here() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

// tells checks that err has the lines that allocated and freed a block.
func tells(t *suite.T, err error, allocated, freed string) {
	t.Text(fmt.Sprint(err)).Has("8 bytes ... allocated there at ..." + allocated + " were freed at ..." + freed)
}

// refused checks that freeing s on d fails, and that the error names the memory and the call.
func refused(t *suite.T, what string, d *target.Device, s []byte) error {
	at, err := here(), target.Free(d, s)
	e := t.Is(what, err, target.ErrNotAllocated)
	type details struct {
		Address, Size uintptr
		Line          string
	}
	suite.Equal(t, "the error of "+what, details{e.Host, e.Size, fmt.Sprintf("%s:%d", filepath.Base(e.Source.File), e.Source.Line)},
		details{suite.Address(&s[0]), uintptr(len(s)), at})
	return err
}

// block returns 8 bytes, and the position of their allocation.
func block(t *suite.T, kind target.Kind) (s []byte, at string) {
	must := func(s []byte, err error) []byte { t.Must(err); return s }
	return must(target.Allocate[byte](t.Dev, kind, 8)), here()
}

func doubleFree(t *suite.T) {
	var blocks [3][]byte
	var allocated, freed string
	for i := range blocks {
		var err error
		blocks[i], allocated = block(t, target.DeviceMemory)
		freed, err = here(), target.Free(t.Dev, blocks[i])
		t.Must(err)
	}
	tells(t, refused(t, "the second free", t.Dev, blocks[1]), allocated, freed)

	// A pool that took the block twice would now hand it out twice.
	a, b := suite.Allocate[byte](t, t.Dev, target.DeviceMemory, 8), suite.Allocate[byte](t, t.Dev, target.DeviceMemory, 8)
	t.True("the next two blocks differ", suite.Address(&a[0]) != suite.Address(&b[0]))
}

func racingFrees(t *suite.T) {
	for range 200 {
		s, allocated := block(t, target.DeviceMemory)
		var errs [4]error
		var lines [4]string
		var wg sync.WaitGroup
		start := make(chan struct{})
		for i := range errs {
			wg.Go(func() {
				<-start
				lines[i], errs[i] = here(), target.Free(t.Dev, s)
			})
		}
		close(start)
		wg.Wait()
		freed := 0
		for _, err := range errs {
			if err == nil {
				freed++
				continue
			}
			e := t.Is("a later free", err, target.ErrNotAllocated)
			t.True("its error has the block's address", e.Host == suite.Address(&s[0]))
			tells(t, err, allocated, lines[0])
		}
		if !suite.Equal(t, "the frees that succeeded", freed, 1) {
			return
		}
	}
}

func freeOfHostVariable(t *suite.T) { refused(t, "freeing a variable", t.Dev, make([]byte, 4)) }

func freeOfHostKind(t *suite.T) {
	blocks := func() [2]int {
		return [2]int{t.Dev.PoolStats(target.HostMemory).Blocks, t.Dev.PoolStats(target.DeviceMemory).Blocks}
	}
	before := blocks()
	s, _ := block(t, target.HostMemory)
	refused(t, "freeing it on the host", t.Runtime.Host(), s)
	suite.Equal(t, "the blocks of host and device memory", blocks(), [2]int{before[0] + 1, before[1]})
	t.Must(target.Free(t.Dev, s))
	suite.Equal(t, "the blocks afterwards", blocks(), before)
	refused(t, "freeing it again", t.Dev, s)
}
