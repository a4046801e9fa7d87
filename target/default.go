package target

import (
	"fmt"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/envcfg"
)

// namesDefaultDevice reports whether OMP_DEFAULT_DEVICE is set. A Config cannot tell, because it
// holds 0 both for device 0 and for an unset variable.
func namesDefaultDevice() bool {
	_, settings := envcfg.Parse(os.LookupEnv)
	return slices.ContainsFunc(settings, func(s envcfg.Setting) bool {
		return s.Name == "OMP_DEFAULT_DEVICE" && s.Source == envcfg.FromEnvironment
	})
}

// chooseDefault picks the default device of a program that has named none. The candidates are the
// devices of the first plugin that has any which can run the program's kernels. The MPI ranks of a
// machine are assigned to the candidates round-robin, so surplus ranks share the GPUs and do not
// spill over to the CPU devices.
func (r *Runtime) chooseDefault() {
	r.discover()
	if r.settings.DefaultDevice != 0 {
		return
	}
	devices, passedOver := r.firstDevices(r.kernels != nil)
	if devices == nil { // No device can run the kernels. Each launch will report why.
		devices, passedOver = r.firstDevices(false)
	}
	if devices != nil {
		r.defaultNum.Store(int64(devices[max(r.settings.LocalRank, 0)%len(devices)].num))
	}
	for _, warning := range passedOver {
		r.warnOnce(warning)
	}
}

// firstDevices returns the devices of the first plugin that has any. If mustRunKernels is set, only
// devices that can run all of the program's kernels count, and passedOver has warnings about the
// devices that were skipped.
func (r *Runtime) firstDevices(mustRunKernels bool) (devices []*Device, passedOver []string) {
	for _, p := range r.plugins {
		for _, d := range p.Devices {
			var err error
			if mustRunKernels && !d.info.RunsGo {
				err = r.kernels.CheckGPU(d.info.Arch)
			}
			if err == nil {
				devices = append(devices, d)
			} else if devices == nil || r.settings.LocalRank > 0 {
				passedOver = append(passedOver, fmt.Sprintf("device %d (%s) is not the default device: %v", d.num, d.info.Name, err))
			}
		}
		if devices != nil {
			break
		}
	}
	return devices, passedOver
}
