package gen

import (
	"go/build"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// outputOf returns the name of the file generated from a source. The word omp goes
// before the words that mean something to the go command: x_linux_test.go gives
// x_omp_linux_test.go.
func outputOf(source string) string {
	dir, base := filepath.Split(source)
	stem, extension, _ := strings.Cut(base, ".")
	words := strings.Split(stem, "_")
	at := len(words) // The first word never has a meaning.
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

// builds reports whether a file whose name ends in the suffix is built for no system
// at all, given the tags. It is how go/build's lists of systems can be consulted.
func builds(suffix string, tags ...string) bool {
	context := build.Context{BuildTags: tags, OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	match, _ := context.MatchFile("", "x_"+suffix+".go") // Nothing here can fail.
	return match
}
