package elfimage

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
)

// A file is an ELF image with one segment and two sections. The second section covers the whole image.
type file struct {
	Header   elf.Header64
	Segment  elf.Prog64
	Sections [2]elf.Section64
}

func image(change func(*file)) []byte {
	size := uint64(binary.Size(file{}))
	f := file{
		Header:   elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Phoff: 64, Phnum: 1, Phentsize: 56, Shoff: 120, Shnum: 2, Shentsize: 64},
		Segment:  elf.Prog64{Type: uint32(elf.PT_LOAD), Filesz: size, Memsz: size},
		Sections: [2]elf.Section64{1: {Type: uint32(elf.SHT_PROGBITS), Size: size}},
	}
	change(&f)
	b, _ := binary.Append(nil, binary.LittleEndian, f) // Its size is fixed.
	return b
}

var cases = []struct {
	image []byte
	want  string
}{
	{image(func(*file) {}), ""},
	{image(func(f *file) { f.Header.Shnum, f.Sections[0].Size = 0, 2 }), ""},
	{image(func(f *file) { f.Sections[1] = elf.Section64{Type: uint32(elf.SHT_NOBITS), Size: 1 << 40} }), ""},
	{image(func(f *file) { f.Header.Ident[elf.EI_CLASS] = 1 }), "not a 64-bit"},
	{image(func(f *file) { f.Header.Phnum = 257 }), "257 segments, and the limit is 256"},
	{image(func(f *file) { f.Header.Shnum, f.Sections[0].Size = 0, 1<<58 }), "sections, and the limit is 1048576"},
	{image(func(f *file) { f.Header.Shnum, f.Sections[0].Size = 0, 3 }), "the table of sections reaches past"},
	{image(func(f *file) { f.Header.Shentsize = 0 }), "have 0 bytes each, not 64"},
	{image(func(f *file) { f.Header.Phoff = 1<<64 - 8 }), "the table of segments reaches past"},
	{image(func(f *file) { f.Segment.Off = 1 }), "segment 0 reaches past the file's 248 bytes"},
	{image(func(f *file) { f.Segment.Memsz-- }), "does not fit"},
	{image(func(f *file) { f.Sections[1].Off = 1<<64 - 1 }), "section 1 reaches past"},
}

func TestSegments(t *testing.T) {
	for i, c := range cases {
		segments, err := Segments(c.image)
		if (c.want == "") != (len(segments) == 1) || c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("case %d: got %d segments and %v, want %q", i, len(segments), err, c.want)
		}
	}
	for n := range len(cases[0].image) {
		if _, err := Segments(cases[0].image[:n]); !errors.Is(err, ErrCutShort) {
			t.Errorf("the first %d bytes: got %v", n, err)
		}
	}
}

func FuzzSegments(f *testing.F) {
	for _, c := range cases {
		f.Add(c.image)
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		segments, _ := Segments(image)
		for i, p := range segments {
			if end := p.Off + p.Filesz; end < p.Off || end > uint64(len(image)) {
				t.Errorf("segment %d of %d bytes is %+v", i, len(image), p)
			}
		}
	})
}
