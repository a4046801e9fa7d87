package cuda

import (
	"fmt"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/plugins/cuda/internal/cu"
	"github.com/omptarget-go/omptarget/rtl"
)

// A card holds the properties of a GPU, as the driver reports them.
type card struct {
	rtl.Info
	id            cu.Device
	capability    int // 80 for sm_80
	maxPitch      uintptr
	maxTeamMemory uintptr
	// managed is set if the host may use managed memory while a kernel runs. On other GPUs,
	// touching any managed memory at such a time would crash the process.
	managed bool
}

// defaultThreads is the default size of a team. Since sm_50, teams of this size can fill every
// multiprocessor, and are small enough for a kernel that uses the most registers.
const defaultThreads = 256

// describe queries the properties of a GPU. It needs no context, so listing the devices takes none of their memory.
func describe(api *cu.API, ordinal int) (c card, err error) {
	check := func(call string, r cu.Result) {
		if err == nil && r != cu.Success {
			err = fmt.Errorf("GPU %d: %w", ordinal, failure(api, call, r))
		}
	}
	id, r := api.Device(ordinal)
	check("cuDeviceGet", r)
	if err != nil {
		return card{}, err
	}
	attribute := func(a cu.DeviceAttribute) int {
		value, r := api.DeviceAttribute(id, a)
		check("cuDeviceGetAttribute", r)
		return int(value)
	}
	version, r := api.Version()
	check("cuDriverGetVersion", r)
	name, r := api.DeviceName(id)
	check("cuDeviceGetName", r)
	uuid, r := api.DeviceUUID(id)
	check("cuDeviceGetUuid", r)
	memory, r := api.DeviceMemory(id)
	check("cuDeviceTotalMem", r)

	c = card{
		id:            id,
		capability:    10*attribute(cu.ComputeCapabilityMajor) + attribute(cu.ComputeCapabilityMinor),
		maxPitch:      uintptr(attribute(cu.MaxPitch)),
		maxTeamMemory: uintptr(attribute(cu.MaxSharedMemoryOptIn)),
		managed:       attribute(cu.ManagedMemory) != 0 && attribute(cu.ConcurrentManagedAccess) != 0,
	}
	cores := attribute(cu.MultiprocessorCount)
	c.Info = rtl.Info{
		Name:          name,
		UID:           fmt.Sprintf("GPU-%x-%x-%x-%x-%x", uuid[:4], uuid[4:6], uuid[6:8], uuid[8:10], uuid[10:]),
		Arch:          fmt.Sprintf("sm_%d", c.capability),
		Driver:        fmt.Sprintf("CUDA driver %d.%d", version/1000, version%1000/10),
		Memory:        envcfg.Bytes(memory),
		Cores:         cores,
		Teams:         cores * max(1, attribute(cu.MaxThreadsPerMultiprocessor)/defaultThreads),
		Threads:       defaultThreads,
		MaxTeams:      attribute(cu.MaxGridDimX),
		MaxThreads:    attribute(cu.MaxThreadsPerBlock),
		UnifiedMemory: attribute(cu.PageableMemoryAccess) != 0,
	}
	return c, err
}
