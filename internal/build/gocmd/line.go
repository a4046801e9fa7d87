// Package gocmd drives the go command. It parses command lines as the go
// command does (line.go), asks it about settings and packages (go.go, list.go),
// and finally replaces the ompgo process with it (exec.go).
package gocmd

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Verb is a subcommand of ompgo that works on packages.
type Verb string

// The first four verbs wrap the go command's. Gen and Vet are ompgo's own, and
// of the go command's flags they take only those that choose packages and
// files.
const (
	Build   Verb = "build"
	Install Verb = "install"
	Run     Verb = "run"
	Test    Verb = "test"
	Gen     Verb = "gen"
	Vet     Verb = "vet"
)

// A Line is the command line of a verb, parsed as the go command would parse
// it.
type Line struct {
	Verb     Verb
	Dir      string   // the value of -C; the caller must change to that directory
	Patterns []string // packages or Go files
	Environ  []string // extra environment variables for "go env" and "go list"

	args  []string // without -C
	flags []flagUse
}

// A flagUse is a flag with its value, which together fill args[start:end].
type flagUse struct {
	name, value string
	start, end  int
}

// Parse splits the arguments of a verb. It returns [flag.ErrHelp] for -h. It
// does not check the values of flags, which the go command will do.
func Parse(verb Verb, args []string) (Line, error) {
	l := Line{Verb: verb, args: args}
	if len(args) > 0 {
		if name, _, _ := cutFlag(args[0]); name == "C" {
			use, err := l.readFlag(0, valued)
			if err != nil {
				return Line{}, err
			}
			l.Dir, l.args = use.value, args[use.end:]
		}
	}
	parse := l.parseBuild
	if verb == Test {
		parse = l.parseTest
	}
	if err := parse(); err != nil {
		return Line{}, err
	}
	return l, nil
}

// parseBuild reads flags up to the first argument that is not a flag.
func (l *Line) parseBuild() error {
	i := 0
	for i < len(l.args) {
		if l.args[i] == "--" {
			i++
			break
		}
		name, _, hasValue := cutFlag(l.args[i])
		if name == "" {
			break
		}
		kind := l.Verb.flagKind(name)
		if kind == unknown && hasValue && l.Verb != Gen && l.Verb != Vet {
			kind = valued // A newer go command may know the flag. With its "=", it cannot take a pattern as its value.
		}
		var err error
		i, err = l.takeFlag(i, kind)
		if err != nil {
			return err
		}
	}
	l.Patterns = l.args[i:]
	if l.Verb == Run {
		l.Patterns = programOf(l.Patterns)
	}
	return nil
}

// programOf returns the package or files that go run builds, without the
// arguments for the program.
func programOf(args []string) []string {
	files := 0
	for files < len(args) && strings.HasSuffix(args[files], ".go") {
		files++
	}
	return args[:min(max(files, 1), len(args))]
}

// parseTest reads flags on both sides of one unbroken list of packages. A flag that
// the go command does not know is the test binary's, and no package can follow it.
func (l *Line) parseTest() error {
	var listClosed, valueMayFollow bool
	for i := 0; i < len(l.args); {
		name, _, hasValue := cutFlag(l.args[i])
		kind := Test.flagKind(name)
		switch {
		case l.args[i] == "--", name == "args", name == "" && listClosed && !valueMayFollow:
			return nil
		case name == "":
			if !listClosed {
				l.Patterns = append(l.Patterns, l.args[i])
			}
			i++
		case kind == unknown:
			listClosed = true
			i++
		default:
			listClosed = listClosed || len(l.Patterns) > 0
			var err error
			i, err = l.takeFlag(i, kind)
			if err != nil {
				return err
			}
		}
		valueMayFollow = name != "" && kind == unknown && !hasValue
	}
	return nil
}

// takeFlag records the flag at args[i], and returns the index of the argument after it.
func (l *Line) takeFlag(i int, kind flagKind) (int, error) {
	use, err := l.readFlag(i, kind)
	if err != nil {
		return 0, err
	}
	if use.name == "C" {
		return 0, fmt.Errorf("flag -C must be the first")
	}
	l.flags = append(l.flags, use)
	return use.end, nil
}

func (l *Line) readFlag(i int, kind flagKind) (flagUse, error) {
	name, value, hasValue := cutFlag(l.args[i])
	use := flagUse{name: name, value: value, start: i, end: i + 1}
	switch {
	case kind == help:
		return use, flag.ErrHelp
	case kind == unknown:
		return use, fmt.Errorf("flag provided but not defined: -%s", name)
	case hasValue:
	case kind == boolean:
		use.value = "true"
	case use.end == len(l.args):
		return use, fmt.Errorf("flag needs an argument: -%s", name)
	default:
		use.value = l.args[use.end]
		use.end++
	}
	return use, nil
}

// cutFlag splits -name=value or --name=value. The name is empty if arg is not a
// flag.
func cutFlag(arg string) (name, value string, hasValue bool) {
	rest, dashed := strings.CutPrefix(arg, "-")
	rest = strings.TrimPrefix(rest, "-")
	if !dashed || strings.HasPrefix(rest, "-") {
		return "", "", false
	}
	return strings.Cut(rest, "=")
}

// Lookup returns the last value given to a flag.
func (l *Line) Lookup(name string) (string, bool) {
	for _, use := range slices.Backward(l.flags) {
		if use.name == name {
			return use.value, true
		}
	}
	return "", false
}

// LoadFlags returns the flags of the line that choose packages and their files.
func (l *Line) LoadFlags() (flags []string) {
	for _, name := range slices.Concat(loadFlags.booleans, loadFlags.values) {
		if value, given := l.Lookup(name); given {
			flags = append(flags, setting{name, value}.String())
		}
	}
	return flags
}

// Bool returns the value of a boolean flag, which is false if it is absent.
func (l *Line) Bool(name string) (bool, error) {
	value, given := l.Lookup(name)
	if !given {
		return false, nil
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("invalid boolean value %q for -%s", value, name)
	}
	return on, nil
}

// A setting is a flag of the go command whose value ompgo decides.
type setting struct{ name, value string }

func (s setting) String() string { return "-" + s.name + "=" + s.value }

// withSettings returns the arguments for the go command: the settings, then the
// user's arguments.
//
// Where the user gave one of the same flags, it is overwritten rather than
// dropped, because for go test a flag also ends the list of packages. For the
// same reason, each of ompgo's own flags is overwritten with the first setting.
func (l *Line) withSettings(settings []setting) []string {
	var args []string
	for _, s := range settings {
		args = append(args, s.String())
	}
	done := 0
	for _, use := range l.flags {
		i := slices.IndexFunc(settings, func(s setting) bool { return s.name == use.name })
		if i >= 0 || offloadFlags.kind(use.name) != unknown || l.Verb != Gen && toolFlags.kind(use.name) != unknown {
			args = append(append(args, l.args[done:use.start]...), settings[max(i, 0)].String())
			done = use.end
		}
	}
	return append(args, l.args[done:]...)
}
