// Package check finds mapping bugs. Its errors are the places where a program gets other
// data than it would without its directives. All else is a note.
//
// Each entry has a shadow: a copy of the host's bytes as they were last seen, and a state for
// each byte. Copies set the states. The program's reads and writes, on both sides, come here
// through package checked. A write that goes unseen is noticed later by its value, as the
// host's bytes differ from the shadow's, or the device's from the poison that they start as.
//
// Few accesses get that far. Caches hold the lines of memory in which no read, or no
// write, could matter, and are emptied whenever a construct may have changed that. So the work
// is a comparison for each line that a kernel touches, and not for all that is mapped.
//
// The host and device sides are told apart by address, and so this needs the CPU devices.
//
// One lock guards everything but the caches, whose words are read without it. Comparing takes
// it shared. The functions that read the program's memory are hidden from the race detector,
// as they look at the neighbours of what is accessed.
package check
