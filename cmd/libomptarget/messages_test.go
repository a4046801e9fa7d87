//go:build linux && !race

package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// says checks that standard error matches the patterns in order, and has no dump of goroutines.
func (o outcome) says(t *testing.T, patterns ...string) {
	t.Helper()
	inOrder(t, o.stderr, patterns)
	if strings.Contains(o.stderr, "goroutine") || strings.Contains(o.stderr, ".go:") || len(patterns) == 0 && o.stderr != "" {
		t.Errorf("standard error has too much:\n%s", o.stderr)
	}
}

func inOrder(t *testing.T, text string, patterns []string) {
	t.Helper()
	if all := "(?m)" + strings.Join(patterns, "(?s:.*)"); !regexp.MustCompile(all).MatchString(text) {
		t.Errorf("this does not match %q:\n%s", patterns, text)
	}
}

const (
	address = `0x[0-9a-f]{16}`
	fatal   = `omptarget fatal error 1: failure of target construct while offloading is mandatory$`
)

func TestMessages(t *testing.T) {
	program := newCompiler(t).build("messages", "messages.c", "-g")
	for _, c := range []struct {
		name, env, end, stdout string
		stderr                 []string
	}{
		{name: "extension", end: aborted, stderr: []string{
			`^omptarget message: explicit extension not allowed: host address specified is ` + address + ` \(16 bytes\), but device allocation maps to host at ` + address + ` \(16 bytes\)$`,
			`^omptarget error: .*messages.c:18:1: device 0: samples\[2:4\] .*; samples\[0:4\] .* was mapped at .*messages.c:17:1`,
			`^messages.c:18:1: ` + fatal}},
		{name: "absent", end: aborted, stderr: []string{
			`^omptarget message: device mapping required by 'present' map type modifier does not exist for host address ` + address + ` \(32 bytes\)$`, `samples`, fatal}},
		{name: "absent_in_update", end: aborted, stderr: []string{`'present' motion modifier does not exist`, fatal}},
		{name: "no_such_device", end: aborted, stderr: []string{`^omptarget fatal error 7: "invalid value" device number '7' out of range, only 4 devices available$`}},
		{name: "no_such_device_in_routine", end: aborted, stderr: []string{`device number '-3' out of range`}},
		{name: "no_room", env: "OMPGO_GENERIC_MEMORY=1M", end: aborted, stderr: []string{`large\[0:2 << 20\] .*out of memory`, fatal}},
		{name: "bad_address", end: aborted, stderr: []string{`messages.c:44:1: the memory at 0x700. cannot be read or written`, fatal}},
		{name: "bad_address_in_large_copy", env: "GOMAXPROCS=2", end: aborted, stderr: []string{`messages.c:\d+:1: the memory at 0x\w+ cannot be read or written`, fatal}},
		{name: "kernel_crashes", end: "signal: segmentation fault"},
		{name: "kernel_writes_to_closed_pipe", end: "signal: broken pipe"},
		{name: "strides_of_two_members", end: aborted, stderr: []string{`a 'target update' of its own`, fatal}},
		{name: "double_free", end: aborted, stderr: []string{`omp_target_free: .*freed`, `Failed to deallocate device ptr`}},
		{name: "copy_to_freed", end: exited, stdout: "ok\n", stderr: []string{`^omptarget error: omp_target_memcpy: device 0: .*freed`}},
		{name: "free_of_another_kind", end: exited, stdout: "ok\n"},
		{name: "free_of_another_kind", env: "OFFLOAD_TRACK_ALLOCATION_TRACES=1", end: aborted, stderr: []string{
			`^OFFLOAD ERROR: deallocation requires pinned host memory but allocation was managed memory: 0x`}},
		{name: "unsupported", end: aborted, stderr: []string{`__tgt_activate_record_replay is not supported`}},
		{name: "requirements_differ", end: aborted, stderr: []string{`^omptarget fatal error 2: '#pragma omp requires unified_shared_memory' not used consistently!$`}},

		{name: "where", env: "OMP_TARGET_OFFLOAD=mandatory", end: exited, stdout: "4 devices, default 0, on the device\nok\n"},
		{name: "where", env: "OMP_TARGET_OFFLOAD=disabled", end: exited, stdout: "0 devices, default 0, on the host\nok\n"},
		{name: "no_such_device", env: "OMP_TARGET_OFFLOAD=disabled", end: exited, stdout: "ok\n"},
		{name: "where", env: "OMPGO_GENERIC_DEVICES=0", end: exited, stdout: "0 devices, default 0, on the host\nok\n"},
		{name: "where", env: "OMPGO_GENERIC_DEVICES=0 OMP_TARGET_OFFLOAD=mandatory", end: aborted, stderr: []string{`no device`, fatal}},
		{name: "where", env: "OMP_DEFAULT_DEVICE=4", end: exited, stdout: "4 devices, default 4, on the host\nok\n"},
		{name: "where", env: "SLURM_LOCALID=6", end: exited, stdout: "4 devices, default 2, on the device\nok\n"},
		{name: "where", env: "MPI_LOCALRANKID=1 OMP_DEFAULT_DEVICE=0", end: exited, stdout: "4 devices, default 0, on the device\nok\n"},
		{name: "where", env: "LIBOMPTARGET_INFO=x", end: exited, stdout: "4 devices, default 0, on the device\nok\n", stderr: []string{`^omptarget warning: ignoring LIBOMPTARGET_INFO`}},
	} {
		t.Run(strings.TrimSpace(c.name+" "+c.env), func(t *testing.T) {
			o := run(t, strings.Fields(c.env), program, c.name)
			o.expect(t, c.end, c.stdout)
			o.says(t, c.stderr...)
		})
	}

	o := run(t, nil, program, "tables")
	o.says(t, `^omptarget device 0 info: Entering OpenMP data region with being_mapper at messages.c:\d+:1 with 1 arguments:$`, `to\(samples\[1:2\]\)\[8\]`)
	inOrder(t, o.stdout, []string{`^first$`, `^omptarget device 0 info: ` + address + ` ` + address + ` 8 +1 +0 +samples\[1:2\] at messages.c`, `device 3 info: .*table empty$`, `^ok$`})
}

func TestGPUImageIsDeclined(t *testing.T) {
	c := newCompiler(t)
	c.flags = slices.DeleteFunc(c.flags, func(flag string) bool { return strings.HasPrefix(flag, "-fopenmp-targets") })
	program := c.build("declined", "declined.c", filepath.Join(built, "libomptarget.so.22.1"))
	const warning = `^omptarget warning: the program: .*an image for an AMD GPU is declined`
	o := run(t, nil, program)
	o.expect(t, exited, "0 devices, on the host\n")
	o.says(t, warning)
	o = run(t, []string{"OMP_TARGET_OFFLOAD=mandatory"}, program)
	o.expect(t, aborted, "")
	o.says(t, warning, `Compile with -g`, fatal)
}
