package abi

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A stored Pack is the magic string, its Format in 4 little-endian bytes, and then parts: the description as
// JSON, and each of the images. A part is padding, its length in 8 bytes, and its content. The padding puts the
// content at a multiple of partAlignment.
const (
	magic         = "OMPGOKRN"
	lengthSize    = 8
	partAlignment = 16
)

// maxDescription is the most bytes of JSON that Decode accepts. It is far above real use: the
// description of a kernel takes a few KiB.
const maxDescription = 256 << 20

// Encode returns p as it is stored. Equal packs give equal bytes.
func (p *Pack) Encode() []byte {
	description, err := json.Marshal(p)
	if err != nil {
		panic(err) // A Pack has only strings, numbers and bools.
	}
	stored := appendPart(binary.LittleEndian.AppendUint32([]byte(magic), Format), description)
	for _, image := range p.Images {
		stored = appendPart(stored, image.Bytes)
	}
	return stored
}

// padding returns the number of padding bytes in a part that starts at offset.
func padding(offset int) int { return -(offset + lengthSize) & (partAlignment - 1) }

func appendPart(stored, part []byte) []byte {
	stored = append(stored, make([]byte, padding(len(stored)))...)
	return append(binary.LittleEndian.AppendUint64(stored, uint64(len(part))), part...)
}

var errCutShort = errors.New("the compiled kernels are cut short")

// Decode returns the pack that Encode has stored. The bytes of its images are not copied, and alias stored.
func Decode(stored []byte) (*Pack, error) {
	if !bytes.HasPrefix(stored, []byte(magic)) {
		return nil, errors.New("these are not compiled kernels")
	}
	offset := len(magic) + 4
	if len(stored) < offset {
		return nil, errCutShort
	}
	if format := binary.LittleEndian.Uint32(stored[len(magic):]); format < 1 || format > Format {
		return nil, fmt.Errorf("the kernels were compiled in format %d, and this runtime knows formats up to %d; "+
			"upgrade the module github.com/omptarget-go/omptarget, or run ompgo gen again", format, Format)
	}
	next := func() ([]byte, error) {
		start := offset + padding(offset) + lengthSize
		if start > len(stored) {
			return nil, errCutShort
		}
		size := binary.LittleEndian.Uint64(stored[start-lengthSize:])
		if size > uint64(len(stored)-start) {
			return nil, errCutShort
		}
		offset = start + int(size)
		return stored[start:offset:offset], nil
	}
	description, err := next()
	if err != nil {
		return nil, err
	}
	if len(description) > maxDescription {
		return nil, fmt.Errorf("the description of the compiled kernels has %d bytes, and the limit is %d; "+
			"divide them among more packages", len(description), maxDescription)
	}
	p := new(Pack)
	if err := json.Unmarshal(description, p); err != nil {
		return nil, fmt.Errorf("the description of the compiled kernels is damaged: %w", err)
	}
	for i := range p.Images {
		p.Images[i].Bytes, err = next()
		if err != nil {
			return nil, err
		}
	}
	if offset != len(stored) {
		return nil, fmt.Errorf("%d stray bytes follow the compiled kernels", len(stored)-offset)
	}
	for i := range p.Kernels {
		k := &p.Kernels[i]
		if err := errors.Join(k.Native.check(k.ParamsSize), k.GPU.check(k.ParamsSize)); err != nil {
			return nil, fmt.Errorf("the description of the kernel at %s:%d is damaged: %w", k.File, k.Line, err)
		}
	}
	return p, nil
}

// check rejects a form that would make the runtime read outside the parameters, or that has an unknown kind of
// variable.
func (f *Form) check(paramsSize uintptr) error {
	const intSize = 8
	for _, t := range slices.Concat(f.Arena, f.Scratch) {
		if t.Factor < 0 || t.Offset < -1 || t.Offset >= 0 && uint64(t.Offset)+intSize > uint64(paramsSize) {
			return fmt.Errorf("its arena has the term %v, with %d bytes of parameters", t, paramsSize)
		}
	}
	for _, v := range f.Variables {
		if v.Kind != Declared && v.Kind != LinkedSlice && v.Kind != Provided && v.Kind != Tags {
			return fmt.Errorf("its variable %s is of the unknown kind %q", v.Name, v.Kind)
		}
	}
	return nil
}
