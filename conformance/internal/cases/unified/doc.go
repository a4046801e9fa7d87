// Package unified has the cases for unified shared memory.
package unified
