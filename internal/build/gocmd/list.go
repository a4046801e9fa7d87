package gocmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Package is a package as "go list" describes it.
type Package struct {
	// ImportPath is unique. For a variant that is compiled for a test, it is
	// "path [tested.test]".
	ImportPath string
	Name, Dir  string
	Standard   bool
	DepOnly    bool // the package is only a dependency: no pattern matches it
	Module     *Module

	GoFiles, CgoFiles, HFiles, SFiles, IgnoredGoFiles []string
	CompiledGoFiles                                   []string // with [Compiled]
	Export                                            string   // with [Export], if it compiles

	Imports   []string          // by ImportPath
	ImportMap map[string]string // maps a path in the source to its ImportPath, where the two differ
	Error     *PackageError
}

// Path returns the path by which the source imports the package.
func (p *Package) Path() string {
	path, _, _ := strings.Cut(p.ImportPath, " ")
	return path
}

// A Module is the module of a package.
type Module struct {
	Path, Version, Sum string
	Dir, GoMod         string // after any replacement, and empty if it is vendored
	GoVersion          string
	Main               bool
}

// A PackageError is why a package cannot be loaded or compiled.
type PackageError struct{ Pos, Err string }

func (e *PackageError) Error() string {
	if e.Pos == "" {
		return strings.TrimSpace(e.Err)
	}
	return e.Pos + ": " + strings.TrimSpace(e.Err)
}

// A ListMode is a set of flags of "go list".
type ListMode uint8

// The flags -deps, -test, -export and -compiled.
const (
	Deps ListMode = 1 << iota
	Tests
	Export
	Compiled
)

// List describes the packages that the patterns match. With [Deps], each comes after
// those that it imports.
func (g *Go) List(mode ListMode, patterns ...string) ([]*Package, error) {
	// The go command saves much work when it is told which fields are wanted.
	fields := "ImportPath,Name,Dir,Standard,DepOnly,Module,GoFiles,CgoFiles,HFiles,SFiles,IgnoredGoFiles,Imports,ImportMap,Error"
	// These flags override GOFLAGS. A PGO profile would make more variants of the
	// packages.
	args := []string{"list", "-e", "-a=false", "-n=false", "-x=false", "-pgo=off", "-buildvcs=false"}
	if mode&Deps != 0 {
		args = append(args, "-deps")
	}
	if mode&Tests != 0 {
		args = append(args, "-test")
	}
	if mode&Export != 0 {
		args = append(args, "-export")
		fields += ",Export"
	}
	if mode&Compiled != 0 {
		args = append(args, "-compiled")
		fields += ",CompiledGoFiles"
	}
	out, err := g.output(slices.Concat(args, g.LoadFlags(), []string{"-json=" + fields, "--"}, patterns)...)
	if err != nil {
		return nil, err
	}
	var packages []*Package
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(Package)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}
