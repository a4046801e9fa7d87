package main

import (
	"errors"
	"flag"
	"io"
	"os"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/load"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/build/overlay"
	"github.com/omptarget-go/omptarget/internal/compiler/clang"

	// Users add ompgo to go.mod with a tool line. With these imports and the
	// plugins, that line also makes "go mod tidy" keep, and "go mod vendor" copy,
	// everything that translated code and the kernel compiler need.
	_ "github.com/omptarget-go/omptarget/internal/compiler/kernelrt/outline"
	_ "github.com/omptarget-go/omptarget/target/omprt"
	_ "github.com/omptarget-go/omptarget/target/omprt/native"
)

const offloadFlagsDoc = `Compiling kernels takes clang 22 or newer, which OMPGO_CLANG may name, and lld.

	-offload-arch list
		What to compile kernels for, with commas between: native, x86-64,
		x86-64-v2, x86-64-v3, x86-64-v4, aarch64, NVIDIA's such as sm_90, AMD's
		such as gfx942. With none, they stay Go code.
	-offload-keep dir
		Leave the kernels' C, its headers and the images in the directory.
	-offload-dump list
		Print the kernel compiler's IR to standard error after each of the
		passes in the list, such as inline,final, or after all.`

// goCommand returns a command that translates the packages, and then replaces
// this process with the go command of the same name.
func goCommand(verb gocmd.Verb, arguments, summary string) command {
	name := string(verb)
	return command{
		name:      name,
		arguments: arguments,
		summary:   summary,
		doc: strings.ToUpper(name[:1]) + name[1:] + ` is "go ` + name + `" with the //omp: directives in force, in dependencies too.
It takes the same flags and arguments, for which see "go help ` + name + `", and adds the
build tag ompgo. Translated files go to the user's cache directory; the source
tree is left as it is.

` + offloadFlagsDoc + `

Without -offload-arch it takes the list in OMPGO_OFFLOAD_ARCH. Without that, or with
auto, it compiles for this machine's CPU and GPUs if it finds clang, unless the build
is for another system or has -race, -msan, -asan or coverage.

` + toolFlagsDoc,
		run: func(_ io.Writer, args []string) error {
			line, err := parseLine(verb, args)
			if err != nil {
				return err
			}
			request, err := offload.ReadRequest(line)
			if err != nil {
				return usageError(err.Error())
			}
			tools, err := readTools(line, &request)
			if err != nil {
				return usageError(err.Error())
			}
			graph, err := findPackages(line)
			if err != nil {
				return err
			}
			file, err := overlay.Make(graph, request, tools, func() []clang.Arch { return findGPUs(graph.Store, os.Stderr) }, os.Stderr)
			if err != nil {
				return err
			}
			return graph.Go.Exec(file)
		},
	}
}

// toolCommand returns the hidden command that a build with -cover runs as its
// -toolexec.
func toolCommand() command {
	return command{
		name:      gocmd.ToolCommand,
		arguments: "overlay count [wrapper ...] tool [arguments]",
		doc:       "The go command runs this during a build with -cover, to move the cover tool's\ncounters into the translated files.",
		run:       func(_ io.Writer, args []string) error { return gocmd.ExecTool(args) },
	}
}

func parseLine(verb gocmd.Verb, args []string) (gocmd.Line, error) {
	line, err := gocmd.Parse(verb, args)
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		err = usageError(err.Error())
	}
	return line, err
}

// findPackages changes to the directory of -C, and finds the packages of a command line.
func findPackages(line gocmd.Line) (*load.Graph, error) {
	if line.Dir != "" {
		if err := os.Chdir(line.Dir); err != nil {
			return nil, err
		}
	}
	return load.Find(line, os.Stderr)
}
