package harness

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"testing"

	"github.com/omptarget-go/omptarget/internal/abi"
)

// Packs returns the descriptions of the packs of compiled kernels that an executable embeds.
// Their images have an Arch but no Bytes.
func Packs(t testing.TB, executable string) (packs []abi.Pack) {
	t.Helper()
	const (
		magic         = "OMPGOKRN"
		descriptionAt = 24 // counted from the end of the magic: the format, padding, and a length
	)
	for _, stored := range bytes.Split([]byte(ReadFile(t, executable)), []byte(magic))[1:] {
		if len(stored) < descriptionAt || binary.LittleEndian.Uint32(stored) != abi.Format {
			continue // No pack follows: this is the constant with which abi.Decode recognises packs.
		}
		var pack abi.Pack
		Must(t, json.NewDecoder(bytes.NewReader(stored[descriptionAt:])).Decode(&pack))
		packs = append(packs, pack)
	}
	return packs
}
