//go:build linux && !race

package main

import (
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

func TestExportsAllOfLLVM(t *testing.T) {
	c := newCompiler(t)
	exports := func(directory string) (names []string) {
		f, err := elf.Open(filepath.Join(directory, "libomptarget.so.22.1"))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		symbols, _ := f.DynamicSymbols()
		for _, s := range symbols {
			if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC && !strings.HasPrefix(s.Name, "_Z") {
				names = append(names, s.Name+"@"+s.Version)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	want := append(exports(filepath.Join(filepath.Dir(c.path), "../lib")), "__tgt_get_num_devices@VERS1.0")
	slices.Sort(want)
	if diff := cmp.Diff(want, exports(built)); diff != "" {
		t.Errorf("(-LLVM +here):\n%s", diff)
	}
}

// Each of these programs reproduces a bug that users of offloading have met.
func TestPrograms(t *testing.T) {
	sources, _ := filepath.Glob("testdata/programs/*.c")
	if len(sources) == 0 {
		t.Fatal("there are no programs")
	}
	for _, source := range sources {
		name := strings.TrimSuffix(filepath.Base(source), ".c")
		t.Run(name, func(t *testing.T) {
			program := newCompiler(t).build(name, "programs/"+name+".c", "-O1")
			switch name {
			case "deep_copy_large":
				run(t, nil, program, "200000").expect(t, exited, "ok\n")
			case "fork_child":
				o := run(t, nil, program)
				o.expect(t, "exit status 1", "FAIL: child died of signal 6 (14 = hang)\n")
				o.says(t, `__tgt_target_kernel was called in a child of fork`)
			default:
				run(t, nil, program).expect(t, exited, "ok\n")
			}
		})
	}
}

func TestData(t *testing.T)    { runCases(t, newCompiler(t).build("data", "data.c")) }
func TestProcess(t *testing.T) { runCases(t, newCompiler(t).build("process", "process.c")) }
func TestUnified(t *testing.T) { runCases(t, newCompiler(t).build("unified", "unified.c")) }

func TestObjects(t *testing.T) {
	program := newCompiler(t).build("objects", "objects.cpp", "--driver-mode=g++", "-Wno-openmp-mapping", "-rdynamic")
	runCases(t, program)
	// Only the one device that is used runs the constructors, and not before it is needed.
	run(t, []string{"ANNOUNCE=1"}, program, "constructors_by_routine").expect(t, exited, "counted\nconstructed\nok\ndestroyed\n")
	run(t, []string{"ANNOUNCE=1"}, program, "constructors").expect(t, exited, "constructed\nok\ndestroyed\n")
	run(t, []string{"ANNOUNCE=1"}, program, "constructors_unused").expect(t, exited, "ok\n")

	// A constructor calls back into the library while its image is loading.
	run(t, []string{"LOOK_UP=1"}, program, "constructors").expect(t, exited, "ok\n")
	o := run(t, []string{"OFFLOAD=1"}, program, "constructors")
	o.expect(t, aborted, "")
	o.says(t, `a constructor of a device's variable cannot offload to that device`, fatal)
}

func TestAddresses(t *testing.T) {
	program := newCompiler(t).build("addresses", "addresses.cpp", "--driver-mode=g++")
	runCases(t, program)
	for _, name := range []string{"fallback_preserves", "fallback_nullifies"} {
		run(t, []string{"OMP_TARGET_OFFLOAD=disabled"}, program, name).expect(t, exited, "ok\n")
	}
}

func TestLinking(t *testing.T) {
	c := newCompiler(t)
	c.build("libshared.so", "linking/shared.c", "-fno-builtin", "-fPIC", "-shared")
	c.build("libplugin.so", "linking/plugin.c", "-fPIC", "-shared")
	c.tool(tools.Program(t, "ar"), "rcs", filepath.Join(built, "libarchived.a"), c.build("archived.o", "linking/archived.c", "-c"))
	program := c.build("linked", "linking/main.c", "-fno-builtin", "-lshared", "-larchived")
	runCases(t, program)
	// LLVM also logs its read of the function's address, which is not a copy for any mapping.
	run(t, []string{"LIBOMPTARGET_INFO=32"}, program, "shared_library").says(t, `Copying data from device to host, .*Size=4,`)

	c.flags = nil
	run(t, nil, c.build("plain", "linking/plain.c")).expect(t, exited, "ok\n")
}

// twoRanks runs a program under mpirun on this machine alone, and returns its lines in order.
func twoRanks(t *testing.T, program string, env ...string) string {
	o := run(t, env, tools.Program(t, "mpirun.openmpi"), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2",
		"--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1", "--mca", "btl", "self,vader",
		"--mca", "mpi_yield_when_idle", "1", program)
	if o.end != exited {
		t.Fatalf("mpirun: %s\n%s%s", o.end, o.stdout, o.stderr)
	}
	return strings.Join(slices.Sorted(strings.Lines(o.stdout)), "")
}

func TestRanksExchangeHalos(t *testing.T) {
	c := newCompiler(t)
	mpicc := tools.Program(t, "mpicc.openmpi")
	program := c.build("halo", "halo.c", strings.Fields(c.tool(mpicc, "--showme:compile")+" "+c.tool(mpicc, "--showme:link"))...)
	const want = "rank 0: right, device 0, in a new thread 0, images 1\nrank 1: right, device 1, in a new thread 1, images 1\n"
	if got := twoRanks(t, program); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestRanksInGo(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const want = "rank 0: device 0, <nil>\nrank 1: device 1, <nil>\n"
	if got := twoRanks(t, self, "PRINT_DEFAULT_DEVICE=1"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTrace(t *testing.T) {
	c := newCompiler(t)
	name := filepath.Join(t.TempDir(), "trace.json")
	run(t, []string{"LIBOMPTARGET_PROFILE=" + name}, c.build("traced", "traced.c", "-g")).expect(t, aborted, "")
	text, err := os.ReadFile(name)
	var events []struct {
		Name string
		Args struct{ Line, Variable string }
	}
	if err != nil || json.Unmarshal(text, &events) != nil {
		t.Fatalf("the trace is no JSON (%v):\n%s", err, text)
	}
	var got []string
	for _, e := range events {
		got = append(got, e.Name+" "+e.Args.Variable+" "+filepath.Base(e.Args.Line))
	}
	for _, want := range []string{"to device x traced.c:6", "target enter data  traced.c:6", "target  traced.c:7", "from device x traced.c:9"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q among %q", want, got)
		}
	}
}
