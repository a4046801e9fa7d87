package cuda

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/elfimage"
	"github.com/omptarget-go/omptarget/rtl"
)

// inspect returns a description of an image for error messages, and refuses the image if the card cannot
// run it. The driver is never told an image's length, so inspect also refuses an image whose headers
// point past its end.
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

// inspectELF is inspect for an ELF file. It accepts any cubin, and leaves it to the driver to say which cards can run it.
func inspectELF(image []byte) (what string, fits bool, err error) {
	h, err := elfimage.Header(image)
	if err != nil {
		return "", false, err
	}
	switch machine := elf.Machine(h.Machine); {
	case machine == elf.EM_AMDGPU:
		return "an AMD GPU's code object" + amdTarget(image), false, nil
	case machine != elf.EM_CUDA || elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64:
		return fmt.Sprintf("an ELF file for %v", machine), false, nil
	}
	if _, err := elfimage.Segments(image); err != nil {
		return "", false, err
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
	return fmt.Sprintf(" for %.32s", name)
}

func checkFatBinary(image []byte) error {
	var h struct {
		Magic         uint32
		Version, Size uint16
		Payload       uint64
	}
	if _, err := binary.Decode(image, binary.LittleEndian, &h); err != nil || !elfimage.Holds(image, uint64(h.Size), h.Payload) {
		return fmt.Errorf("%w: the fat binary reaches past its %d bytes", elfimage.ErrCutShort, len(image))
	}
	return nil
}

var ptxTarget = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[^/\n]*\.target\s[^/\n]*\b(?:sm|compute)_(\d{2,3})([af]?)\b`)
})

// maxPTXHeader is how far into PTX its target is looked for. Only comments and a version come before it.
const maxPTXHeader = 1 << 20

// inspectPTX is inspect for PTX. It compares the target with the card here, because the driver reports
// a target that is too new as a syntax error.
func (c *card) inspectPTX(image []byte) (what string, fits bool) {
	m := ptxTarget().FindSubmatch(image[:min(len(image), maxPTXHeader)])
	if m == nil && len(image) > maxPTXHeader {
		return "neither PTX with a target in its first MiB, a cubin nor a fat binary", false
	} else if m == nil {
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
