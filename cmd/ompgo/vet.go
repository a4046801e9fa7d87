package main

import (
	"io"
	"os"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/vet"
)

func vetCommand() command {
	return command{
		name:      "vet",
		arguments: "[flags] [packages]",
		summary:   "report mistakes in directives",
		doc: `Vet prints the errors and warnings about the directives of the packages and their
tests, and fails if there is any. It does not run the checks of "go vet".

` + loadFlagsDoc,
		run: runVet,
	}
}

func runVet(_ io.Writer, args []string) error {
	line, err := parseLine(gocmd.Vet, args)
	if err != nil {
		return err
	}
	graph, err := findPackages(line)
	if err != nil {
		return err
	}
	return vet.Run(graph, os.Stderr)
}
