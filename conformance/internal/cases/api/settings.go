//go:build ompgo

package api

import (
	"fmt"
	"strings"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// The environment, and what a program requires.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/api/omp_env_vars.c",
		Commit:   "aa56ede8a492d6708a43e024f70ebfbc7bfa37a0",
		Variant:  "one", About: "OMP_NUM_TEAMS and OMP_TEAMS_THREAD_LIMIT hold a launch to one team of one thread.",
		Env:   []string{"OMP_NUM_TEAMS=1", "OMP_TEAMS_THREAD_LIMIT=1", "LIBOMPTARGET_INFO=16"},
		Needs: suite.Kernels, Run: func(t *suite.T) { launchSize(t, 1, 1) },
	}, suite.Case{
		Upstream: "offload/test/api/omp_env_vars.c",
		Commit:   "aa56ede8a492d6708a43e024f70ebfbc7bfa37a0",
		Variant:  "several", About: "The same variables give a launch a size that the device would not choose.",
		Env:   []string{"OMP_NUM_TEAMS=3", "OMP_TEAMS_THREAD_LIMIT=5", "LIBOMPTARGET_INFO=16"},
		Needs: suite.Kernels, Run: func(t *suite.T) { launchSize(t, 3, 5) },
	}, suite.Case{
		Upstream: "offload/test/offloading/disable_default_device.c",
		Commit:   "1905d34e68a93461f9e8bf6c5b131855f6829e9a",
		About:    "With offloading disabled there are no devices, and the host is number 0 and the default.",
		Env:      []string{"OMP_TARGET_OFFLOAD=disabled"}, Run: disabledNumbers,
	}, suite.Case{
		Upstream: "offload/test/offloading/offload_disabled.c",
		Commit:   "7c97d64ce5f6795ea62c45b044861324c1556938",
		About:    "With offloading disabled a kernel runs on the host, and nothing is printed.",
		Env:      []string{"OMP_TARGET_OFFLOAD=disabled", "LIBOMPTARGET_INFO=0"}, Run: disabledKernel,
	}, suite.Case{
		Upstream: "offload/test/offloading/mandatory_but_no_devices.c",
		Commit:   "771625631505f0ac3d6c256c3219a0ee3700d491",
		About:    "With offloading mandatory and no device, every construct fails even if it names the host.",
		Env:      []string{"OMP_TARGET_OFFLOAD=mandatory", "OMPGO_PLUGINS=generic", "OMPGO_GENERIC_DEVICES=0"},
		Run:      mandatoryWithoutDevices,
	}, suite.Case{
		Upstream: "offload/test/offloading/requires.c",
		Commit:   "4f359853ef66105d724c46fbd26668368e88be20",
		About:    "Requirements may be stated again, but only the same ones.",
		Differs:  "reverse_offload is refused as something that no device has, so other requirements show the inconsistency.",
		Env:      ownProcess, Needs: suite.Kernels, Run: consistentRequirements,
	})
}

func launchSize(t *suite.T, teams, limit int) {
	type size struct{ Teams, Limit, Threads int }
	var got size
	//omp:target teams map(tofrom: got)
	//omp:parallel num_threads(8)
	{
		//omp:atomic
		got.Threads++
		if target.TeamNum() == 0 && target.ThreadNum() == 0 {
			got.Teams, got.Limit = target.NumTeams(), target.TeamThreadLimit()
		}
	}
	suite.Equal(t, "the launch", got, size{teams, limit, teams * limit})
	threads := "[...,1,1]" // A device may start the threads of a parallel region only when it begins.
	if limit == 1 {
		threads = "[1,1,1]"
	}
	t.Stderr().Has(fmt.Sprintf("device %d info: Launching kernel ...launchSize... with [%d,1,1] blocks and %s threads", t.Dev.Num(), teams, threads))
}

func disabledNumbers(t *suite.T) {
	suite.Equal(t, "the number of devices", t.Runtime.NumDevices(), 0)
	suite.Equal(t, "the host's number", t.Runtime.Host().Num(), 0)
	d, err := t.Runtime.DefaultDevice()
	t.Must(err)
	t.True("the default device is the host", d == t.Runtime.Host())
}

func disabledKernel(t *suite.T) {
	onHost := false
	//omp:target map(from: onHost)
	onHost = target.IsInitialDevice()
	t.True("the kernel ran on the host", onHost)
	suite.Equal(t, "the number of devices", t.Runtime.NumDevices(), 0)
	t.Stderr().Lacks("...")
}

func mandatoryWithoutDevices(t *suite.T) {
	suite.Equal(t, "the number of devices", t.Runtime.NumDevices(), 0)
	x := 0
	fails := func(construct string, f func(host int)) {
		for _, host := range []int{t.Runtime.Host().Num(), target.InitialDevice} {
			err := suite.Catch(func() { f(host) })
			t.Is(construct, err, target.ErrNoDevice)
			t.True(construct+" blames the policy", strings.Contains(fmt.Sprint(err), "mandatory"))
			suite.Equal(t, "how often the body of "+construct+" has run", x, 0)
		}
	}
	fails("target", func(host int) {
		//omp:target device(host) map(x)
		x++
	})
	fails("target teams", func(host int) {
		//omp:target teams num_teams(1) device(host) map(x)
		x++
	})
	fails("target data", func(host int) {
		//omp:target data device(host) map(x)
		x++
	})
	fails("enter data", func(host int) {
		//omp:target enter data device(host) map(to: x)
	})
	fails("exit data", func(host int) {
		//omp:target exit data device(host) map(from: x)
	})
	fails("update to", func(host int) {
		//omp:target update device(host) to(x)
	})
	fails("update from", func(host int) {
		//omp:target update device(host) from(x)
	})
}

func consistentRequirements(t *suite.T) {
	const none, reverseOffload target.Requirements = 0, 0x2
	t.Must(t.Runtime.Require(none))
	t.Must(t.Runtime.Require(none))
	t.Is("reverse_offload", t.Runtime.Require(reverseOffload), target.ErrInvalid)
	for _, other := range []target.Requirements{target.UnifiedAddress, target.UnifiedSharedMemory, target.DynamicAllocators} {
		err := t.Runtime.Require(other)
		t.Is("other requirements", err, target.ErrInvalid)
		t.Text(fmt.Sprint(err)).Has("not used consistently")
	}
	x := []int32{1}
	//omp:target map(to: x)
	x[0] = 2
	suite.Equal(t, "x, which a refused unified_shared_memory has not shared", x, []int32{1})
}
