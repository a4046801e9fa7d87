// Package elfimage checks the headers of an ELF image before a driver or the dynamic linker gets
// it. Both trust the headers, and would read past the end of a truncated image.
//
// Package debug/elf cannot serve: it checks no bounds, refuses the version field of a cubin, and
// can be made to allocate far more than the size of its input.
package elfimage

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

// These limits are far above what linkers write.
const (
	maxSegments = 256
	maxSections = 1 << 20
)

// ErrCutShort is wrapped by the error for headers that point outside their image.
var ErrCutShort = errors.New("the image is cut short or damaged")

// Header returns the header of an image that starts with the ELF magic number. Unless the image is
// 64-bit and little-endian, only Ident, Type and Machine are meaningful.
func Header(image []byte) (h elf.Header64, _ error) {
	if _, err := binary.Decode(image, binary.LittleEndian, &h); err != nil {
		return h, fmt.Errorf("%w: its %d bytes do not hold an ELF header", ErrCutShort, len(image))
	}
	return h, nil
}

// Segments returns the program headers of an image, after checking that all its segments and
// sections lie inside it.
func Segments(image []byte) ([]elf.Prog64, error) {
	h, err := Header(image)
	if err != nil {
		return nil, err
	}
	if elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(h.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("the image is not a 64-bit, little-endian ELF file")
	}
	segments, err := table[elf.Prog64](image, "segments", h.Phoff, uint64(h.Phnum), h.Phentsize, maxSegments)
	if err != nil {
		return nil, err
	}
	for i, p := range segments {
		if !Holds(image, p.Off, p.Filesz) {
			return nil, outside(image, fmt.Sprint("segment ", i))
		}
		if elf.ProgType(p.Type) == elf.PT_LOAD && (p.Filesz > p.Memsz || p.Vaddr+p.Memsz < p.Vaddr) {
			return nil, fmt.Errorf("segment %d does not fit the memory that it asks for", i)
		}
	}
	if err := checkSections(image, h); err != nil {
		return nil, err
	}
	return segments, nil
}

func checkSections(image []byte, h elf.Header64) error {
	count := uint64(h.Shnum)
	// If the count is too large for the header, ELF stores it as the size of section 0.
	if count == 0 && h.Shoff != 0 {
		first, err := table[elf.Section64](image, "sections", h.Shoff, 1, h.Shentsize, maxSections)
		if err != nil {
			return err
		}
		count = first[0].Size
	}
	sections, err := table[elf.Section64](image, "sections", h.Shoff, count, h.Shentsize, maxSections)
	for i, s := range sections {
		// Like SHT_NOBITS, some of NVIDIA's own section types take no space in the file.
		kind := elf.SectionType(s.Type)
		takesNoSpace := kind == elf.SHT_NULL || kind == elf.SHT_NOBITS || kind >= elf.SHT_LOOS && elf.Machine(h.Machine) == elf.EM_CUDA
		if !takesNoSpace && !Holds(image, s.Off, s.Size) {
			return outside(image, fmt.Sprint("section ", i))
		}
	}
	return err
}

// table decodes count program or section headers at an offset. what names them in errors.
func table[T elf.Prog64 | elf.Section64](image []byte, what string, offset, count uint64, entrySize uint16, limit uint64) ([]T, error) {
	switch size := binary.Size(new(T)); {
	case count == 0:
		return nil, nil
	case count > limit:
		return nil, fmt.Errorf("the image has %d %s, and the limit is %d", count, what, limit)
	case int(entrySize) != size:
		return nil, fmt.Errorf("the headers of the image's %s have %d bytes each, not %d", what, entrySize, size)
	case !Holds(image, offset, count*uint64(size)):
		return nil, outside(image, "the table of "+what)
	}
	entries := make([]T, count)
	_, err := binary.Decode(image[offset:], binary.LittleEndian, entries)
	return entries, err
}

// Holds reports whether size bytes from an offset lie in an image.
func Holds(image []byte, offset, size uint64) bool {
	return offset <= uint64(len(image)) && size <= uint64(len(image))-offset
}

func outside(image []byte, what string) error {
	return fmt.Errorf("%w: %s reaches past the file's %d bytes", ErrCutShort, what, len(image))
}
