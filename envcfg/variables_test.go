package envcfg_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/omptarget-go/omptarget/envcfg"
)

// variableCases lists inputs for one variable.
type variableCases struct {
	field string         // in Config
	good  map[string]any // input to the field's value, as reflect takes it
	bad   []string
}

func cases[T any](field string, good map[string]T, bad ...string) variableCases {
	c := variableCases{field: field, good: make(map[string]any), bad: bad}
	for raw, value := range good {
		c.good[raw] = value
	}
	return c
}

func countCases(field string) variableCases {
	return cases(field,
		map[string]int{"1": 1, "+8": 8, "010": 10, "09": 9, "0x10": 16, "0XfF": 255, "2147483647": 1<<31 - 1, "auto": 0},
		"0", "-1", "2147483648", "18446744073709551617", "1k", "1.0", "1e3", "1_000", "0b1", "0o7", "0x", "0x+1", "++1", "4,4", "4 4")
}

// sizeCases adds the syntax that all sizes share to a variable's own cases.
func sizeCases(field string, special map[string]envcfg.Bytes, bad ...string) variableCases {
	good := map[string]envcfg.Bytes{
		"0": 0, "0k": 0, "0.0": 0, "8192": 8192, "0100": 100, "64b": 64, "64 B": 64, "+1k": 1024,
		"100k": 102400, "1K": 1024, "1kB": 1024, "1KiB": 1024, "1\tKIB": 1024,
		"3M": 3 << 20, "3 MB": 3 << 20, "3mib": 3 << 20,
		"5g": 5 << 30, "5GB": 5 << 30, "5 GiB": 5 << 30,
		"7T": 7 << 40, "7tb": 7 << 40, "7TiB": 7 << 40, "2048T": 2 << 50,
		"0x100": 256, "0x1B": 27, "0x1 B": 1, "0x10k": 16 << 10, "0xAkb": 10 << 10,
		"1.5G": 3 << 29, ".5k": 512, "0.25 MiB": 256 << 10, "1.1k": 1126, "2.000": 2,
		"0.99999999999999999999999999k":   1023,
		"16777215T":                       1<<64 - 1<<40,
		"16777215.99999999999999999999 T": 1<<64 - 1,
		"18446744073709551614":            1<<64 - 2,
		"0xffffffffffffffff":              1<<64 - 1,
	}
	maps.Copy(good, special)
	return cases(field, good, append(bad,
		"-2", "-1k", "k", "MiB", "1x", "1kk", "1ki", "1 k b", "1P", "1 2", "1,5G", "1e3", "lots",
		".", ".k", "1.k", "1.5", "1.5B", "1.2.3k", "0.0001k", "0x", "0xk", "0x1.8k",
		"16777216T", "18446744073709551616", "0x10000000000000000")...)
}

func limitCases(field string) variableCases {
	return sizeCases(field, map[string]envcfg.Bytes{"-1": envcfg.Unlimited, "unlimited": envcfg.Unlimited}, "auto")
}

func boolCases(field string) variableCases {
	return cases(field,
		map[string]bool{"0": false, "off": false, "no": false, "false": false, "1": true, "on": true, "yes": true, "true": true},
		"2", "t", "mandatory")
}

func rangeCases(field string, lo, hi int64) variableCases {
	return cases(field, map[string]int{fmt.Sprint(lo): int(lo), "0x10": 16, fmt.Sprint(hi): int(hi)},
		fmt.Sprint(lo-1), fmt.Sprint(hi+1), "auto", "1k")
}

var allCases = map[string]variableCases{
	"LIBOMPTARGET_AMDGPU_HSA_QUEUE_BUSY_TRACKING": boolCases("AMDGPUBusyTracking"),
	"LIBOMPTARGET_AMDGPU_HSA_QUEUE_SIZE":          rangeCases("AMDGPUQueueSize", 1, 1<<20),
	"LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES":    limitCases("AMDGPULockFrom"),
	"LIBOMPTARGET_AMDGPU_NUM_HSA_QUEUES":          rangeCases("AMDGPUQueues", 1, 128),
	"LIBOMPTARGET_AMDGPU_NUM_INITIAL_HSA_SIGNALS": rangeCases("AMDGPUSignals", 0, 4096),
	"LIBOMPTARGET_AMDGPU_TEAMS_PER_CU":            rangeCases("AMDGPUTeamsPerCU", 1, 1024),
	"LIBOMPTARGET_AMDGPU_USE_SVM":                 boolCases("AMDGPUUseSVM"),

	"LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT": cases("AMDGPUBusyWait",
		map[string]time.Duration{"0": 0, "0x10": 16 * time.Microsecond, "2147483647": (1<<31 - 1) * time.Microsecond},
		"-1", "2147483648", "auto", "1k"),

	"OMPGO_CUDA_STAGING_THRESHOLD": limitCases("CUDAStageFrom"),

	"LIBOMPTARGET_INFO": cases("Info",
		map[string]envcfg.InfoFlags{
			"0": 0, "1": envcfg.InfoArguments, "2": envcfg.InfoMappingExists, "4": envcfg.InfoDumpTable,
			"8": envcfg.InfoMappingChanged, "16": envcfg.InfoKernel, "0x10": envcfg.InfoKernel,
			"32": envcfg.InfoTransfers, "64": envcfg.InfoEmptyMapping, "010": 10, "0x180": 0x180,
			"-1": envcfg.InfoAll, "all": envcfg.InfoAll, "4294967295": envcfg.InfoAll,
		},
		"-2", "4294967296", "yes", "16x", "1|2"),
	"LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS": cases("LockMapped",
		map[string]envcfg.LockMode{
			"0": envcfg.LockOff, "off": envcfg.LockOff, "no": envcfg.LockOff, "false": envcfg.LockOff,
			"1": envcfg.LockOn, "on": envcfg.LockOn, "yes": envcfg.LockOn, "true": envcfg.LockOn,
			"mandatory": envcfg.LockMandatory,
		},
		"2", "y", "on x", "mandatory x", `"on`, `"on'`, `""on""`, `"`),
	"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD":    limitCases("PoolThreshold"),
	"LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS": boolCases("AttachAlways"),
	"OFFLOAD_TRACK_ALLOCATION_TRACES":          boolCases("CheckFreeKind"),
	"OMPGO_GENERIC_IN_PLACE":                   boolCases("GenericInPlace"),
	"OMPGO_GENERIC_DEVICES": cases("GenericDevices",
		map[string]int{"0": 0, "1": 1, "64": 64, "0x40": 64},
		"-1", "65", "auto", "four"),
	"OMPGO_GENERIC_MEMORY":   sizeCases("GenericMemory", map[string]envcfg.Bytes{"auto": 0}, "-1", "unlimited"),
	"OMPGO_GPU_SCRATCH_SIZE": sizeCases("GPUScratchSize", nil, "-1", "unlimited", "auto"),
	"OMPGO_LOCAL_RANK":       rangeCases("LocalRank", 0, 1<<31-1),
	"OMPGO_PLUGINS": cases("Plugins",
		map[string][]string{
			"all":               nil,
			"generic":           {"generic"},
			"generic , CUDA":    {"generic", "cuda"},
			",cuda,,amdgpu,":    {"cuda", "amdgpu"},
			"cuda,generic,cuda": {"cuda", "generic"},
			"level_zero-1.2":    {"level_zero-1.2"},
		},
		",", ", ,", "cuda generic", "cuda;generic", "cuda:generic", "all,cuda", `"cuda","generic"`),
	"OMPGO_POOL_IDLE_LIMIT": limitCases("PoolIdleLimit"),
	"OMP_DEFAULT_DEVICE": cases("DefaultDevice",
		map[string]int{"0": 0, "3": 3, "0x10": 16, "-1": -1, "initial": -1},
		"-2", "2147483648", "gpu", "0,1"),
	"OMP_NUM_TEAMS": countCases("NumTeams"),
	"OMP_TARGET_OFFLOAD": cases("Offload",
		map[string]envcfg.OffloadPolicy{
			"default": envcfg.OffloadDefault, "mandatory": envcfg.OffloadMandatory, "disabled": envcfg.OffloadDisabled,
		},
		"0", "on", "disable", "mandatory x"),
	"OMP_TEAMS_THREAD_LIMIT": countCases("TeamsThreadLimit"),
	"LIBOMPTARGET_PROFILE":   cases("TraceFile", map[string]string{"../1 2.3": "../1 2.3", "none": ""}, "a\x00"),
	"OMPGO_REPORT_JSON":      cases("ReportFile", map[string]string{"../1 2.3": "../1 2.3", "none": ""}, "a\x00"),
}

// spellings returns the ways to write raw that must all mean the same.
func spellings(raw string) []string {
	return []string{raw, strings.ToUpper(raw), " \t" + raw + " \r\n", `"` + raw + "\"\r", " ' " + raw + " ' "}
}

func TestEachVariableHasCases(t *testing.T) {
	if diff := cmp.Diff(variableNames(), slices.Sorted(maps.Keys(allCases))); diff != "" {
		t.Errorf("(-table +cases):\n%s", diff)
	}
}

func TestGoodValues(t *testing.T) {
	for name, c := range allCases {
		t.Run(name, func(t *testing.T) {
			for input, value := range c.good {
				want := envcfg.Default()
				reflect.ValueOf(&want).Elem().FieldByName(c.field).Set(reflect.ValueOf(value))
				for _, raw := range spellings(input) {
					got, s := parseOne(t, name, raw)
					if diff := cmp.Diff(want, got); diff != "" {
						t.Errorf("%q (-want +got):\n%s", raw, diff)
					}
					if s.Source != envcfg.FromEnvironment || s.Raw != raw || s.Warning != "" {
						t.Errorf("%q gave %+v, want it accepted", raw, s)
					}
					checkParsesBack(t, got, s)
				}
			}
		})
	}
}

func TestFileNamesKeepTheirCase(t *testing.T) {
	if c, _ := parseOne(t, "LIBOMPTARGET_PROFILE", " Runs/Trace-%p.json\n"); c.TraceFile != "Runs/Trace-%p.json" {
		t.Errorf("got %q", c.TraceFile)
	}
}

func TestBadValues(t *testing.T) {
	for name, c := range allCases {
		t.Run(name, func(t *testing.T) {
			for _, raw := range c.bad {
				got, s := parseOne(t, name, raw)
				if diff := cmp.Diff(envcfg.Default(), got); diff != "" {
					t.Errorf("%q (-default +got):\n%s", raw, diff)
				}
				if s.Source != envcfg.FromDefault || s.Raw != raw || s.Value != s.Default {
					t.Errorf("%q gave %+v, want it rejected", raw, s)
				}
				for _, part := range []string{fmt.Sprintf("%s=%q", name, raw), s.Allowed} {
					if !strings.Contains(s.Warning, part) {
						t.Errorf("warning %q lacks %q", s.Warning, part)
					}
				}
			}
		})
	}
}

func TestBlankMeansUnset(t *testing.T) {
	for _, want := range unsetSettings() {
		for _, raw := range spellings("") {
			c, got := parseOne(t, want.Name, raw)
			if got != want || !cmp.Equal(c, envcfg.Default()) {
				t.Errorf("%s=%q gave %+v and %+v, want the default", want.Name, raw, c, got)
			}
		}
	}
}

func TestLongValues(t *testing.T) {
	if _, s := parseOne(t, "OMPGO_PLUGINS", strings.Repeat("x", 4096)); s.Source != envcfg.FromEnvironment {
		t.Errorf("4096 bytes are refused: %s", s.Warning)
	}
	for _, name := range variableNames() {
		_, s := parseOne(t, name, strings.Repeat("0", 4096)+"1")
		if s.Source != envcfg.FromDefault || !strings.Contains(s.Warning, "it has 4097 bytes, and the limit is 4096") {
			t.Errorf("%s comes from the %s, with the warning %q", name, s.Source, s.Warning)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, raw := range []string{"", "1", "-1", "0x1B", " 1.5 GiB\r", "'auto'", "MANDATORY", "cuda,,generic", "a\nb\xff"} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		for _, name := range variableNames() {
			c, s := parseOne(t, name, raw)
			if s.Source == envcfg.FromDefault && !reflect.DeepEqual(c, envcfg.Default()) {
				t.Errorf("%s: the source is the default, but the configuration is %+v", name, c)
			}
			if rejected := s.Source == envcfg.FromDefault && s.Raw != ""; rejected != (s.Warning != "") {
				t.Errorf("source, raw text and warning disagree: %+v", s)
			}
			if len(s.Warning) > 1000 || strings.ContainsAny(s.Warning, "\r\n") {
				t.Errorf("warning is not one short line: %q", s.Warning)
			}
			checkParsesBack(t, c, s)
		}
	})
}
