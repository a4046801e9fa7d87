// Package codeobject reads what a runtime must know about an AMDGPU code object:
// the GPU that it is for, and how its kernels take their arguments. The format is
// that of LLVM's "User Guide for AMDGPU Backend".
//
// Code objects come from users, and the driver's loader trusts them, so whatever is
// read here is checked first.
package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/omptarget-go/omptarget/internal/base/elfimage"
)

// These values identify a code object's ELF header and its metadata note.
const (
	osABI        elf.OSABI = 64 // ELFOSABI_AMDGPU_HSA
	versionBias            = 2  // the ABI version byte of code object v5 is 3
	noteMetadata           = 32 // NT_AMDGPU_METADATA
	noteOwner              = "AMDGPU\x00"

	oldest, newest = 4, 6
)

// An Object is a code object that has been read.
type Object struct {
	Version int
	// Targets has one element, unless objects with different targets were linked together.
	Targets []Target
	Kernels map[string]*Kernel
}

// A ForeignError says that an image is not of a kind that this package reads.
type ForeignError struct{ Kind string }

func (e *ForeignError) Error() string { return "the image is " + e.Kind }

func foreign(format string, args ...any) error { return &ForeignError{fmt.Sprintf(format, args...)} }

// Parse reads a code object. The result does not refer to image.
func Parse(image []byte) (*Object, error) {
	o, err := parse(image)
	if _, other := errors.AsType[*ForeignError](err); err != nil && !other {
		return nil, fmt.Errorf("malformed code object: %w", err)
	}
	return o, err
}

func parse(image []byte) (*Object, error) {
	if !bytes.HasPrefix(image, []byte(elf.ELFMAG)) {
		return nil, foreign("%s", describe(image))
	}
	h, err := elfimage.Header(image)
	if err != nil {
		return nil, err
	}
	o := &Object{Version: int(h.Ident[elf.EI_ABIVERSION]) + versionBias, Kernels: map[string]*Kernel{}}
	switch machine := elf.Machine(h.Machine); {
	case machine != elf.EM_AMDGPU || elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64:
		return nil, foreign("an ELF file for %v", machine)
	case elf.OSABI(h.Ident[elf.EI_OSABI]) != osABI:
		return nil, foreign("AMDGPU code for another system than amdhsa")
	case o.Version < oldest || o.Version > newest:
		return nil, foreign("a code object of version %d, not %d to %d", o.Version, oldest, newest)
	case elf.Type(h.Type) != elf.ET_DYN:
		return nil, fmt.Errorf("its type is %v; link it with ld.lld -shared", elf.Type(h.Type))
	}
	segments, err := elfimage.Segments(image)
	if err != nil {
		return nil, err
	}
	var notes uint64
	for _, p := range segments {
		if elf.ProgType(p.Type) != elf.PT_NOTE {
			continue
		}
		notes += p.Filesz
		if notes > maxNotes {
			return nil, fmt.Errorf("its notes and metadata take %d bytes, and the limit is %d", notes, maxNotes)
		}
		if err := o.readNotes(image[p.Off:][:p.Filesz]); err != nil {
			return nil, err
		}
	}
	if len(o.Targets) == 0 {
		return nil, errors.New("it has no metadata that names a target")
	}
	return o, nil
}

// describe names an image that is not an ELF file.
func describe(image []byte) string {
	_, rest, ptx := bytes.Cut(image, []byte("\n.target "))
	switch {
	case len(image) == 0:
		return "empty"
	case ptx:
		arch, _, _ := bytes.Cut(rest, []byte("\n"))
		return fmt.Sprintf("PTX for %.32s", arch)
	case bytes.HasPrefix(image, []byte("__CLANG_OFFLOAD_BUNDLE__")):
		return "an offload bundle, which must be unpacked first"
	}
	return "no ELF file"
}

// readNotes reads a segment of notes. Each file that was linked in has its own.
func (o *Object) readNotes(notes []byte) error {
	const header = 12
	padded := func(n uint64) uint64 { return (n + 3) &^ 3 }
	for len(notes) >= header {
		word := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(notes[4*i:])) }
		nameSize, bodySize, kind := word(0), word(1), word(2)
		body := header + padded(nameSize)
		if body+bodySize > uint64(len(notes)) {
			return errors.New("a note reaches past its segment")
		}
		if kind == noteMetadata && string(notes[header:][:nameSize]) == noteOwner {
			if err := o.readMetadata(notes[body:][:bodySize]); err != nil {
				return fmt.Errorf("metadata: %w", err)
			}
		}
		notes = notes[min(body+padded(bodySize), uint64(len(notes))):]
	}
	return nil
}
