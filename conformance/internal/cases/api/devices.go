//go:build ompgo

package api

import (
	"fmt"
	"slices"

	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/target"
)

// Questions about devices, and the host as one of them.
func init() {
	suite.Add(suite.Case{
		Upstream: "offload/test/api/is_initial_device.c",
		Commit:   "99b4a5f1a44f1b5bbee2396c83d59d0912e49862",
		About:    "IsInitialDevice is true on the host and false in a kernel.",
		Needs:    suite.Kernels, Run: initialDevice,
	}, suite.Case{
		Upstream: "offload/test/api/omp_get_device_num.c",
		Commit:   "5ef1537dce6af4740e47af5ce0b29c37bd516631",
		About:    "The host's number is the number of devices, before and after a kernel.",
		Needs:    suite.Kernels, Run: hostNumber,
	}, suite.Case{
		Upstream: "offload/test/api/omp_get_num_devices.c",
		Commit:   "d2dcf8ae7174625317a711f8d7dfccf50f2ad11b",
		About:    "There are devices, and a launch does not change how many.",
		Needs:    suite.Kernels, Run: countAroundLaunch,
	}, suite.Case{
		Upstream: "offload/test/api/omp_get_num_devices_with_empty_target.c",
		Commit:   "c8eb3a9706c21e21b98a8e662619ea835813e61d",
		About:    "The devices are counted and numbered in a process that runs no construct.",
		Env:      ownProcess, Run: countWithoutConstruct,
	}, suite.Case{
		Upstream: "offload/test/offloading/get_num_devices_device.c",
		Commit:   "204e85857f45921cc66df3e18234b8884a50bfb5",
		About:    "A kernel on each device learns the number that the host has for that device.",
		Differs:  "Only the host counts the devices, as a kernel cannot use the runtime.",
		Needs:    suite.Kernels, Run: kernelNumbers,
	}, suite.Case{
		Upstream: "offload/test/api/omp_device_uid.c",
		Commit:   "65c4a534bd55ed56962fb99c36f464b3f1c9732f",
		About:    "The UID of each device, and of the host, leads back to it.",
		Differs:  "Only the host asks, as a kernel cannot use the runtime; upstream's get null there.",
		Run:      uids,
	}, suite.Case{
		Upstream: "offload/test/offloading/host_as_target.c",
		Commit:   "651eb607dbd2d96550eabf00571c95b3c3f06213",
		About:    "Constructs that name the host, or have it as their default, run there and move no data.",
		Run:      hostAsTarget,
	})
}

// ownProcess is an Env for a case that must be the first thing its process does.
var ownProcess = []string{"OMP_TARGET_OFFLOAD=default"}

// ranOnHost launches a kernel on the default device, and reports whether that is the host.
func ranOnHost() bool {
	answers := [1]bool{true}
	//omp:target map(tofrom: answers)
	answers[0] = target.IsInitialDevice()
	return answers[0]
}

func initialDevice(t *suite.T) {
	t.True("the host is the initial device", target.IsInitialDevice())
	t.True("a kernel's device is not", !ranOnHost())
	t.True("the host still is", target.IsInitialDevice())
}

func hostNumber(t *suite.T) {
	suite.Equal(t, "the host's number", target.DeviceNum(), t.Runtime.NumDevices())
	t.True("the kernel ran on the device", !ranOnHost())
	suite.Equal(t, "the host's number afterwards", target.DeviceNum(), t.Runtime.NumDevices())
	suite.Equal(t, "the number of the host as a Device", t.Runtime.Host().Num(), t.Runtime.NumDevices())
}

func countAroundLaunch(t *suite.T) {
	n := t.Runtime.NumDevices()
	t.True("the default device is among those counted", t.Dev.Num() < n)
	t.True("the kernel ran on the device", !ranOnHost())
	suite.Equal(t, "the number of devices afterwards", t.Runtime.NumDevices(), n)
}

func countWithoutConstruct(t *suite.T) {
	n := t.Runtime.NumDevices()
	t.True("there is a device", n > 0)
	var numbers []int
	for _, p := range t.Runtime.Plugins() {
		for _, d := range p.Devices {
			numbers = append(numbers, d.Num())
		}
	}
	suite.Equal(t, "the numbers of the plugins' devices", numbers, suite.Iota[int](n))
	_, err := t.Runtime.Device(n + 1)
	t.Is("the number after the host's", err, target.ErrNoDevice)
}

func kernelNumbers(t *suite.T) {
	for _, p := range t.Runtime.Plugins() {
		if !slices.Contains(p.Devices, t.Dev) {
			continue
		}
		for _, d := range p.Devices {
			seen := -1
			//omp:target device(d.Num()) map(from: seen)
			seen = target.DeviceNum()
			suite.Equal(t, "the number that the kernel has", seen, d.Num())
		}
	}
}

func uids(t *suite.T) {
	for num := range t.Runtime.NumDevices() + 1 {
		d, err := t.Runtime.Device(num)
		t.Must(err)
		uid := d.Info().UID
		found, ok := t.Runtime.DeviceByUID(uid)
		t.True(fmt.Sprintf("device %d has a UID, and %q leads back to it", num, uid), uid != "" && ok && found == d)
	}
	_, ok := t.Runtime.DeviceByUID("")
	t.True("the empty UID names no device", !ok)
}

func hostAsTarget(t *suite.T) {
	x := []byte{'d'}
	t.Must(t.Dev.Enter(target.Slice(target.To, x)))
	defer func() { t.Must(t.Dev.Exit(target.Slice(target.Release, x))) }()
	x[0] = 'h'
	apart := func(after string) {
		suite.Equal(t, "x on the host and the device after "+after, string(x)+string(suite.Peek(t, x)), "hd")
		suite.Counts(t, "x after "+after, &x[0], 1, 0)
	}
	namingHost(t, t.Runtime.Host().Num(), x, apart)
	namingHost(t, target.InitialDevice, x, apart)

	t.Must(t.Runtime.SetDefaultDevice(t.Runtime.Host().Num()))
	defer func() { t.Must(t.Runtime.SetDefaultDevice(t.Dev.Num())) }()
	defaultingToHost(t, x, apart)
}

// A witness is what kernels have seen. With a type of to, only those on the host can fill it in.
type witness struct {
	Single, Team bool // ran on the host
	Read         byte
	Iterations   [2]int
}

var hostWitness = witness{true, true, 'h', [2]int{1, 1}}

func namingHost(t *suite.T, host int, x []byte, apart func(after string)) {
	var w witness
	//omp:target device(host) map(always, tofrom: x) map(to: w)
	w.Single, w.Read = target.IsInitialDevice(), x[0]
	apart("target")
	//omp:target teams device(host) num_teams(1) map(always, tofrom: x) map(to: w)
	w.Team = target.IsInitialDevice()
	apart("target teams")
	//omp:target teams distribute device(host) num_teams(1) map(to: w)
	for i := range 2 {
		w.Iterations[i]++
	}
	suite.Equal(t, "what kernels that name the host saw", w, hostWitness)

	//omp:target data device(host) map(always, tofrom: x)
	apart("the start of target data")
	apart("target data")
	//omp:target enter data device(host) map(always, to: x)
	apart("enter data")
	//omp:target exit data device(host) map(always, from: x)
	apart("exit data")
	//omp:target update device(host) to(x)
	apart("update to")
	//omp:target update device(host) from(x)
	apart("update from")
}

func defaultingToHost(t *suite.T, x []byte, apart func(after string)) {
	var w witness
	//omp:target map(always, tofrom: x) map(to: w)
	w.Single, w.Read = target.IsInitialDevice(), x[0]
	apart("target")
	//omp:target teams num_teams(1) map(always, tofrom: x) map(to: w)
	w.Team = target.IsInitialDevice()
	apart("target teams")
	//omp:target teams distribute num_teams(1) map(to: w)
	for i := range 2 {
		w.Iterations[i]++
	}
	suite.Equal(t, "what kernels that default to the host saw", w, hostWitness)

	//omp:target data map(always, tofrom: x)
	apart("the start of target data")
	apart("target data")
	//omp:target enter data map(always, to: x)
	apart("enter data")
	//omp:target exit data map(always, from: x)
	apart("exit data")
	//omp:target update to(x)
	apart("update to")
	//omp:target update from(x)
	apart("update from")
}
