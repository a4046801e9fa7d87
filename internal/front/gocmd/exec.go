package gocmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Exec hands the process over to the go command, which runs the command line with the
// given overlay file, if any. It returns only if that cannot start.
func (g *Go) Exec(overlay string) error {
	settings := []setting{{"tags", g.tags}}
	if overlay != "" {
		settings = append(settings, setting{"overlay", overlay})
		if g.covers() {
			wrapper, err := g.toolWrapper(overlay)
			if err != nil {
				return err
			}
			settings = append(settings, setting{"toolexec", wrapper})
		}
	}
	return become(g.path, append([]string{string(g.Line.Verb)}, g.Line.with(settings)...))
}

func (g *Go) covers() bool {
	return slices.ContainsFunc([]string{"cover", "covermode", "coverpkg", "coverprofile", "test.coverprofile"},
		func(name string) bool { return g.Flag(name) != "" })
}

// ToolCommand is the subcommand of ompgo that must call [ExecTool].
//
// The go command gives the cover tool the files on disk whatever the overlay says, and
// then compiles the tool's output. So under -cover ompgo is the build's -toolexec.
const ToolCommand = "toolexec"

// toolWrapper returns the value of -toolexec. The user's own wrapper runs inside ours.
func (g *Go) toolWrapper(overlay string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	inner, err := splitWords(g.Flag("toolexec"))
	if err != nil {
		return "", fmt.Errorf("-toolexec: %w", err)
	}
	return joinWords(append([]string{self, ToolCommand, overlay, strconv.Itoa(len(inner))}, inner...))
}

// ExecTool hands the process over to a tool of the build. Its arguments are an overlay
// file, the number of words in the user's -toolexec, those words, and the tool's command line.
func ExecTool(args []string) error {
	misuse := errors.New("this is for the go command to run")
	if len(args) < 2 {
		return misuse
	}
	command := slices.Clone(args[2:])
	tool, err := strconv.Atoi(args[1])
	if err != nil || tool < 0 || tool >= len(command) {
		return misuse
	}
	if isCoverTool(command[tool]) {
		overlay, err := ReadOverlay(args[0])
		if err != nil {
			return err
		}
		for i := tool + 1; i < len(command); i++ {
			if actual := overlay[command[i]]; actual != "" {
				command[i] = actual
			}
		}
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return become(path, command[1:])
}

func isCoverTool(path string) bool {
	return strings.TrimSuffix(filepath.Base(path), ".exe") == "cover"
}
