// Package site records where in the user's program a construct stands, cheaply
// enough to do it for every construct.
package site

import (
	"fmt"
	"runtime"
)

// A Source is a position in a source file.
type Source struct {
	File   string
	Line   int
	Column int // 0 if unknown
}

// String returns "file:line", or "file:line:column" if the column is known.
func (s Source) String() string {
	switch {
	case s.File == "":
		return "an unknown line"
	case s.Column == 0:
		return fmt.Sprintf("%s:%d", s.File, s.Line)
	}
	return fmt.Sprintf("%s:%d:%d", s.File, s.Line, s.Column)
}

// A Site is a position that has not been looked up yet. The zero Site is unknown.
type Site struct {
	pc     uintptr
	source *Source
}

// At returns the Site of a position that a front end states.
func At(source *Source) Site { return Site{source: source} }

// Source looks the position up.
func (s Site) Source() Source {
	if s.source != nil {
		return *s.source
	}
	if s.pc == 0 {
		return Source{}
	}
	frame, _ := runtime.CallersFrames([]uintptr{s.pc}).Next()
	return Source{File: frame.File, Line: frame.Line}
}
