package gocmd

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/child"
	"github.com/omptarget-go/omptarget/internal/build/cover"
)

// ToolCommand is the subcommand of ompgo that must call [ExecTool].
//
// The go command runs the cover tool on the files on disk, ignoring the
// overlay, and then compiles the tool's output. That would drop the
// translation. So under -cover, ompgo makes itself the build's -toolexec, and
// corrects the tool's output.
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

// ExecTool runs a tool of the build. Its arguments are an overlay file,
// the number of words in the user's -toolexec, those words, and the tool's command line.
func ExecTool(args []string) error {
	misuse := errors.New("this is for the go command to run")
	if len(args) < 2 {
		return misuse
	}
	command := args[2:]
	tool, err := strconv.Atoi(args[1])
	if err != nil || tool < 0 || tool >= len(command) {
		return misuse
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	if strings.TrimSuffix(filepath.Base(command[tool]), ".exe") != "cover" || !slices.Contains(command[tool:], "-outfilelist") {
		return execProgram(path, command[1:])
	}
	overlay, err := ReadOverlay(args[0])
	if err != nil {
		return err
	}
	// A file that the overlay adds has no source, and no statement to count.
	for i, name := range command {
		if _, err := os.Stat(name); err != nil && overlay[name] != "" {
			command[i] = overlay[name]
		}
	}
	cmd := exec.Command(path, command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	defer child.Tie(cmd)()
	if err := cmd.Run(); cmd.ProcessState != nil && cmd.ProcessState.ExitCode() > 0 {
		return &Failure{Status: cmd.ProcessState.ExitCode()}
	} else if err != nil {
		return err
	}
	return fixCoverOutput(overlay, command[tool+1:])
}

// fixCoverOutput replaces each output of a run of the cover tool with the
// overlay's translation of the same source, with the counters copied in.
func fixCoverOutput(overlay Overlay, args []string) error {
	value := func(flag string) string { return args[min(slices.Index(args, flag)+1, len(args)-1)] }
	list, err := os.ReadFile(value("-outfilelist"))
	if err != nil {
		return err
	}
	// The first output declares the counters. The others correspond to the source
	// files, which are the last arguments.
	outputs := strings.Split(strings.TrimSpace(string(list)), "\n")[1:]
	for i, name := range args[max(len(args)-len(outputs), 0):] {
		if overlay[name] == "" {
			continue
		}
		source, sourceErr := os.ReadFile(name)
		instrumented, outputErr := os.ReadFile(outputs[i])
		translation, overlayErr := overlay.ReadFile(name)
		if err := errors.Join(sourceErr, outputErr, overlayErr); err != nil {
			return err
		}
		translation = bytes.TrimPrefix(translation, []byte("\uFEFF"))
		text, err := cover.Transplant(source, instrumented, translation, value("-var"))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := os.WriteFile(outputs[i], fmt.Appendf(nil, "//line %s:1:1\n%s", name, text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
