//go:build amd64 && !amd64.v3

package compiled

// isBaseline says that Go code is compiled for amd64, and fuses no multiplication with an addition.
const isBaseline = true
