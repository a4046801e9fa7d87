// Package faults has only tests, of how the whole runtime bears what goes wrong: a
// plugin that fails, long use by many goroutines, and bad arguments.
package faults
