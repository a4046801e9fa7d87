//go:build linux

package standin_test

import (
	"bytes"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const (
	invalidValue = 1
	notReady     = 600

	upload, download = "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2"
	register         = "cuMemHostRegister_v2"
	portable         = 1
)

// A cuda is a stand-in for the CUDA driver, with the first device's context current.
type cuda struct {
	api
	context uintptr
}

func newCUDA(a api) *cuda {
	runtime.LockOSThread()
	a.ok("cuInit", 0)
	c := &cuda{a, a.get("cuDevicePrimaryCtxRetain", out, 0)}
	a.ok("cuCtxSetCurrent", c.context)
	return c
}

// onCUDA runs a subtest, which need not clean up after itself.
func onCUDA(t *testing.T, name string, c standin.CUDA, body func(*cuda)) {
	t.Run(name, func(t *testing.T) {
		c.Kernels = standin.HostKernels(t, kernels)
		c.Run(t, func(d *standin.CU) {
			d.IgnoreLeaks()
			body(newCUDA(api{t, d.Driver}))
		})
	})
}

func (c *cuda) alloc(size uintptr) uintptr { return c.get("cuMemAlloc_v2", out, size) }
func (c *cuda) stream() uintptr            { return c.get("cuStreamCreate", out, 1) }

func TestCUDAStart(t *testing.T) {
	for name, s := range map[string]standin.Status{"stub": 34, "no device": 100} {
		t.Run(name, func(t *testing.T) {
			standin.CUDA{InitError: s}.Run(t, func(d *standin.CU) { api{t, d.Driver}.gives(s, "cuInit", 0) })
		})
	}
	t.Run("visible devices", func(t *testing.T) {
		t.Setenv("CUDA_VISIBLE_DEVICES", "2,0,7,1")
		standin.CUDA{GPUs: 3}.Run(t, func(d *standin.CU) {
			a := api{t, d.Driver}
			a.gives(3, "cuDeviceGetCount", out)
			a.ok("cuInit", 0)
			equal(t, "the count", a.get32("cuDeviceGetCount", out), 2)
			equal(t, "the first card", a.ok("cuDeviceGetUuid_v2", out, 0)[15], 2)
			equal(t, "the name says what it is", bytes.Contains(a.ok("cuDeviceGetName", out, 64, 0), []byte("stand-in")), true)
		})
	})
	onCUDA(t, "symbols", standin.CUDA{Version: 12020}, func(c *cuda) {
		c.violates("substitutes another symbol", func() { c.call("cuMemFree", 0) })
		c.violates("substitutes another symbol", func() { c.call("cuCtxSynchronize_v2", 0) })
		equal(c, "a newer function", c.d.Symbol("cuFuncGetParamInfo"), 0)
	})
}

func TestCUDAContexts(t *testing.T) {
	onCUDA(t, "threads", standin.CUDA{GPUs: 2}, func(c *cuda) {
		elsewhere := make(chan standin.Status)
		go func() { elsewhere <- standin.Status(c.call("cuCtxSynchronize")) }()
		equal(c, "another thread's call", <-elsewhere, 201)

		s, p := c.stream(), c.alloc(8)
		c.ok("cuCtxPushCurrent_v2", c.get("cuDevicePrimaryCtxRetain", out, 1))
		c.violates("the context of device 1 is current", func() { c.call("cuStreamSynchronize", s) })
		c.gives(invalidValue, "cuMemsetD8Async", p, 0, 8, 0)
		c.ok("cuCtxEnablePeerAccess", c.context, 0)
		c.gives(704, "cuCtxEnablePeerAccess", c.context, 0)
		c.ok("cuMemsetD8Async", p, 0, 8, 0)
		c.ok("cuCtxPopCurrent_v2", out)
		c.ok("cuStreamSynchronize", s)
		c.gives(201, "cuCtxEnablePeerAccess", c.context, 0)
	})
	onCUDA(t, "the last release", standin.CUDA{}, func(c *cuda) {
		b := c.memory(page)
		c.ok(register, raw.Address(b), 8, portable)
		c.violates("leaked: lock", func() { c.ok("cuDevicePrimaryCtxRelease_v2", 0) })
		equal(c, "the registration", c.d.Locked(b[:8]), false)
		c.violates("has been released", func() { c.call("cuCtxSynchronize") })
		c.violates("without a retain", func() { c.gives(201, "cuDevicePrimaryCtxRelease_v2", 0) })
	})
	onCUDA(t, "sticky errors", standin.CUDA{}, func(c *cuda) {
		s, p, host := c.stream(), c.alloc(4), c.host(4)
		(&standin.CU{Driver: c.d}).StickyError(700)
		c.d.Hold()
		c.ok("cuMemsetD8Async", p, 1, 4, s)
		c.ok(download, host, p, 4, s)
		c.d.Release()
		c.gives(700, "cuStreamSynchronize", s)
		equal(c, "the later download", *at(host), 0)
		c.gives(700, "cuMemFree_v2", p)
		c.ok("cuDevicePrimaryCtxRelease_v2", 0)
		c.gives(700, "cuDevicePrimaryCtxRetain", out, 0)
	})
}

func TestCUDAMemory(t *testing.T) {
	onCUDA(t, "allocations", standin.CUDA{Memory: page, NoManaged: true}, func(c *cuda) {
		p := c.alloc(100)
		equal(c, "a fault", faultsForCPU(p), true)
		equal(c, "fresh memory", c.load(p), garbage*0x01010101)
		c.gives(2, "cuMemAlloc_v2", out, page)
		c.gives(801, "cuMemAllocManaged", out, 8, 1)
		c.gives(invalidValue, upload, p+1, c.host(100), 100, 0)
		c.violates("not host memory", func() { c.call(upload, p, p+50, 4, 0) })
		c.violates("not the base", func() { c.gives(invalidValue, "cuMemFreeHost", p) })
		c.d.Hold()
		c.ok("cuMemsetD8Async", p, 0, 4, 0)
		c.violates("a fill that has not ended", func() { c.call("cuMemFree_v2", p) })
	})
	onCUDA(t, "registrations", standin.CUDA{}, func(c *cuda) {
		const unregister = "cuMemHostUnregister"
		b, device := c.memory(page), c.alloc(200)
		p := raw.Address(b)
		c.ok(register, p+8, 100, portable)
		c.gives(712, register, p+107, 8, portable)
		c.d.AppLock(b[108:116])
		c.gives(invalidValue, register, c.get("cuMemHostAlloc", out, 8, 0), 8, portable)
		c.gives(invalidValue, upload, device, p+8, 101, 0)
		c.gives(invalidValue, upload, device, p, 16, 0)
		equal(c, "the range", []uintptr{c.get("cuPointerGetAttribute", out, 11, p+50), c.get("cuPointerGetAttribute", out, 12, p+50)}, []uintptr{p + 8, 100})
		c.gives(invalidValue, "cuPointerGetAttribute", out, 2, p)
		kind := c.words(99)
		c.ok("cuPointerGetAttributes", 1, c.words(2), c.words(kind), p)
		equal(c, "the type of plain memory", *at(kind), 0)
		c.violates("not the start", func() { c.gives(713, unregister, p) })
		c.violates("not the start", func() { c.gives(invalidValue, unregister, p+9) })
		c.violates("another's registration", func() { c.ok(unregister, p+108) })
		c.d.Hold()
		c.ok(upload, device, p+8, 100, 0)
		c.violates("a copy that has not ended", func() { c.ok(unregister, p+8) })
	})
	onCUDA(t, "a registration that outlives its memory", standin.CUDA{}, func(c *cuda) {
		b := c.watchedPage()
		c.ok(register, raw.Address(b), 8, portable)
		c.d.Fail("cuMemHostUnregister", 1, 999)
		c.gives(999, "cuMemHostUnregister", raw.Address(b))
		equal(c, "the scavenger's call", unix.Madvise(b, unix.MADV_DONTNEED), nil)
		c.violates("freed while it was pinned", func() { c.call(upload, c.alloc(8), raw.Address(b), 8, 0) })
	})
	onCUDA(t, "other drivers", standin.CUDA{RefuseSharedPages: true, AliasRegistered: true, RoundRanges: true}, func(c *cuda) {
		p := c.words(0, 5)
		c.ok(register, p+8, 8, portable)
		c.gives(712, register, p+100, 8, portable)
		alias := c.get("cuMemHostGetDevicePointer_v2", out, p+8, 0)
		equal(c, "another address for the same bytes", faultsForCPU(alias) && c.load(alias) == 5, true)
		equal(c, "the range's size", c.get("cuPointerGetAttribute", out, 12, p+8), page)
	})
}

func TestCUDAStreams(t *testing.T) {
	onCUDA(t, "deferred", standin.CUDA{}, func(c *cuda) {
		first, second, event := c.stream(), c.stream(), c.get("cuEventCreate", out, 2)
		p, src, dst := c.alloc(4), c.host(4), c.host(4)
		for i := range uint32(30) {
			c.d.Hold()
			c.ok(upload, p, src, 4, first)
			c.ok("cuEventRecord", event, first)
			c.ok("cuStreamWaitEvent", second, event, 0)
			c.ok(download, dst, p, 4, second)
			c.gives(notReady, "cuEventQuery", event)
			c.gives(notReady, "cuStreamQuery", second)
			*at(src) = i
			c.d.Release()
			c.ok("cuStreamSynchronize", second)
			equal(c, "the value that was read late", *at(dst), i)
		}
	})
	onCUDA(t, "blocking", standin.CUDA{Pageable: standin.PageableBlocking}, func(c *cuda) {
		s, p, dst := c.stream(), c.alloc(4), c.host(4)
		c.ok("cuMemsetD8Async", p, 1, 4, s)
		c.ok(download, dst, p, 4, s)
		equal(c, "the value at once", *at(dst), 0x01010101)
		c.d.Hold()
		c.ok(download, c.get("cuMemHostAlloc", out, 4, 0), p, 4, s) // Pinned memory does not block.
	})
	onCUDA(t, "a plain upload", standin.CUDA{}, func(c *cuda) {
		p, src := c.alloc(4), c.words(3)
		c.d.Hold()
		c.ok("cuMemcpyHtoD_v2", p, src, 4)
		*at(src) = 4
		equal(c, "the device has it", c.load(p) == 3, false)
		c.d.Release()
		c.ok("cuMemcpyDtoH_v2", src, p, 4)
		equal(c, "the staged value", *at(src), 3)
	})
	onCUDA(t, "rectangles", standin.CUDA{}, func(c *cuda) {
		p := c.alloc(8)
		rectangle := func(pitch uintptr) uintptr {
			return c.words(0, 0, 1, c.words(1, 2), 0, 0, 8, 0, 0, 2, 0, p, 0, pitch, 4, 2)
		}
		c.gives(invalidValue, "cuMemcpy2DAsync_v2", rectangle(3), 0)
		c.gives(invalidValue, "cuMemcpy2DAsync_v2", rectangle(5), 0)
		c.ok("cuMemcpy2DAsync_v2", rectangle(4), 0)
		c.settle()
		equal(c, "the rows", []uint32{c.load(p), c.load(p + 4)}, []uint32{1, 2})
	})
}
