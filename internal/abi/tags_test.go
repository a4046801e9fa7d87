package abi

import "testing"

func TestTagTable(t *testing.T) {
	for _, n := range []uint64{0, 1, 2, 60, 500} {
		var entries []TagSlot
		for i := range n {
			entries = append(entries, TagSlot{Word: 0x4c0000 + 32*i*i, Tag: 1 + i/2})
		}
		table := NewTagTable(entries)
		for _, e := range entries {
			if got := table.Translate(e.Word); got != e.Tag {
				t.Errorf("with %d entries, the word %#x has the tag %d, want %d", n, e.Word, got, e.Tag)
			}
		}
		for _, word := range []uint64{0, 1, TagLimit - 1, 0x4c0008} {
			if got := table.Translate(word); got != word {
				t.Errorf("with %d entries, the word %#x, which is none of them, becomes %#x", n, word, got)
			}
		}
	}
}
