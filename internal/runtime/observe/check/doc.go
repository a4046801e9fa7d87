// Package check finds mapping bugs: it is the tool behind ompgo's -check. A finding is an error if
// the program gets other data there than it would without its directives. Any other finding is a
// note.
//
// Each entry has a shadow (shadow.go, the file to read first): a copy of the host's bytes as they
// were last seen, and a state for each byte. Transfers set the states. The program's reads and
// writes, on the host and in kernels, arrive through package checked. A write by code that is not
// instrumented is noticed later by its value: the host's bytes differ from the shadow's copy, or
// the device's differ from the poison, the pattern that fills new device memory.
//
// When an entry is removed, a tombstone marks its device addresses, to catch a use after free. If
// the host lacks some of the entry's data, a ghost of the shadow stays at its host addresses, to
// catch a read of that data.
//
// Few accesses reach a shadow. Caches (cache.go) hold the lines of memory in which no read, or no
// write, could matter, and are flushed whenever a construct may have changed that. So the cost is
// one comparison for each line that a kernel touches, and not for all that is mapped.
//
// Host and device memory are told apart by address, so the checker needs the CPU devices.
//
// One lock guards everything except the caches, whose words are read without it. Comparing memory
// takes the lock for reading. The functions that read the program's memory are hidden from the race
// detector, because they also look at the neighbours of what the program accesses.
package check
