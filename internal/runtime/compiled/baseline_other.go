//go:build !amd64 || amd64.v3

package compiled

const isBaseline = false
