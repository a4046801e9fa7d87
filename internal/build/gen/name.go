package gen

import (
	"go/build"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// outputOf returns the name of the file generated from a source. The word omp
// goes before the suffixes that the go command interprets: x_linux_test.go
// gives x_omp_linux_test.go.
func outputOf(source string) string {
	dir, base := filepath.Split(source)
	stem, extension, _ := strings.Cut(base, ".")
	words := strings.Split(stem, "_")
	at := len(words) // The go command never interprets the first word.
	if at > 1 && words[at-1] == "test" {
		at--
	}
	if at > 1 && !builds(words[at-1]) {
		at--
		if at > 1 && !builds(words[at-1]+"_"+words[at], words[at]) {
			at-- // an operating system before an architecture
		}
	}
	return dir + strings.Join(slices.Insert(words, at, "omp"), "_") + "." + extension
}

// builds reports whether a file whose name ends in the suffix would be built
// with the given tags and no GOOS or GOARCH. So it is false if the suffix names
// a system. Package go/build does not export its lists of systems, and this is
// the way to query them.
func builds(suffix string, tags ...string) bool {
	context := build.Context{BuildTags: tags, OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	match, _ := context.MatchFile("", "x_"+suffix+".go") // Nothing here can fail.
	return match
}
