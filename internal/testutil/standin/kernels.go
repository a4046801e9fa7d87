package standin

import (
	"maps"
	"path"
	"path/filepath"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

// HostKernels compiles kernels written in C, which may include standin_kernel.h, for the host's
// CPU. It returns the path of the shared library, whose functions a stand-in driver runs in place
// of GPU code.
func HostKernels(t testing.TB, source []byte, flags ...string) string {
	t.Helper()
	header, err := sources.ReadFile("core/standin_kernel.h")
	must(t, err)
	return cached(t, "kernels.so", map[string][]byte{"kernels.c": source, "standin_kernel.h": header},
		append([]string{hostCompiler(t), "-O2", "-ffp-contract=off", "-fPIC", "-shared", "-I.", "kernels.c", "-lm", "-o", "kernels.so"}, flags...))
}

// KeptKernels is like [HostKernels], but compiles the C source of the GPU forms that "ompgo
// -offload-keep=dir" has written. The resulting kernels fault at any access that a GPU could not
// make, such as one to pageable host memory or to another thread's stack.
func KeptKernels(t testing.TB, dir string) string {
	t.Helper()
	hostCompiler(t) // Called only to skip the test where a stand-in cannot be built.
	clang := tools.Program(t, "clang-22")
	headers := map[string][]byte{}
	for _, name := range []string{"common.h", "team.h"} {
		headers[name] = read(t, filepath.Join(dir, name))
	}
	for _, name := range []string{"core/standin_kernel.h", "gpu/gpu.h"} {
		content, err := sources.ReadFile(name)
		must(t, err)
		headers[path.Base(name)] = content
	}
	compile := func(source []byte, flags ...string) string {
		files := maps.Clone(headers)
		files["kernels.c"] = source
		return cached(t, "kernels.o", files, append([]string{clang, "-fPIC", "-I.", "-c", "kernels.c"}, flags...))
	}
	link := []string{clang, "-shared", "-o", "kernels.so", "-Wl,-z,defs,-z,now", compile(embedded(t, "gpu")["gpu/gpu.c"], "-O2")}
	kept, err := filepath.Glob(filepath.Join(dir, "*.gpu.c"))
	must(t, err)
	for _, name := range kept {
		link = append(link, compile(read(t, name), "-O1", "-ffreestanding", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
			"-fsanitize-coverage=func,trace-loads,trace-stores", "-Werror"))
	}
	return cached(t, "kernels.so", nil, append(link, "-lm"))
}

// gpuCompiler returns the clang command that compiles kernels.c for the GPU that flags name.
func gpuCompiler(t testing.TB, flags ...string) []string {
	t.Helper()
	return append([]string{tools.Program(t, "clang-22"), "-nogpulib", "-ffreestanding", "-O2", "-ffp-contract=off", "kernels.c"}, flags...)
}

// AMDGCN builds C source into a code object for a target id such as "gfx90a:xnack+".
// The code object has format version 6, unless the flags say otherwise.
func AMDGCN(t testing.TB, source []byte, target string, flags ...string) []byte {
	t.Helper()
	return read(t, cached(t, "kernels.co", map[string][]byte{"kernels.c": source},
		append(gpuCompiler(t, "--target=amdgcn-amd-amdhsa", "-mcpu="+target, "-fPIC", "-c"), flags...),
		[]string{tools.Program(t, "ld.lld-22"), "-shared", "kernels.o", "-o", "kernels.co"}))
}

// PTX builds C source into PTX for an architecture such as "sm_70", with no NUL at
// its end. The PTX has ISA version 7.0, unless the flags ask for a later one.
func PTX(t testing.TB, source []byte, arch string, flags ...string) []byte {
	t.Helper()
	return read(t, cached(t, "kernels.s", map[string][]byte{"kernels.c": source},
		append(gpuCompiler(t, "--target=nvptx64-nvidia-cuda", "-march="+arch, "--cuda-feature=+ptx70", "-S"), flags...)))
}

// Cubin assembles PTX with NVIDIA's ptxas.
func Cubin(t testing.TB, ptx []byte, arch string) []byte {
	t.Helper()
	return read(t, cached(t, "kernels.cubin", map[string][]byte{"kernels.ptx": ptx},
		[]string{tools.File(t, "ptxas/bin/ptxas"), "-arch", arch, "kernels.ptx", "-o", "kernels.cubin"}))
}
