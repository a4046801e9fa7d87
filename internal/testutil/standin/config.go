// Package standin has strict stand-ins for the GPU vendors' driver libraries,
// libhsa-runtime64.so.1 and libcuda.so.1, for tests on machines without a GPU.
//
// They are written in C against the vendors' headers, and built on first use. A
// stand-in returns what the real library returns. Where that is silent or undefined,
// it reports a violation, which ends the process. It does its work on threads of its
// own, as late as it may and in any order that is allowed. Device memory faults for
// the CPU, starts as garbage, and is reused as soon as it is freed.
//
// Images and launches are checked, but no GPU code runs. A kernel is a host function
// of the same name, as core/standin_kernel.h describes, or a callback of the test's.
//
// Read config.go for the settings, and run.go for how a test gets a stand-in. The C sources
// are in core, which both libraries share, and in rocr and cuda; start with core/core.h. The folder
// gpu has what is needed to build ompgo's C for GPUs as such host functions.
package standin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A Status is an hsa_status_t or a CUresult.
type Status uint32

// A Failure makes the Nth call of a function return Status and do nothing. An empty
// Function stands for all that return a status, and N starts at 1.
type Failure struct {
	Function string
	N        int
	Status   Status
}

// A LockMode is one of ROCr's implementations of hsa_amd_memory_lock.
type LockMode int

const (
	LockUserptr  LockMode = iota // counts locks, and gives the GPU another address
	LockSVM                      // gives it the same address, and hides locks from queries
	LockIdentity                 // is an APU's, whose GPU reaches all host memory
)

// LockModes lists every LockMode.
var LockModes = []LockMode{LockUserptr, LockSVM, LockIdentity}

func (m LockMode) String() string { return [...]string{"userptr", "svm", "identity"}[m] }

// ROCr configures the stand-in for AMD's runtime. The zero value is release 6.3
// with one gfx942:sramecc+:xnack- that supports SVM.
type ROCr struct {
	GPUs           int
	Arch           string // a processor, such as "gfx1100"
	XNACK          bool
	Lock           LockMode
	Old            bool // release 5.2.3
	NoSVM          bool
	NoPeers        bool
	NoSDMA         bool // as under HSA_ENABLE_SDMA=0, which refuses copies of rows
	NoDriver       bool
	TicksPerSecond uint64 // the unit of a wait's timeout; 1e9 by default

	Memory  uint64   // the bytes of each GPU; 4 GiB by default
	Seed    uint64   // decides the order of work that may run in any order
	Eager   bool     // Work starts at once.
	Kernels string   // a result of [HostKernels] or [KeptKernels]
	Omit    []string // symbols that the library lacks
	Fail    Failure  // counted from the start of the process

	// Collect finds Go memory that a device was given and that nobody keeps alive. Work starts only
	// when it is waited for, or much later, and a garbage collection that overwrites what it frees
	// comes first. A copy from or to such memory is a violation, and a kernel reads garbage from it.
	// The stand-in calls back into the test for this, so it works with Run and not with [Env].
	Collect bool
}

// A PageableMode says how an asynchronous copy treats memory that is not pinned.
type PageableMode int

const (
	PageableDeferred PageableMode = iota // touches it late, like pinned memory
	PageableBlocking                     // waits for the stream
)

func (m PageableMode) String() string { return [...]string{"deferred", "blocking"}[m] }

// CUDA configures the stand-in for NVIDIA's driver. The zero value is version 13.2
// with one sm_80 device. CUDA_VISIBLE_DEVICES may list indices.
type CUDA struct {
	GPUs              int
	Arch              int    // the compute capability, such as 90
	Version           int    // such as 12020
	InitError         Status // what cuInit returns
	Pageable          PageableMode
	RefuseSharedPages bool // Two registrations cannot share a page.
	AliasRegistered   bool // Registered memory has another address on the device.
	RoundRanges       bool // It is reported in whole pages.
	PageableAccess    bool // Kernels reach all host memory.
	NoManaged         bool
	NoPeers           bool

	Memory  uint64 // These are as in [ROCr].
	Seed    uint64
	Eager   bool
	Kernels string
	Omit    []string
	Fail    Failure
	Collect bool
}

// A Config is a [ROCr] or a [CUDA].
type Config interface {
	library() library
	settings() settings
	collects() bool
}

func (c ROCr) collects() bool { return c.Collect }
func (c CUDA) collects() bool { return c.Collect }

// settings become the environment variables STANDIN_<library>_<key>.
type settings map[string]string

func number[N ~int | ~uint32 | ~uint64](n N) string { return fmt.Sprintf("%d", n) }

func onOff(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

func (s settings) with(f Failure) settings {
	s["FAIL_FUNCTION"], s["FAIL_N"], s["FAIL_STATUS"] = f.Function, number(f.N), number(f.Status)
	return s
}

func (c ROCr) settings() settings {
	return settings{
		"GPUS": number(c.GPUs), "ARCH": c.Arch, "XNACK": onOff(c.XNACK), "LOCK": number(c.Lock), "OLD": onOff(c.Old),
		"NO_SVM": onOff(c.NoSVM), "NO_PEERS": onOff(c.NoPeers), "NO_DRIVER": onOff(c.NoDriver),
		"TICKS_PER_SECOND": number(c.TicksPerSecond), "NO_SDMA": onOff(c.NoSDMA),
		"MEMORY": number(c.Memory), "SEED": number(c.Seed), "EAGER": onOff(c.Eager), "KERNELS": c.Kernels,
	}.with(c.Fail)
}

func (c CUDA) settings() settings {
	return settings{
		"GPUS": number(c.GPUs), "ARCH": number(c.Arch), "VERSION": number(c.Version), "INIT_ERROR": number(c.InitError),
		"BLOCKING": number(c.Pageable), "REFUSE_SHARED_PAGES": onOff(c.RefuseSharedPages),
		"ALIAS_REGISTERED": onOff(c.AliasRegistered), "ROUND_RANGES": onOff(c.RoundRanges),
		"PAGEABLE_ACCESS": onOff(c.PageableAccess), "NO_MANAGED": onOff(c.NoManaged), "NO_PEERS": onOff(c.NoPeers),
		"MEMORY": number(c.Memory), "SEED": number(c.Seed), "EAGER": onOff(c.Eager), "KERNELS": c.Kernels,
	}.with(c.Fail)
}

func (c ROCr) library() library {
	l := library{name: "rocr", soname: "libhsa-runtime64.so.1", exports: "hsa_*", include: "rocr/include", header: "hsa/hsa_ext_amd.h"}
	l.omit = append(l.omit, c.Omit...)
	if c.Old {
		l.omit = append(l.omit, "hsa_amd_memory_async_copy_on_engine")
	}
	return l
}

func (c CUDA) library() library {
	l := library{name: "cuda", soname: "libcuda.so.1", exports: "cu[A-Z]*", include: "cuda/targets/x86_64-linux/include", header: "cuda.h"}
	l.omit = append(l.omit, c.Omit...)
	if c.Version != 0 && c.Version < 12040 {
		l.omit = append(l.omit, "cuFuncGetParamInfo")
	}
	if c.Version != 0 && c.Version < 11040 {
		l.omit = append(l.omit, "cuDeviceGetUuid_v2")
	}
	return l
}

// ForArch returns the stand-in with two GPUs of an architecture such as sm_90 or gfx942.
func ForArch(arch, kernels string, seed uint64) Config {
	if sm, err := strconv.Atoi(strings.TrimPrefix(arch, "sm_")); err == nil {
		return CUDA{GPUs: 2, Arch: sm, Kernels: kernels, Seed: seed}
	}
	return ROCr{GPUs: 2, Arch: arch, Kernels: kernels, Seed: seed}
}

// Env builds stand-ins, and returns the environment variables under which a process
// loads them in place of the vendors' libraries.
func Env(t testing.TB, configs ...Config) []string {
	t.Helper()
	if slices.ContainsFunc(configs, Config.collects) {
		t.Fatal("a stand-in with Collect must be started by Run")
	}
	return environment(t, configs...)
}

func environment(t testing.TB, configs ...Config) []string {
	t.Helper()
	var env, path []string
	for _, c := range configs {
		l := c.library()
		path = append(path, filepath.Dir(l.build(t)))
		for key, value := range c.settings() {
			env = append(env, fmt.Sprintf("STANDIN_%s_%s=%s", strings.ToUpper(l.name), key, value))
		}
	}
	path = append(path, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
	return append(env, "LD_LIBRARY_PATH="+strings.Join(path, string(filepath.ListSeparator)))
}
