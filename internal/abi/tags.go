package abi

import "math/bits"

// This file says how compiled code recognises the host's dynamic types and functions.
//
// Memory keeps gc's representation of interface and func values. A host word is the first word of an interface
// value, which is the address of an itab or of a type, or the first word of a closure, which is the address of its
// code. Compiled code never follows a host word. It translates the word to a tag, a small integer that the compiler
// has chosen. The values that a kernel makes itself have tags in place of host words.

// TagLimit is above every tag, and no host word is below it.
const TagLimit = 1 << 16

// A Candidate is a dynamic type or a function that a kernel may get from the host.
type Candidate struct {
	// Name is the result of [TypeName] for a type, and the runtime's name for a function.
	Name string
	// Tag is 0 if the form was not compiled for the candidate. Refusal then says why.
	Tag     int    `json:",omitempty"`
	Refusal string `json:",omitempty"`
	// Size is the size of a type. Direct says that an interface's second word is the value itself, not its address.
	Size   uintptr `json:",omitempty"`
	Direct bool    `json:",omitempty"`
	// Recursive says that the kernel may recurse through the candidate: see [Form.GivesUpForCandidates].
	Recursive bool `json:",omitempty"`
}

// A TagSlot is an element of a [TagTable]. A free one is zero.
type TagSlot struct{ Word, Tag uint64 }

// A TagTable translates host words to tags. No two words share a slot, so a lookup needs no loop.
type TagTable struct {
	Slots []TagSlot
	// Key is the multiplier of the hash function. Its low six bits are also the function's shift.
	Key uint64
}

// Slot returns the only slot that may hold word.
func (t *TagTable) Slot(word uint64) *TagSlot { return &t.Slots[word*t.Key>>(t.Key&63)] }

// Translate returns the tag of a word, or the word itself if the table lacks it. So it leaves 0 and tags as they are.
func (t *TagTable) Translate(word uint64) uint64 {
	if s := t.Slot(word); s.Word == word {
		return s.Tag
	}
	return word
}

// NewTagTable returns a table with the given entries, whose words must differ and not be 0.
func NewTagTable(entries []TagSlot) *TagTable {
	const triesPerSize = 64
	random := uint64(1)
	for size := bits.Len(uint(len(entries))) + 1; ; size++ {
		t := &TagTable{Slots: make([]TagSlot, 1<<size)}
		for range triesPerSize {
			random = random*6364136223846793005 + 1442695040888963407 // Knuth's linear congruential generator
			t.Key = random&^63 | uint64(64-size)
			if t.fill(entries) {
				return t
			}
		}
	}
}

// fill enters all entries, or none if two of them need the same slot.
func (t *TagTable) fill(entries []TagSlot) bool {
	for i, e := range entries {
		if t.Slot(e.Word).Word != 0 {
			for _, entered := range entries[:i] {
				*t.Slot(entered.Word) = TagSlot{}
			}
			return false
		}
		*t.Slot(e.Word) = e
	}
	return true
}
