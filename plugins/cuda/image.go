package cuda

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/omptarget-go/omptarget/rtl"
)

// inspect says what an image is, in words, and refuses it if the card cannot run it.
// The driver is never told an image's length, so it must not get one that points past its end.
func (c *card) inspect(image []byte) (what string, err error) {
	fits := true
	switch {
	case bytes.HasPrefix(image, []byte(elf.ELFMAG)):
		what, fits, err = inspectELF(image)
	case bytes.HasPrefix(image, []byte("\x50\xed\x55\xba")):
		what, err = "a fat binary", checkFatBinary(image)
	default:
		what, fits = c.inspectPTX(image)
	}
	if err == nil && !fits {
		err = c.wrongImage(what)
	}
	return what, err
}

func (c *card) wrongImage(what string) error {
	return fmt.Errorf("%w: the image is %s, and the device is %s", rtl.ErrWrongImage, what, c.Arch)
}

var errTruncated = errors.New("the image is cut short or damaged: its headers point past its end")

// holds reports whether count items of a size, from an offset, lie in image.
func holds(image []byte, offset, count, size uint64) bool {
	n := uint64(len(image))
	return offset <= n && (size == 0 || count <= (n-offset)/size)
}

// inspectELF does not use elf.NewFile, which refuses the version field of a cubin. Which
// cards can run a cubin is for the driver to say.
func inspectELF(image []byte) (what string, fits bool, err error) {
	var h elf.Header64
	if _, err := binary.Decode(image, binary.LittleEndian, &h); err != nil {
		return "", false, errTruncated
	}
	switch machine := elf.Machine(h.Machine); {
	case machine == elf.EM_AMDGPU:
		return "an AMD GPU's code object" + amdTarget(image), false, nil
	case machine != elf.EM_CUDA || elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64:
		return fmt.Sprintf("an ELF file for %v", machine), false, nil
	}
	if !holds(image, h.Phoff, uint64(h.Phnum), uint64(h.Phentsize)) || !holds(image, h.Shoff, uint64(h.Shnum), uint64(h.Shentsize)) {
		return "", false, errTruncated
	}
	for i := range uint64(h.Shnum) {
		var s elf.Section64
		_, err := binary.Decode(image[h.Shoff+i*uint64(h.Shentsize):], binary.LittleEndian, &s)
		// Some of NVIDIA's own types of section take no room in the file either.
		if kind := elf.SectionType(s.Type); err != nil || kind != elf.SHT_NOBITS && kind < elf.SHT_LOOS && !holds(image, s.Off, s.Size, 1) {
			return "", false, errTruncated
		}
	}
	capability := h.Flags & 0xFF
	if h.Ident[elf.EI_ABIVERSION] >= 8 {
		capability = h.Flags >> 8 & 0xFF
	}
	return fmt.Sprintf("a cubin for sm_%d", capability), true, nil
}

// amdTarget reads the processor from the target that a code object's metadata spells out.
func amdTarget(image []byte) string {
	_, rest, found := bytes.Cut(image, []byte("amdgcn-amd-amdhsa--"))
	name := rest[:len(rest)-len(bytes.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz0123456789-"))]
	if !found || len(name) == 0 {
		return ""
	}
	return " for " + string(name)
}

func checkFatBinary(image []byte) error {
	var h struct {
		Magic         uint32
		Version, Size uint16
		Payload       uint64
	}
	if _, err := binary.Decode(image, binary.LittleEndian, &h); err != nil || !holds(image, uint64(h.Size), h.Payload, 1) {
		return errTruncated
	}
	return nil
}

var ptxTarget = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[^/\n]*\.target\s[^/\n]*\b(?:sm|compute)_(\d{2,3})([af]?)\b`)
})

// inspectPTX checks the target itself, since the driver takes too new a one for a syntax error.
func (c *card) inspectPTX(image []byte) (what string, fits bool) {
	m := ptxTarget().FindSubmatch(image)
	if m == nil {
		return "neither PTX with a target, a cubin nor a fat binary", false
	}
	capability, _ := strconv.Atoi(string(m[1])) // It is two or three digits.
	fits = capability <= c.capability
	switch string(m[2]) {
	case "a": // one architecture
		fits = capability == c.capability
	case "f": // one family
		fits = fits && capability/10 == c.capability/10
	}
	return fmt.Sprintf("PTX for sm_%s%s", m[1], m[2]), fits
}
