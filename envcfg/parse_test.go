package envcfg_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/omptarget-go/omptarget/envcfg"
)

func unsetSettings() []envcfg.Setting {
	_, settings := envcfg.Parse(func(string) (string, bool) { return "", false })
	return settings
}

func variableNames() []string {
	var names []string
	for _, s := range unsetSettings() {
		names = append(names, s.Name)
	}
	return names
}

// parseOne parses an environment that holds only name=raw.
func parseOne(t *testing.T, name, raw string) (envcfg.Config, envcfg.Setting) {
	t.Helper()
	c, settings := envcfg.Parse(func(n string) (string, bool) { return raw, n == name })
	i := slices.IndexFunc(settings, func(s envcfg.Setting) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("no setting for %s", name)
	}
	return c, settings[i]
}

// checkParsesBack checks that the value printed in s yields want again.
func checkParsesBack(t *testing.T, want envcfg.Config, s envcfg.Setting) {
	t.Helper()
	got, again := parseOne(t, s.Name, s.Value)
	if !reflect.DeepEqual(got, want) || again.Source != envcfg.FromEnvironment || again.Value != s.Value {
		t.Errorf("%s=%q prints as %q, which parses as %+v", s.Name, s.Raw, s.Value, again)
	}
}

func TestDefault(t *testing.T) {
	want := envcfg.Config{PoolThreshold: 1 << 30, PoolIdleLimit: 1 << 30, GenericDevices: 4, GenericInPlace: true, GPUScratchSize: 64 << 10,
		AMDGPUQueues: 4, AMDGPUQueueSize: 512, AMDGPUBusyTracking: true, AMDGPUTeamsPerCU: 4,
		AMDGPULockFrom: 1 << 20, AMDGPUSignals: 64, AMDGPUBusyWait: 2 * time.Millisecond, AMDGPUUseSVM: true, CUDAStageFrom: 1 << 20}
	if diff := cmp.Diff(want, envcfg.Default()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, s := range unsetSettings() {
		if s.Value != s.Default || s.Source != envcfg.FromDefault || s.Raw != "" || s.Warning != "" {
			t.Errorf("unset variable gave %+v", s)
		}
		checkParsesBack(t, want, s)
	}
}

func TestPrintedValues(t *testing.T) {
	for _, tt := range []struct{ name, raw, want string }{
		{"LIBOMPTARGET_INFO", "48", "0x30"},
		{"LIBOMPTARGET_INFO", "-1", "all"},
		{"LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS", "YES", "on"},
		{"OMPGO_GENERIC_MEMORY", "0", "auto"},
		{"OMPGO_PLUGINS", "CUDA, generic", "cuda,generic"},
		{"OMPGO_POOL_IDLE_LIMIT", "-1", "unlimited"},
		{"OMPGO_POOL_IDLE_LIMIT", "0", "0 B"},
		{"OMPGO_POOL_IDLE_LIMIT", "1536M", "1.5 GiB"},
		{"OMPGO_POOL_IDLE_LIMIT", "1025M", "1025 MiB"},
		{"OMPGO_POOL_IDLE_LIMIT", "1025", "1025 B"},
		{"OMPGO_POOL_IDLE_LIMIT", "2048T", "2048 TiB"},
		{"OMP_DEFAULT_DEVICE", "-1", "initial"},
	} {
		if _, s := parseOne(t, tt.name, tt.raw); s.Value != tt.want {
			t.Errorf("%s=%s prints as %q, want %q", tt.name, tt.raw, s.Value, tt.want)
		}
	}
}

func TestWarningText(t *testing.T) {
	long := strings.Repeat("é", 64)
	for raw, quoted := range map[string]string{
		"Many":     `"Many"`,
		"1\n2\xff": `"1\n2\xff"`,
		long:       `"` + long + `"`,
		long + "x": `"` + long + `"...`,
	} {
		want := "ignoring OMPGO_GENERIC_DEVICES=" + quoted + ": want a number from 0 to 64; using 4"
		if _, s := parseOne(t, "OMPGO_GENERIC_DEVICES", raw); s.Warning != want {
			t.Errorf("got  %s\nwant %s", s.Warning, want)
		}
	}
}

func TestSettingJSON(t *testing.T) {
	for want, s := range map[string]envcfg.Setting{
		`{"name":"n","value":"v","default":"d","source":"environment","raw":"r","warning":"w","summary":"s","allowed":"a"}`: {
			Name: "n", Value: "v", Default: "d", Source: envcfg.FromEnvironment, Raw: "r", Warning: "w", Summary: "s", Allowed: "a",
		},
		`{"name":"","value":"","default":"","source":"default","summary":"","allowed":""}`: {Source: envcfg.FromDefault},
	} {
		if got, err := json.Marshal(s); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestUnknownModesPrintTheirNumber(t *testing.T) {
	got := fmt.Sprint(envcfg.OffloadPolicy(3), envcfg.LockMode(7))
	if want := "OffloadPolicy(3) LockMode(7)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func ExampleParse() {
	env := map[string]string{
		"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": "1536m",
		"OMP_TARGET_OFFLOAD":                    "always",
	}
	config, settings := envcfg.Parse(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
	fmt.Println(config.PoolThreshold)
	for _, s := range settings {
		if s.Warning != "" {
			fmt.Println(s.Warning)
		}
	}
	// Output:
	// 1.5 GiB
	// ignoring OMP_TARGET_OFFLOAD="always": want default, mandatory or disabled; using default
}
