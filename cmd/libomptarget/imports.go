//go:build linux && cgo

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// bindImports makes an image use its device's copies of what other libraries declare
// for the target, given the modules that the device has loaded.
//
// clang links an image with the host's shared libraries. Left to the dynamic linker, a
// kernel would call their host functions, and change their host variables. So a copy of
// the image is made in which those symbols are hidden, and absolute.
func bindImports(code []byte, loaded []*module) []byte {
	if len(loaded) == 0 {
		return code
	}
	// Whatever is wrong with the file, dlopen will say.
	f, err := elf.NewFile(bytes.NewReader(code))
	if err != nil || f.Class != elf.ELFCLASS64 {
		return code
	}
	needed, _ := f.ImportedLibraries()
	var providers []*module
	for _, name := range needed {
		for _, m := range slices.Backward(loaded) {
			if m.origin == name || strings.HasSuffix(name, "/"+m.origin) {
				providers = append(providers, m)
				break
			}
		}
	}
	if len(providers) == 0 {
		return code
	}
	symbols, _ := f.DynamicSymbols()
	table, bound := f.SectionByType(elf.SHT_DYNSYM), bytes.Clone(code)
	for i, s := range symbols {
		for j := 0; s.Section == elf.SHN_UNDEF && j < len(providers); j++ {
			address, size, err := providers[j].Variable(s.Name)
			if err != nil {
				continue
			}
			record := bound[table.Offset+uint64(i+1)*elf.Sym64Size:] // The list leaves out the null symbol.
			_, _ = binary.Encode(record, f.ByteOrder, elf.Sym64{Name: f.ByteOrder.Uint32(record), Info: s.Info,
				Other: byte(elf.STV_HIDDEN), Shndx: uint16(elf.SHN_ABS), Value: uint64(address), Size: uint64(size)}) // It was read from there.
			break
		}
	}
	return bound
}
