package cuda

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/rtl"
)

func sm86() *card { return &card{capability: 86} }

func TestPTXTargetIsNearTheStart(t *testing.T) {
	const target = "\n.target sm_80\n"
	padded := func(n int) []byte { return append(bytes.Repeat([]byte("/"), n), target...) }
	if what, err := sm86().inspect(padded(maxPTXHeader - len(target))); what != "PTX for sm_80" || err != nil {
		t.Errorf("got %q and %v", what, err)
	}
	if _, err := sm86().inspect(padded(maxPTXHeader)); !errors.Is(err, rtl.ErrWrongImage) || !strings.Contains(err.Error(), "first MiB") {
		t.Errorf("got %v, want the limit", err)
	}
}

func FuzzInspect(f *testing.F) {
	for _, machine := range []elf.Machine{elf.EM_CUDA, elf.EM_AMDGPU} {
		h := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Flags: 80, Shoff: 64, Shnum: 1, Shentsize: 64}
		image, _ := binary.Append(nil, binary.LittleEndian, h) // Its size is fixed.
		f.Add(append(append(image, make([]byte, 64)...), "amdgcn-amd-amdhsa--gfx90a"...))
	}
	f.Add([]byte("// PTX\n.version 7.0\n.target texmode_unified, sm_86a\n"))
	f.Add([]byte("\x50\xed\x55\xba\x01\x00\x10\x00\x04\x00\x00\x00\x00\x00\x00\x00four"))
	f.Fuzz(func(t *testing.T, image []byte) {
		what, err := sm86().inspect(image)
		if err == nil && !strings.HasPrefix(what, "PTX for") && !strings.HasPrefix(what, "a cubin for") && what != "a fat binary" {
			t.Errorf("the driver would get %q", what)
		}
		if err != nil && (len(err.Error()) > 300 || strings.ContainsAny(err.Error(), "\x00\n")) {
			t.Errorf("the error is not one short line: %q", err)
		}
	})
}
