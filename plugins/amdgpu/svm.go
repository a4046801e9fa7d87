package amdgpu

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
	"github.com/omptarget-go/omptarget/rtl"
)

// svm lists the shared virtual memory (SVM) of all devices, because AMD's runtime, ROCr, keeps no
// record of it. Without this list a large copy would lock such memory. Locking makes it
// coarse-grained for good, which means that the host and the GPU no longer see each other's writes
// while a kernel runs.
var svm struct {
	sync.RWMutex
	ranges interval.Map[struct{}]
}

// allocSVM allocates ordinary memory with mmap, and lets all GPUs reach it. With XNACK, which lets a
// GPU retry after a page fault, the pages migrate to whoever uses them. Otherwise they stay on the host.
//
// As with C's aligned_alloc, a size that is a multiple of a power of two gets that
// alignment, however large it is.
func allocSVM(gpus []hsa.Agent, size uintptr) (uintptr, error) {
	if size > math.MaxInt/2 {
		return 0, rtl.ErrOutOfMemory
	}
	const granule = 2 << 20 // Pages migrate in units of this size, which should not include another allocation.
	page := uintptr(os.Getpagesize())
	size = (size + page - 1) &^ (page - 1)
	align := size & -size // the largest power of two that divides size
	if size >= granule {
		align = max(align, granule)
	}
	p, err := mapAligned(size, align)
	if err != nil {
		return 0, err
	}
	if err := hsa.ShareWith(gpus, p, size); err != nil {
		return 0, errors.Join(fmt.Errorf("%w (LIBOMPTARGET_AMDGPU_USE_SVM=0 avoids SVM)", err), unmap(p, size))
	}
	svm.Lock()
	defer svm.Unlock()
	svm.ranges.Insert(p, p+size, struct{}{})
	return p, nil
}

func freeSVM(p uintptr) error {
	svm.Lock()
	defer svm.Unlock()
	it := svm.ranges.At(p)
	if it == nil || it.Begin != p {
		return fmt.Errorf("%#x is %w", p, rtl.ErrNotAllocated)
	}
	size := it.End - p
	svm.ranges.Delete(p)
	return unmap(p, size) // ROCr has no call that ends the sharing. Linux's GPU driver notices the munmap.
}

func findSVM(p uintptr) (rtl.PinnedRegion, bool) {
	svm.RLock()
	defer svm.RUnlock()
	if it := svm.ranges.At(p); it != nil {
		return rtl.PinnedRegion{Host: it.Begin, Size: it.End - it.Begin, Device: rtl.Ptr(it.Begin)}, true
	}
	return rtl.PinnedRegion{}, false
}
