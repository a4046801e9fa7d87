package main

import (
	"io"
	"os"

	"github.com/omptarget-go/omptarget/internal/build/gen"
	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/offload"
)

const loadFlagsDoc = `Of the go command's flags it takes those that choose packages and files, such as
-C, -tags, -mod, -modfile, -overlay and -race.`

func genCommand() command {
	return command{
		name:      "gen",
		arguments: "[-check] [flags] [packages]",
		summary:   "write translated files that plain go can build",
		doc: `Gen writes x_omp.go beside each x.go that needs translating, tests included, and
removes those that it wrote and that are no longer needed. The source must have the
line "//go:build ompgo"; the output has the opposite, so a build sees one of the two.

With -check it writes nothing, and fails if anything is out of date.

` + offloadFlagsDoc + `

The images go in 0-omp.kernels, which 0-omp.go embeds. Without -offload-arch, a package
keeps the archs that it has. With -check no clang is needed.

` + loadFlagsDoc,
		run: runGen,
	}
}

func runGen(_ io.Writer, args []string) error {
	line, err := parseLine(gocmd.Gen, args)
	if err != nil {
		return err
	}
	check, err := line.Bool("check")
	if err != nil {
		return usageError(err.Error())
	}
	request, err := offload.ReadRequest(line)
	if err != nil {
		return usageError(err.Error())
	}
	graph, err := findPackages(line)
	if err != nil {
		return err
	}
	return gen.Run(graph, request, check, os.Stderr)
}
