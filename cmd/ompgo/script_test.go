package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"ompgo": main,
		// The same program, on a machine with a card that is too old.
		"ompgo-sm35": func() {
			register("old", listing{devices: []rtl.Info{{Name: "Old GPU", UID: "GPU-c", Arch: "sm_35", Memory: 1 << 30, Cores: 8,
				Teams: 32, Threads: 64, MaxTeams: 1024, MaxThreads: 512}}})
			if os.Args[1] == "devices" { // The programs that it builds have no such plugin.
				os.Setenv("OMPGO_PLUGINS", "old")
			}
			main()
		},
		// The same program, as if it were linked with two more plugins.
		"ompgo-gpu": func() {
			register("absent", listing{reason: errors.New("its driver is not installed")})
			register("gpu", listing{devices: []rtl.Info{
				{Name: "Big GPU", UID: "GPU-a", Arch: "gfx1", Memory: 80 << 30, Cores: 132,
					Teams: 528, Threads: 256, MaxTeams: 65536, MaxThreads: 1024, UnifiedMemory: true},
				{Name: "Small GPU", UID: "GPU-b", Arch: "gfx2", Memory: 1536 << 20, Cores: 8,
					Teams: 32, Threads: 64, MaxTeams: 1024, MaxThreads: 512},
			}})
			main()
		},
	})
}

// A listing is a plugin whose devices must not be opened.
type listing struct {
	devices []rtl.Info
	reason  error
}

func (l listing) Devices() ([]rtl.Info, error) { return l.devices, l.reason }
func (listing) Open(int) (rtl.Driver, error)   { panic("a device was opened") }

func register(name string, l listing) {
	rtl.Register(rtl.Provider{Name: name, New: func(envcfg.Config) rtl.Plugin { return l }})
}

func TestScripts(t *testing.T) {
	host := findHost(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"misuse": misuse, "isjson": isJSON, "gomod": goMod, "publish": host.publish, "tree": tree,
			"needclang": needClang, "needgit": needGit, "hidetools": hideTools, "packs": packs, "holds": holds,
		},
		Condition: host.condition,
		Setup: func(env *testscript.Env) error {
			// By default the race detector sleeps for a second at exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0 "+env.Getenv("GORACE"))
			env.Values[testKey{}] = env.T()
			env.Vars = append(env.Vars, host.environment(env.WorkDir)...)
			return nil
		},
	})
}

// testKey is the key under which a script's environment holds the subtest that runs the script.
type testKey struct{}

func scriptTest(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

// misuse runs a program, which must exit with status 2 and print only to standard error.
func misuse(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[0], args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 {
		ts.Fatalf("got %v, want exit status 2", err)
	}
	if out := ts.ReadFile("stdout"); out != "" {
		ts.Fatalf("standard output is %s, want nothing", strconv.Quote(out))
	}
}

// isJSON checks that a file is one JSON value without a null.
func isJSON(ts *testscript.TestScript, _ bool, args []string) {
	if text := ts.ReadFile(args[0]); !json.Valid([]byte(text)) || strings.Contains(text, ": null") {
		ts.Fatalf("%s is not JSON, or holds a null", args[0])
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestFailedOutputIsReported(t *testing.T) {
	for _, line := range []string{"help", "env", "env -json", "env -h"} {
		var stderr strings.Builder
		status := dispatch(strings.Fields(line), fullDisk{}, &stderr)
		if status != 1 || !strings.HasSuffix(stderr.String(), ": the disk is full\n") {
			t.Errorf("ompgo %s: status %d and %q, want 1 and the cause", line, status, &stderr)
		}
	}
}
