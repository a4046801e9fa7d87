//go:build linux && cgo

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/elfimage"
	"github.com/omptarget-go/omptarget/target"
)

// tinyLibrary returns the tables of a library that needs "lib", and both defines and imports "f".
func tinyLibrary() []byte {
	const symbolsAt, dynamicAt, namesAt = 6 * 64, 6*64 + 3*24, 6*64 + 3*24 + 2*16
	function := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC)
	image, _ := binary.Append(nil, binary.LittleEndian, struct { // Its size is fixed.
		Header   elf.Header64
		Sections [5]elf.Section64
		Symbols  [3]elf.Sym64
		Dynamic  [2]elf.Dyn64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_DYN), Version: 1, Shoff: 64, Shnum: 5, Shentsize: 64},
		[5]elf.Section64{
			1: {Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: 7},
			2: {Type: uint32(elf.SHT_DYNSYM), Off: symbolsAt, Size: 3 * 24, Link: 1},
			3: {Type: uint32(elf.SHT_SYMTAB), Off: symbolsAt, Size: 3 * 24, Link: 1},
			4: {Type: uint32(elf.SHT_DYNAMIC), Off: dynamicAt, Size: 2 * 16, Link: 1},
		},
		[3]elf.Sym64{1: {Name: 1, Info: function}, 2: {Name: 1, Info: function, Shndx: 1, Value: 0x40}},
		[2]elf.Dyn64{{Tag: int64(elf.DT_NEEDED), Val: 3}},
	})
	return append(image, "\x00f\x00lib\x00"...)
}

func FuzzBindImports(f *testing.F) {
	bind := func(code []byte) []byte { return bindImports(code, []*module{{origin: "lib", code: code}}) }
	if bytes.Equal(bind(tinyLibrary()), tinyLibrary()) {
		f.Fatal("the seed has no import to bind")
	}
	f.Add(tinyLibrary())
	f.Fuzz(func(t *testing.T, code []byte) {
		_ = checkImage(code) // It must only not panic.
		if _, err := elfimage.Segments(code); err != nil {
			return
		}
		before := slices.Clone(code)
		if bound := bind(code); len(bound) != len(code) || !bytes.Equal(code, before) {
			t.Error("the copy has another size, or the program's own image has changed")
		}
	})
}

// The dynamic linker would map the missing part of a truncated image, and its first use would raise SIGBUS.
func TestImageThatIsCutShortIsNotLoaded(t *testing.T) {
	image := tinyLibrary()
	for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
		binary.LittleEndian.PutUint16(image[18:], uint16(machine))
		if checkImage(image) == nil {
			break
		}
	}
	if _, err := new(driver).Load(hostImage("x", image[:len(image)-1])); !errors.Is(err, elfimage.ErrCutShort) {
		t.Errorf("got %v", err)
	}
}

func FuzzSourceOf(f *testing.F) {
	f.Add("a;b/x.c", "main", 5, 1)
	f.Fuzz(func(t *testing.T, file, function string, line, column int) {
		sourceOf(file) // It must only not panic.
		place := fmt.Sprintf(";%s;%s;%d;%d;;", file, strings.ReplaceAll(function, ";", ""), line, column)
		want := target.Source{File: file, Line: line, Column: column}
		if place == unknownPosition {
			want = target.Source{}
		}
		if got := sourceOf(place); got != want {
			t.Errorf("%q is read as %+v", place, got)
		}
	})
}
