package clang

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/omptarget-go/omptarget/internal/base/store"
	"github.com/omptarget-go/omptarget/internal/testutil/tools"
)

func TestServing(t *testing.T) {
	for gpu, want := range map[Arch]Arch{"sm_90": "sm_90", "sm_88": "sm_87", "sm_200": "sm_121", "sm_61": "sm_61", "gfx942": "gfx942"} {
		if got := gpu.Serving(); got != want {
			t.Errorf("%s is served by %s, want %s", gpu, got, want)
		}
	}
}

func TestBadArchs(t *testing.T) {
	for _, a := range []Arch{"", "90", "sm_", "sm_090", "sm_-70", "sm_90a", "sm_61", "gfx", "gfx803", "gfx90a:xnack+", "x86-64-v5", "arm64"} {
		if a.Check() == nil {
			t.Errorf("%q is accepted", a)
		}
	}
}

func find(t *testing.T) *Compiler {
	tools.Program(t, "ld.lld-22")
	t.Setenv(Variable, tools.Program(t, "clang-22"))
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	s, err := store.Open("")
	if err != nil {
		t.Fatal(err)
	}
	c, err := Find(s)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func counter(step string) Source {
	return Source{Headers: fstest.MapFS{"step.h": {Data: []byte("#define STEP " + step)}}, Text: `#include <step.h>
__attribute__((visibility("default"))) void count(long *p) { __atomic_fetch_add(p, STEP, __ATOMIC_SEQ_CST); }`}
}

func compile(t *testing.T, c *Compiler, s Source, a Arch) []byte {
	t.Helper()
	image, err := c.Compile(s, a)
	if err != nil {
		t.Fatalf("%s: %v", a, err)
	}
	return image
}

// Clang refuses a version of PTX that is too old for the card.
func TestEveryCardHasItsPTX(t *testing.T) {
	c := find(t)
	for n := range ptxVersions {
		if ptx := compile(t, c, counter("1"), sm(n)); !bytes.Contains(ptx, []byte("\n.target "+sm(n)+"\n")) {
			t.Errorf("for %s:\n%s", sm(n), ptx)
		}
	}
}

func TestLibrariesNeedNothing(t *testing.T) {
	c := find(t)
	for a, machine := range map[Arch]elf.Machine{"x86-64-v4": elf.EM_X86_64, "aarch64": elf.EM_AARCH64, "gfx90a": elf.EM_AMDGPU} {
		f, err := elf.NewFile(bytes.NewReader(compile(t, c, counter("1"), a)))
		if err != nil {
			t.Fatalf("%s: %v", a, err)
		}
		if f.Machine != machine || f.Type != elf.ET_DYN {
			t.Errorf("%s: got %v for %v, want a library for %v", a, f.Type, f.Machine, machine)
		}
		if undefined, _ := f.ImportedSymbols(); len(undefined) > 0 {
			t.Errorf("%s needs %v", a, undefined)
		}
	}
}

func TestCache(t *testing.T) {
	c := find(t)
	first := compile(t, c, counter("1"), "x86-64")
	if bytes.Equal(first, compile(t, c, counter("2"), "x86-64")) {
		t.Error("a changed header gives the same image")
	}
	entries, _ := filepath.Glob(c.store.Path("*.image"))
	if len(entries) != 2 {
		t.Fatalf("the cache has the images %q, want two", entries)
	}
	for _, name := range entries {
		if err := os.Truncate(name, 100); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first, compile(t, c, counter("1"), "x86-64")) {
		t.Error("the image differs after damage to the cache")
	}
	c.path = "absent"
	if !bytes.Equal(first, compile(t, c, counter("1"), "x86-64")) {
		t.Error("the cached image differs")
	}
}
