package abi

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sample() *Pack {
	return &Pack{
		Kernels: []Kernel{{
			Package: "a/b", File: "c.go", Line: 3, Column: 2, TypeArgs: "int", ParamsSize: 32,
			Native: Form{Refusal: "it allocates"},
			GPU: Form{
				Symbol: "k0", Arena: []Term{{-1, 16}, {24, 8}}, Variables: []Variable{{Name: "a/b.v", Kind: Declared}},
				Faults: []Fault{{File: "c.go", Line: 4, Kind: Value, Args: []reflect.Kind{reflect.Int}}},
			},
		}},
		Images: []Image{{"sm_90", []byte("odd")}, {"gfx942", []byte{}}, {"x86-64", []byte("the last image")}},
	}
}

func TestStoredFormRoundTripsInPlace(t *testing.T) {
	stored := sample().Encode()
	p, err := Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample(), p); diff != "" {
		t.Error(diff)
	}
	last := p.Images[2].Bytes
	if at := bytes.Index(stored, last); at%partAlignment != 0 || &stored[at] != &last[0] {
		t.Errorf("the image at %d is a copy, or not aligned", at)
	}
}

func TestDecodeRefuses(t *testing.T) {
	stored := sample().Encode()
	for n := range len(stored) {
		if _, err := Decode(stored[:n]); err == nil {
			t.Errorf("the first %d bytes of %d pass", n, len(stored))
		}
	}
	for _, c := range []struct{ old, new, want string }{
		{"OMPGO", "OMPNO", "not compiled kernels"},
		{magic + "\x01", magic + "\x7f", "compiled in format 127, and this runtime knows formats up to 1; upgrade"},
		{`"Kernels":`, `"Kernels";`, "description of the compiled kernels is damaged"},
		{`"Offset":24`, `"Offset":25`, "kernel at c.go:3 is damaged: its arena"},
		{`"declared"`, `"declined"`, `unknown kind "declined"`},
		{"last image", "last image!", "1 stray bytes"},
	} {
		_, err := Decode(bytes.Replace(stored, []byte(c.old), []byte(c.new), 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.new, err, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	head := binary.LittleEndian.AppendUint32([]byte(magic), Format)
	huge := make([]byte, 2*partAlignment+maxDescription+1) // Only its first page is touched.
	copy(huge, head)
	binary.LittleEndian.PutUint64(huge[2*partAlignment-lengthSize:], maxDescription+1)
	for want, stored := range map[string][]byte{
		"has 268435457 bytes, and the limit is": huge,
		"exceeded max depth":                    appendPart(head, bytes.Repeat([]byte("["), 10_001)),
	} {
		if _, err := Decode(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample().Encode())
	f.Add(new(Pack).Encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := Decode(stored)
		if err != nil {
			return
		}
		first := p.Encode()
		p, err = Decode(first)
		if err != nil || !bytes.Equal(p.Encode(), first) {
			t.Errorf("a pack that was accepted does not survive being stored again: %v", err)
		}
	})
}
