package target

import (
	"fmt"
	"os"
	"slices"

	"github.com/omptarget-go/omptarget/envcfg"
)

// namesDefaultDevice reports whether the environment does. Its Config says 0 either way.
func namesDefaultDevice() bool {
	_, settings := envcfg.Parse(os.LookupEnv)
	return slices.ContainsFunc(settings, func(s envcfg.Setting) bool {
		return s.Name == "OMP_DEFAULT_DEVICE" && s.Source == envcfg.FromEnvironment
	})
}

// chooseDefault finds the default device of a program that has named none. The MPI ranks
// of a machine are dealt out to the devices of the first plugin that has any for the
// program: more ranks than GPUs share those, rather than go on to the CPU's devices.
func (r *Runtime) chooseDefault() {
	r.discover()
	if r.settings.DefaultDevice != 0 {
		return
	}
	devices, passedOver := r.firstDevices(r.kernels != nil)
	if devices == nil { // Each launch will say what is wrong.
		devices, passedOver = r.firstDevices(false)
	}
	if devices != nil {
		r.defaultDevice.Store(int64(devices[max(r.settings.LocalRank, 0)%len(devices)].num))
	}
	for _, warning := range passedOver {
		r.warnOnce(warning)
	}
}

// firstDevices returns those of the first plugin that has any, and if they must be able to
// run the program's kernels, why others up to there are not.
func (r *Runtime) firstDevices(able bool) (devices []*Device, passedOver []string) {
	for _, p := range r.plugins {
		for _, d := range p.Devices {
			var err error
			if able && !d.info.RunsGo {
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
