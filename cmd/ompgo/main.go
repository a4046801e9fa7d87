// Ompgo is the command-line tool of the offloading runtime.
//
// Usage:
//
//	ompgo <command> [arguments]
//
// Run "ompgo help" for the commands. The exit status is 2 for bad usage, and 1
// for any other failure.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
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

// commands returns the subcommands, by name. It is no variable because help refers to it.
func commands() []command {
	return []command{devicesCommand(), envCommand(), helpCommand()}
}

func findCommand(name string) (command, error) {
	for _, c := range commands() {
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
	name := args[0]
	if name == "-h" || name == "-help" || name == "--help" {
		name = "help"
	}
	c, err := findCommand(name)
	if err != nil {
		fmt.Fprintf(stderr, "ompgo: %v\nRun 'ompgo help' for the commands.\n", err)
		return exitUsage
	}
	if err = c.run(stdout, args[1:]); errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(stdout, c.manual())
	}
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "ompgo %s: %v\n", c.name, err)
	if _, bad := errors.AsType[usageError](err); bad {
		fmt.Fprintln(stderr, c.usage())
		return exitUsage
	}
	return exitFailure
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
