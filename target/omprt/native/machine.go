package native

import (
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/omptarget-go/omptarget/internal/abi"
	"github.com/omptarget-go/omptarget/internal/base/dynlib"
	"github.com/omptarget-go/omptarget/internal/runtime/compiled"
)

func init() { compiled.ThisMachine = machine{} }

// machine implements compiled.Machine with package dynlib.
type machine struct{}

func (machine) Archs() []string {
	switch runtime.GOOS + "/" + runtime.GOARCH {
	case "linux/amd64":
		return []string{"x86-64-v4", "x86-64-v3", "x86-64-v2", "x86-64"}[4-x86Level():]
	case "linux/arm64":
		return []string{"aarch64"}
	}
	return nil
}

// x86Level returns the CPU's level in the x86-64 psABI, from 1 to 4.
func x86Level() int {
	switch x := &cpu.X86; {
	case !(x.HasCX16 && x.HasLAHF && x.HasPOPCNT && x.HasSSE3 && x.HasSSSE3 && x.HasSSE41 && x.HasSSE42):
		return 1
	case !(x.HasAVX && x.HasAVX2 && x.HasBMI1 && x.HasBMI2 && x.HasF16C && x.HasFMA && x.HasLZCNT && x.HasMOVBE && x.HasOSXSAVE):
		return 2
	case !(x.HasAVX512F && x.HasAVX512BW && x.HasAVX512CD && x.HasAVX512DQ && x.HasAVX512VL):
		return 3
	}
	return 4
}

func (machine) Load(image []byte) (func(string) compiled.Func, error) {
	lib, err := open(image)
	if err != nil {
		return nil, err
	}
	return func(name string) compiled.Func { return compiled.Func(lib.Func(name)) }, nil
}

func (machine) Call(f compiled.Func, host *abi.Host) { dynlib.CallWith(dynlib.Func(f), host) }

func (machine) Callback(ask func(*abi.Host, abi.Request, uintptr, uintptr) uintptr) uintptr {
	return dynlib.Callback(ask)
}
