package runner

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/rtl"
)

func decodeFile[V any](t *testing.T, name string, unmarshal func([]byte, any) error) (v V) {
	t.Helper()
	text, err := os.ReadFile(name)
	if err == nil {
		err = unmarshal(text, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestBadCasesFailAlone(t *testing.T) {
	file, logs := filepath.Join(t.TempDir(), "r.json"), t.TempDir()
	ompconform(t, []string{"TMPDIR=" + logs}, "-run", "^bad/", "-json", file).want(1, "").
		prints("FAIL bad/allocation\n", "FAIL bad/unequal\n", "\n1 passed, 11 failed, 0 skipped\n")
	want := map[string][]string{
		"bad/allocation": {"what the runtime holds", "+ ", "of device memory"},
		"bad/crash":      {"the process ended without an answer", "bytes are left out", "panic: on another goroutine"},
		"bad/default":    {"what the runtime holds", "Default: 2"},
		"bad/entry":      {"what the runtime holds", "lost from", "12 bytes, counts 1 and 0"},
		"bad/exit":       {"the process ended without an answer"},
		"bad/goexit":     {"ended its goroutine early"},
		"bad/lock":       {"what the runtime holds", "100 bytes at", "0 mappings and 1 locks"},
		"bad/must":       {"a step has failed"},
		"bad/nothing":    {"the case has checked nothing"},
		"bad/panic":      {"panic: in the case", "main_test.go"},
		"bad/unequal":    {"the list (-want +got):", "- 3,", "+ 2,"},
	}
	for _, res := range decodeFile[report](t, file, json.Unmarshal).Cases {
		if (res.Status == passed) != (want[res.Name] == nil) {
			t.Errorf("%s has %s: %s", res.Name, res.Status, res.Message)
		}
		message := strings.Join(strings.Fields(res.Message), " ") // go-cmp varies its blanks on purpose.
		for _, text := range want[res.Name] {
			if !strings.Contains(message, text) {
				t.Errorf("%s: the message lacks %q:\n%s", res.Name, text, res.Message)
			}
		}
	}
	if left, _ := os.ReadDir(logs); len(left) != 0 {
		t.Errorf("the workers have left %v", left)
	}
}

func TestHangFailsAlone(t *testing.T) {
	w := newWorkers([]string{asCommand + "=1", "GOTRACEBACK=all"}, "", patience, io.Discard)
	passes := func() {
		t.Helper()
		if res := w.run(&suite.Case{Variant: "sample/passes"}); res.Status != passed {
			t.Fatal(res.Message)
		}
	}
	passes()
	w.shared[0].timeout = 100 * time.Millisecond // Only now, as a worker may be slow to start.
	if res := w.run(&suite.Case{Variant: "hang"}); res.Status != failed || !strings.Contains(res.Message, "it had not ended after 100ms") {
		t.Errorf("the hang has %s: %s", res.Status, res.Message)
	}
	passes()
	if res, failed := w.close(); failed {
		t.Error(res.Message)
	}
}

func TestDeviceThatDoesNotCloseFails(t *testing.T) {
	ompconform(t, []string{"OMPCONFORM_TEST_BAD_CLOSE=1"}, "-plugin", "bare", "-run", "sample/passes").want(1, "").
		prints("FAIL closing the devices\n", "the driver is busy", "\n1 passed, 1 failed, 0 skipped\n")
}

func TestSkipsHaveReasons(t *testing.T) {
	args := []string{"-v", "-run", "^needs/|^sample/(two|passes)"}
	noKernels := "the device cannot run Go kernels, and they were not compiled for " + rtl.HostInfo().Arch + "\n"
	ompconform(t, nil, args...).want(0, "").prints("ok   needs/kernels (", "ok   sample/two (", "\n5 passed, 0 failed, 0 skipped\n")
	ompconform(t, []string{"OMPGO_GENERIC_DEVICES=1"}, append(args, "-plugin", "bare")...).want(0, "").prints(
		"device 0: Bare (", "plugin bare)\n",
		"skip needs/kernels: "+noKernels,
		"skip needs/locks: the plugin cannot lock host memory\n",
		"skip needs/unified: the device has no unified memory\n",
		"skip sample/two: the plugin has only one device\n",
		"skipped 1 because "+noKernels,
		"\n1 passed, 0 failed, 4 skipped\n")
}

func TestFlagsReachTheCases(t *testing.T) {
	ompconform(t, nil, "-run", "^where/", "-device", "2", "-lock", "all").want(1, "").prints("device 2: CPU (",
		"FAIL where/any (lock off)\n", `device 2, CPU, lock "off"`, "FAIL where/own (lock off)\n", `lock "mandatory"`,
		"FAIL where/any (lock on)\n", `lock "on"`, "FAIL where/any (lock mandatory)\n", `lock "mandatory"`,
		"\n0 passed, 6 failed, 0 skipped\n")
	env := []string{"OMPGO_LOCAL_RANK=3", lockVariable + "=on"}
	ompconform(t, env, "-run", "where/any").want(1, "").prints("device 3: ", `device 3, CPU, lock "on"`, "0 skipped\n")
	ompconform(t, env, "-run", "where/any", "-device", "0", "-lock", "off", "-plugin", "bare").want(1, "").
		prints("device 0: ", `device 0, Bare, lock "off"`, "0 skipped\n")
}

func TestRefusals(t *testing.T) {
	for _, tc := range []struct {
		args   []string
		status int
		stderr string
	}{
		{[]string{"-h"}, 0, "usage: ompconform"},
		{[]string{"-fast"}, 2, "not defined: -fast"},
		{[]string{"mapping"}, 2, `unexpected argument "mapping"`},
		{[]string{"-run", "("}, 2, "missing closing )"},
		{[]string{"-lock", "yes"}, 2, "want off, on, mandatory or all"},
		{[]string{"-timeout", "0"}, 2, "must be positive"},
		{[]string{"-device", "-1"}, 2, "want a number from 0"},
		{[]string{"-device", "99999999999"}, 2, "no value of OMP_DEFAULT_DEVICE"},
		{[]string{"-plugin", ""}, 2, "it is empty"},
		{[]string{"-plugin", "cuda!"}, 2, "no value of OMPGO_PLUGINS"},
		{[]string{"-plugin", "vulkan"}, 1, "vulkan"},
		{[]string{"-device", "4"}, 1, "there is no device 4 among the 4"}, // That is the host's number.
		{[]string{"-device", "9"}, 1, "there is no device 9 among the 4"},
		{[]string{"-list", "-run", "no such case"}, 1, "no case matches"},
		{[]string{"-json", filepath.Join(t.TempDir(), "missing", "r.json")}, 1, "r.json"},
	} {
		t.Run(strings.Join(tc.args, " "), func(t *testing.T) { ompconform(t, nil, tc.args...).want(tc.status, tc.stderr).prints() })
	}
	ompconform(t, []string{"OMP_TARGET_OFFLOAD=disabled"}).want(1, "generic has none: OMP_TARGET_OFFLOAD is disabled").prints()
}

func TestNothingRunIsAFailure(t *testing.T) {
	ompconform(t, nil, "-run", "no such case").want(1, "no case has run").prints("\n0 passed, 0 failed, 0 skipped\n")
	ompconform(t, nil, "-plugin", "bare", "-run", "needs/kernels").want(1, "no case has run").prints("\n0 passed, 0 failed, 1 skipped\n")
}

func TestList(t *testing.T) {
	ompconform(t, nil, "-list", "-run", "^sample/").want(0, "").
		prints("sample/fails   A sample.\nsample/passes  A sample.\nsample/two     A sample.\n")
}

func TestReports(t *testing.T) {
	jsonFile, junitFile := filepath.Join(t.TempDir(), "r.json"), filepath.Join(t.TempDir(), "r.xml")
	const upstream = "mapping/alloc_fail.c"
	r := ompconform(t, []string{"OMPGO_GENERIC_DEVICES=1"}, "-run", "^sample/(fails|two)|^"+upstream, "-lock", "on", "-json", jsonFile, "-junit", junitFile)
	r.want(1, "").prints("plugin generic)\nFAIL sample/fails (lock on)\n    not so: 1 < 0 & \x01\n" +
		"skipped 1 because the plugin has only one device\n1 passed, 1 failed, 1 skipped\n")

	// Other programs read these files, so the names are spelled out here.
	type object = map[string]any
	got := decodeFile[object](t, jsonFile, json.Unmarshal)
	if d, _ := got["device"].(object); d["number"] != 0.0 || d["plugin"] != "generic" || d["name"] != "CPU" {
		t.Errorf("the device is %v", got["device"])
	}
	want := object{"passed": 1.0, "failed": 1.0, "skipped": 1.0, "cases": []any{
		object{"name": upstream, "upstream": "offload/test/" + upstream, "commit": suite.Find(upstream).Commit, "lock": "on", "status": "passed"},
		object{"name": "sample/fails", "lock": "on", "status": "failed", "message": "not so: 1 < 0 & \x01"},
		object{"name": "sample/two", "lock": "on", "status": "skipped", "message": "the plugin has only one device"},
	}}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreMapEntries(func(k string, _ any) bool { return k == "seconds" || k == "device" })); diff != "" {
		t.Errorf("JSON (-want +got):\n%s", diff)
	}

	type element struct {
		XMLName  xml.Name
		Attrs    []xml.Attr `xml:",any,attr"`
		Children []element  `xml:",any"`
	}
	var lines []string
	var walk func(element)
	walk = func(e element) {
		line := e.XMLName.Local
		for _, a := range e.Attrs {
			if a.Name.Local != "time" {
				line += " " + a.Name.Local + "=" + a.Value
			}
		}
		lines = append(lines, line)
		for _, child := range e.Children {
			walk(child)
		}
	}
	walk(decodeFile[element](t, junitFile, xml.Unmarshal))
	if diff := cmp.Diff([]string{
		"testsuite name=ompconform on CPU tests=3 failures=1 skipped=1",
		"testcase classname=mapping name=" + upstream + " (lock on)",
		"testcase classname=sample name=sample/fails (lock on)", "failure message=not so: 1 < 0 & \uFFFD",
		"testcase classname=sample name=sample/two (lock on)", "skipped message=the plugin has only one device",
	}, lines); diff != "" {
		t.Errorf("JUnit (-want +got):\n%s", diff)
	}
}
