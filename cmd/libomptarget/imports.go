//go:build linux && cgo

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/elfimage"
)

// bindImports makes an image use its own device's copies of the functions and variables that other
// libraries declare for the target. loaded is the modules that the device has loaded so far.
//
// clang links an image against the host's shared libraries. If the dynamic linker resolved those
// imports, a kernel would call the host's functions and change the host's variables. So bindImports
// returns a copy of the image in which those symbols are hidden, and have the absolute addresses of
// the device's copies.
func bindImports(code []byte, loaded []*module) []byte {
	if len(loaded) == 0 {
		return code
	}
	// If the file is malformed, leave it to dlopen to report.
	f, err := elf.NewFile(bytes.NewReader(code))
	if err != nil || f.Class != elf.ELFCLASS64 {
		return code
	}
	needed, _ := f.ImportedLibraries()
	provided := map[string]uint64{}
	// Later definitions overwrite earlier ones, so the first needed library wins, and of its
	// modules the latest.
	for _, name := range slices.Backward(needed) {
		for _, m := range loaded {
			if m.origin == filepath.Base(name) {
				m.addDefinitions(provided)
			}
		}
	}
	symbols, _ := f.DynamicSymbols()
	table, bound := f.SectionByType(elf.SHT_DYNSYM), bytes.Clone(code)
	for i, s := range symbols {
		offset := table.Offset + uint64(i+1)*elf.Sym64Size // The list leaves out the null symbol.
		if address, ok := provided[s.Name]; ok && s.Section == elf.SHN_UNDEF && elfimage.Holds(bound, offset, elf.Sym64Size) {
			record := bound[offset:]
			absolute := elf.Sym64{Name: f.ByteOrder.Uint32(record), Info: s.Info, Other: byte(elf.STV_HIDDEN), Shndx: uint16(elf.SHN_ABS), Value: address}
			_, _ = binary.Encode(record, f.ByteOrder, absolute) // It fits where it was read from.
		}
	}
	return bound
}

// addDefinitions adds to the map the address of each function and variable of m that is not static.
//
// clang gives an image's functions hidden visibility, so the linker has made them local, like
// static ones. They can still be told apart: lld leaves them marked as hidden, and GNU ld lists
// them under a file symbol without a name.
func (m *module) addDefinitions(to map[string]uint64) {
	f, err := elf.NewFile(bytes.NewReader(m.code))
	if err != nil {
		return
	}
	symbols, _ := f.Symbols()
	inFile := true
	for _, s := range symbols {
		switch elf.ST_TYPE(s.Info) {
		case elf.STT_FILE:
			inFile = s.Name != ""
		case elf.STT_FUNC, elf.STT_OBJECT:
			if s.Section != elf.SHN_UNDEF && (!inFile || elf.ST_BIND(s.Info) != elf.STB_LOCAL || elf.ST_VISIBILITY(s.Other) == elf.STV_HIDDEN) {
				to[s.Name] = uint64(m.base) + s.Value
			}
		}
	}
}
