// Ompgo builds, runs and tests Go programs with //omp: directives, and describes the
// runtime that they run on.
//
// Usage:
//
//	ompgo <command> [arguments]
//
// Run "ompgo help" for the commands. The exit status is the go command's where
// that was run. Otherwise it is 2 for bad usage, and 1 for any other failure.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
)

// A command is one subcommand.
type command struct {
	name      string
	arguments string // as the usage line shows them
	summary   string // for the list of commands
	doc       string // for "ompgo help name"

	// run returns a usageError for bad arguments, and flag.ErrHelp for -h.
	run func(stdout io.Writer, args []string) error
}

// commands returns the subcommands, sorted by name. It is a function because a
// variable would make an initialisation cycle with the help command.
func commands() []command {
	return []command{
		goCommand(gocmd.Build, "[go build's flags] [packages]", "compile packages with their directives"),
		devicesCommand(),
		envCommand(),
		genCommand(),
		helpCommand(),
		goCommand(gocmd.Install, "[go install's flags] [packages]", "compile and install packages with their directives"),
		goCommand(gocmd.Run, "[go run's flags] package [arguments]", "compile and run a program with its directives"),
		goCommand(gocmd.Test, "[go test's flags] [packages] [flags]", "test packages with their directives"),
		vetCommand(),
	}
}

func findCommand(name string) (command, error) {
	for _, c := range append(commands(), toolCommand()) {
		if c.name == name {
			return c, nil
		}
	}
	return command{}, usageError(fmt.Sprintf("unknown command %q", name))
}

// A usageError is a mistake on the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(dispatch(os.Args[1:], os.Stdout, os.Stderr)) }

// dispatch runs the command that args name, and returns the exit status.
func dispatch(args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, overview())
		return exitUsage
	}
	args = hoistCommand(args)
	name := args[0]
	if name == "-h" || name == "-help" || name == "--help" {
		name = "help"
	}
	c, err := findCommand(name)
	if err != nil {
		fmt.Fprintf(stderr, "ompgo: %v\nRun 'ompgo help' for the commands.\n", err)
		return exitUsage
	}
	err = c.run(stdout, args[1:])
	if errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(stdout, c.manual())
	}
	if err == nil {
		return 0
	}
	if failure, ok := errors.AsType[*gocmd.Failure](err); ok {
		fmt.Fprint(stderr, failure.Output)
		return failure.Status
	}
	fmt.Fprintf(stderr, "ompgo %s: %v\n", c.name, err)
	if _, bad := errors.AsType[usageError](err); bad {
		fmt.Fprintln(stderr, c.usage())
		return exitUsage
	}
	return exitFailure
}

// hoistCommand turns "-C dir build" into "build -C dir". The go command takes both.
func hoistCommand(args []string) []string {
	at := 2
	name, _, joined := strings.Cut(args[0], "=")
	if joined {
		at = 1
	}
	if name != "-C" && name != "--C" || at >= len(args) {
		return args
	}
	return slices.Concat(args[at:at+1], args[:at], args[at+1:])
}

// parseFlags parses args, and leaves all printing to dispatch.
func parseFlags(flags *flag.FlagSet, args []string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return err
	}
	return usageError(err.Error())
}
