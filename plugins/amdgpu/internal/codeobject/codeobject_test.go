package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
)

// object is a MessagePack map, whose values may be of any type.
type object = map[string]any

func (a argument) encode() object {
	return object{".value_kind": a.kind, ".offset": a.offset, ".size": a.size, ".address_space": "global"}
}

func list(args ...argument) (l []any) {
	for _, a := range args {
		l = append(l, a.encode())
	}
	return l
}

// kernel takes a pointer and an int, and has some of the hidden arguments.
func kernel(changes object) object {
	k := object{".name": "k", ".symbol": "k.kd", ".kernarg_segment_size": 48, ".kernarg_segment_align": 8, ".max_flat_workgroup_size": 256,
		".args": list(argument{"global_buffer", 0, 8}, argument{"by_value", 8, 4},
			argument{"hidden_block_count_x", 16, 4}, argument{"hidden_block_count_y", 20, 4},
			argument{"hidden_group_size_x", 24, 2}, argument{"hidden_remainder_x", 26, 2}, argument{"hidden_grid_dims", 28, 2},
			argument{"hidden_hostcall_buffer", 32, 8}, argument{"hidden_dynamic_lds_size", 40, 4})}
	maps.Copy(k, changes)
	return k
}

func note(target string, kernels ...any) []byte {
	body, err := msgp.AppendIntf(nil, object{"amdhsa.target": target, "amdhsa.version": []any{1, 2}, "amdhsa.kernels": kernels})
	if err != nil {
		panic(err)
	}
	return rawNote(body)
}

func rawNote(body []byte) []byte {
	n, _ := binary.Append(nil, binary.LittleEndian, []uint32{uint32(len(noteOwner)), uint32(len(body)), noteMetadata})
	return slices.Concat(n, []byte(noteOwner+"\x00"), body, make([]byte, -len(body)&3))
}

// image returns a code object that has nothing but notes. change may spoil its headers.
func image(change func(*elf.Header64, *elf.Prog64), notes ...[]byte) []byte {
	body := slices.Concat(notes...)
	h := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1, 64, 3}, Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_AMDGPU),
		Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	p := elf.Prog64{Type: uint32(elf.PT_NOTE), Off: 64 + 56, Filesz: uint64(len(body))}
	if change != nil {
		change(&h, &p)
	}
	b, _ := binary.Append(nil, binary.LittleEndian, h)
	b, _ = binary.Append(b, binary.LittleEndian, p)
	return append(b, body...)
}

const gfx90a = "amdgcn-amd-amdhsa--gfx90a"

func withKernel(changes object) []byte { return image(nil, note(gfx90a, kernel(changes))) }

func withHeaders(change func(*elf.Header64, *elf.Prog64)) []byte {
	return image(change, note(gfx90a, kernel(nil)))
}

func mustParse(t *testing.T, image []byte) *Object {
	t.Helper()
	o, err := Parse(image)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestArgumentsArePlacedByTheMetadata(t *testing.T) {
	k := mustParse(t, withKernel(nil)).Kernels["k"]
	segment := bytes.Repeat([]byte{0xEE}, 48)
	k.Fill(segment, []byte("pointer!int!PAD."), Shape{Teams: 0x01020304, Threads: 0x0506, TeamMemory: 0x0708})
	want := "pointer!int!\x00\x00\x00\x00" + "\x04\x03\x02\x01\x01\x00\x00\x00" + "\x06\x05\x00\x00\x01\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00\x00\x00" + "\x08\x07\x00\x00\x00\x00\x00\x00"
	if diff := cmp.Diff([]byte(want), segment); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		changes   object
		threads   uint32
		good, bad []int
	}{
		{nil, 1, []int{12, 16, 19}, []int{0, 8, 11, 20, 24, 48}},
		{object{".kernarg_segment_align": 32}, 1, []int{12, 32}, []int{24, 64}},
		{object{".args": list()}, 1, []int{0}, []int{8}},
		{object{".reqd_workgroup_size": []any{64, 1, 1}}, 64, []int{12}, nil},
		{object{".reqd_workgroup_size": []any{64, 1, 1}}, 32, nil, []int{12}},
		{object{".reqd_workgroup_size": []any{8, 8, 1}}, 64, nil, []int{12}},
	} {
		k := mustParse(t, withKernel(c.changes)).Kernels["k"]
		for _, n := range slices.Concat(c.good, c.bad) {
			if err := k.Check(c.threads, n); (err == nil) != slices.Contains(c.good, n) {
				t.Errorf("%v: %d threads and %d bytes give %v", c.changes, c.threads, n, err)
			}
		}
	}
}

func TestLinkedObjectsAreMerged(t *testing.T) {
	o := mustParse(t, image(nil, note(gfx90a, kernel(nil)), note(gfx90a), note(gfx90a+":xnack+", kernel(object{".name": "other"}))))
	if names := slices.Sorted(maps.Keys(o.Kernels)); !slices.Equal(names, []string{"k", "other"}) || len(o.Targets) != 2 {
		t.Errorf("got the kernels %q for %v", names, o.Targets)
	}
	if target, _ := o.Mismatch([]Target{{"gfx90a", On, Off}}); target.String() != "gfx90a:xnack+" {
		t.Errorf("the mismatch is %q", target)
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		image, gpu string
		runs       bool
	}{
		{"gfx90a", "gfx90a:sramecc+:xnack-", true},
		{"gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack-", true},
		{"gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false},
		{"gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", false},
		{"gfx908", "gfx90a:sramecc+:xnack-", false},
		{"gfx1100", "gfx1100", true},
		{"gfx11-generic", "gfx1100", false},
		{"gfx11-generic", "gfx1100 gfx11-generic", true},
		{"gfx9-4-generic:xnack+", "gfx942:xnack+ gfx9-4-generic:xnack+", true},
	} {
		var gpu []Target
		for _, id := range strings.Fields(c.gpu) {
			target, err := ParseTarget("amdgcn-amd-amdhsa--" + id)
			if err != nil || target.String() != id {
				t.Fatalf("%s is read as %v, %v", id, target, err)
			}
			gpu = append(gpu, target)
		}
		o := mustParse(t, image(nil, note("amdgcn-amd-amdhsa-unknown-"+c.image)))
		if _, mismatch := o.Mismatch(gpu); mismatch == c.runs {
			t.Errorf("%s on %s: the mismatch is %v", c.image, c.gpu, mismatch)
		}
	}
}

var refusals = []struct {
	image   []byte
	foreign bool
	want    string
}{
	{nil, true, "empty"},
	{[]byte("int main"), true, "no ELF file"},
	{[]byte(".version 7.0\n.target sm_80\n"), true, "PTX for sm_80"},
	{[]byte("__CLANG_OFFLOAD_BUNDLE__"), true, "offload bundle"},
	{withHeaders(func(h *elf.Header64, _ *elf.Prog64) { h.Machine = uint16(elf.EM_X86_64) }), true, "EM_X86_64"},
	{withHeaders(func(h *elf.Header64, _ *elf.Prog64) { h.Ident[elf.EI_OSABI] = 65 }), true, "another system"},
	{withHeaders(func(h *elf.Header64, _ *elf.Prog64) { h.Ident[elf.EI_ABIVERSION] = 1 }), true, "version 3"},
	{withHeaders(func(h *elf.Header64, _ *elf.Prog64) { h.Ident[elf.EI_ABIVERSION] = 5 }), true, "version 7"},

	{[]byte(elf.ELFMAG), false, "its 4 bytes do not hold an ELF header"},
	{withHeaders(func(h *elf.Header64, _ *elf.Prog64) { h.Type = uint16(elf.ET_REL) }), false, "ld.lld -shared"},
	{withKernel(nil)[:200], false, "segment 0 reaches past the file's 200 bytes"},
	{withHeaders(func(_ *elf.Header64, p *elf.Prog64) { p.Type = uint32(elf.PT_LOAD) }), false, "does not fit"},
	{withHeaders(func(_ *elf.Header64, p *elf.Prog64) { p.Filesz -= 8 }), false, "a note reaches past"},
	{image(nil), false, "no metadata"},
	{image(nil, note("nvptx64")), false, "no amdhsa target"},
	{image(nil, note(gfx90a+":wings+")), false, `unknown feature "wings+"`},
	{image(nil, rawNote([]byte("\xdf\xff\xff\xff\xff"))), false, "too few bytes"},
	{image(nil, rawNote(append([]byte("\x81\xa1x"), bytes.Repeat([]byte{0x91}, 200_000)...))), false, "x: it is nested too deeply; the limit is 32"},
	{image(nil, rawNote(append([]byte("\x81\xa1x"), bytes.Repeat([]byte("\x81\x00"), 33)...))), false, "nested too deeply"},
	{image(nil, rawNote([]byte("\x81\xaeamdhsa.kernels\xdd\x00\x10\x00\x01"))), false, "1048577 elements, and the limit is"},
	{image(nil, targets(maxTargets+1)), false, "more than 16 different targets"},
	{withKernel(object{".name": 7}), false, "amdhsa.kernels: .name: "},
	{withKernel(object{".symbol": "k\x00"}), false, "lacks a name or a symbol"},
	{withKernel(object{".kernarg_segment_size": 1 << 30}), false, "the limit is"},
	{withKernel(object{".kernarg_segment_size": -1}), false, ".kernarg_segment_size: "},
	{withKernel(object{".kernarg_segment_size": 43}), false, "argument 8 reaches past"},
	{withKernel(object{".kernarg_segment_align": 12}), false, "aligned to 12"},
	{withKernel(object{".max_flat_workgroup_size": 0}), false, "no threads"},
	{withKernel(object{".reqd_workgroup_size": []any{1}}), false, "1 dimensions"},
	{withKernel(object{".args": list(argument{"by_value", 8, 1<<32 - 4})}), false, "argument 0 reaches past"},
	{withKernel(object{".args": list(argument{"hidden_block_count_x", 47, 1})}), false, "has 1 bytes, not 4"},
	{withKernel(object{".args": list(argument{"hidden_none", 0, 8}, argument{"by_value", 8, 4})}), false, "among the explicit"},
}

func targets(n int) (notes []byte) {
	for i := range n {
		notes = append(notes, note(gfx90a+strings.Repeat("0", i))...)
	}
	return notes
}

func TestTooMuchMetadata(t *testing.T) {
	huge := make([]byte, maxNotes+4096) // Only its first page is touched.
	copy(huge, image(func(_ *elf.Header64, p *elf.Prog64) { p.Filesz = maxNotes + 1 }))
	if _, err := Parse(huge); err == nil || !strings.Contains(err.Error(), "take 268435457 bytes, and the limit is") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := Parse(c.image)
		if _, foreign := errors.AsType[*ForeignError](err); err == nil || foreign != c.foreign || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v (foreign: %v), want %q (foreign: %v)", err, foreign, c.want, c.foreign)
		}
	}
}

// Whatever is accepted can be launched without a write outside its kernarg segment.
func FuzzParse(f *testing.F) {
	f.Add(withKernel(object{".reqd_workgroup_size": []any{1, 1, 1}}))
	for _, c := range refusals {
		if len(c.image) < 4096 {
			f.Add(c.image)
		}
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		o, err := Parse(image)
		if err != nil {
			return
		}
		if len(o.Targets) == 0 {
			t.Error("there is no target")
		}
		for _, k := range o.Kernels {
			args := bytes.Repeat([]byte{0xAB}, int(k.explicit))
			segment := make([]byte, k.SegmentSize)
			k.Fill(segment, args, Shape{1, 2, 3})
			if !bytes.HasPrefix(segment, args) {
				t.Errorf("the arguments of %q are overwritten", k.Name)
			}
		}
	})
}
