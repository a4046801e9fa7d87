package crc32

import "hash"

// These do without the tables and functions that the package chooses at its first use.

func update(crc uint32, tab *Table, p []byte, _ bool) uint32 { return simpleUpdate(crc, tab, p) }

func ChecksumIEEE(data []byte) uint32 { return simpleUpdate(0, IEEETable, data) }

func New(tab *Table) hash.Hash32 { return &digest{0, tab} }

func MakeTable(poly uint32) *Table {
	if poly == IEEE {
		return IEEETable
	}
	return simpleMakeTable(poly)
}
