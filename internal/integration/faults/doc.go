// Package faults has only tests, of how the whole runtime behaves when things go wrong: a plugin
// call that fails (faults_test.go), long use by many goroutines (soak_test.go), bad arguments
// (arguments_test.go), and copies back to read-only memory (readonly_test.go).
//
// Read workload_test.go first. The "workload" uses every kind of construct, and is divided into
// independent "parts", each a list of "steps". A "machine" is a runtime with two devices. A "row"
// is a function that passes bad arguments to some exported functions.
package faults
