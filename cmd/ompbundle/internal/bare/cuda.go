package bare

import (
	"slices"
	"unsafe"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/base/raw"
)

// cuda implements GPU with one stream in the primary context. The driver itself
// handles copies of pageable memory.
type cuda struct {
	driver
	upload, download, launch, synchronize function

	context, stream, kernel uintptr
	image                   []byte
	args                    Step
	parameters              [1]*Step
}

func openCUDA(image []byte) (GPU, error) {
	lib, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return nil, err
	}
	g := &cuda{driver: driver{lib: lib}, image: slices.Concat(image, []byte{0})}
	g.parameters[0] = &g.args
	g.upload, g.download = g.find("cuMemcpyHtoDAsync_v2"), g.find("cuMemcpyDtoHAsync_v2")
	g.launch, g.synchronize = g.find("cuLaunchKernel"), g.find("cuStreamSynchronize")

	const nonBlocking = 1
	var device int32
	var module uintptr
	g.setUp("cuInit", 0)
	g.setUp("cuDeviceGet", uintptr(unsafe.Pointer(&device)), 0)
	g.setUp("cuDevicePrimaryCtxRetain", uintptr(unsafe.Pointer(&g.context)), uintptr(device))
	g.onClose("cuDevicePrimaryCtxRelease_v2", uintptr(device))
	g.Enter()
	g.setUp("cuStreamCreate", uintptr(unsafe.Pointer(&g.stream)), nonBlocking)
	g.onClose("cuStreamDestroy_v2", g.stream)
	g.setUp("cuModuleLoadDataEx", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&g.image[0])), 0, 0, 0)
	g.onClose("cuModuleUnload", module)
	g.setUp("cuModuleGetFunction", uintptr(unsafe.Pointer(&g.kernel)), module, uintptr(unsafe.Pointer(cString(Kernel))))
	return g, g.err
}

func (g *cuda) Enter() { g.setUp("cuCtxSetCurrent", g.context) }

func (g *cuda) Alloc(size int) (p uintptr) {
	g.setUp("cuMemAlloc_v2", uintptr(unsafe.Pointer(&p)), uintptr(size))
	g.onClose("cuMemFree_v2", p)
	return p
}

func (g *cuda) AllocPinned(size int) []byte {
	var p uintptr
	g.setUp("cuMemHostAlloc", uintptr(unsafe.Pointer(&p)), uintptr(size), 0)
	if g.err != nil {
		return make([]byte, size)
	}
	g.onClose("cuMemFreeHost", p)
	return raw.Bytes(p, uintptr(size))
}

func (g *cuda) Upload(dst uintptr, src []byte, _ bool) {
	g.call(g.upload, dst, raw.Address(src), uintptr(len(src)), g.stream)
}

func (g *cuda) Download(dst []byte, src uintptr, _ bool) {
	g.call(g.download, raw.Address(dst), src, uintptr(len(dst)), g.stream)
}

func (g *cuda) Launch(teams, threads int, args Step) {
	g.args = args
	g.call(g.launch, g.kernel, uintptr(teams), 1, 1, uintptr(threads), 1, 1, 0, g.stream, raw.Address(g.parameters[:]), 0)
}

func (g *cuda) Wait() error {
	g.call(g.synchronize, g.stream)
	return g.err
}
