package abi

import "strconv"

// CaptureName returns the name by which a plan's paths know the capture i of a closure: a free variable of a literal,
// or the receiver of a method value.
func CaptureName(i int) string { return "Capture" + strconv.Itoa(i) }
