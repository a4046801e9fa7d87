package main

import (
	"flag"
	"io"
)

func helpCommand() command {
	return command{
		name:      "help",
		arguments: "[command]",
		summary:   "describe a command",
		doc:       "Help describes a command, or lists them all.",
		run:       runHelp,
	}
}

func runHelp(stdout io.Writer, args []string) error {
	var flags flag.FlagSet
	if err := parseFlags(&flags, args); err != nil {
		return err
	}
	if flags.NArg() > 1 {
		return usageError("name one command at most")
	}
	text := overview()
	if flags.NArg() == 1 {
		c, err := findCommand(flags.Arg(0))
		if err != nil {
			return err
		}
		text = c.manual()
	}
	_, err := io.WriteString(stdout, text)
	return err
}

func overview() string {
	var rows [][]string
	for _, c := range commands() {
		rows = append(rows, []string{"", c.name, c.summary})
	}
	return "usage: ompgo <command> [arguments]\n\nThe commands are:\n\n" + formatTable(rows) +
		"\nRun 'ompgo help <command>' for more about one.\n"
}

func (c command) usage() string  { return "usage: ompgo " + c.name + " " + c.arguments }
func (c command) manual() string { return c.usage() + "\n\n" + c.doc + "\n" }
