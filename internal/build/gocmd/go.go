package gocmd

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/omptarget-go/omptarget/internal/base/child"
)

// Tag is the build tag that ompgo adds.
const Tag = "ompgo"

// Env is the part of "go env" that ompgo needs.
type Env struct {
	GOARCH, GOOS, GOEXPERIMENT, GOFLAGS, GOROOT, GOVERSION string
	CC, GOCACHE, GOENV, GOMOD, GOMODCACHE, GOWORK          string
}

// A Go is the go command on the path, set up for one command line.
type Go struct {
	Line    Line
	Env     Env
	Overlay Overlay // the user's own -overlay

	path     string
	defaults Line   // the flags in GOFLAGS
	tags     string // the value of -tags, with Tag added
	progress io.Writer
}

// Open finds the go command and runs "go env", unless known has the answer. The
// go command's messages about downloads go to progress.
func Open(line Line, known *Env, progress io.Writer) (*Go, error) {
	path, err := exec.LookPath("go")
	if err != nil {
		return nil, fmt.Errorf("cannot find the go command: %w", err)
	}
	g := &Go{Line: line, path: path, progress: progress}
	if known != nil {
		g.Env = *known
	} else if err := g.readEnv(); err != nil {
		return nil, err
	}
	words, err := splitWords(g.Env.GOFLAGS)
	if err != nil {
		return nil, fmt.Errorf("GOFLAGS: %w", err)
	}
	for _, word := range words {
		name, value, hasValue := cutFlag(word)
		if !hasValue {
			value = "true"
		}
		g.defaults.flags = append(g.defaults.flags, flagUse{name: name, value: value})
	}
	g.tags, err = addTag(g.Flag("tags"), Tag)
	if err != nil {
		return nil, err
	}
	if file := g.Flag("overlay"); file != "" {
		g.Overlay, err = ReadOverlay(file)
		if err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *Go) readEnv() error {
	out, err := g.output("env", "-json", "GOARCH", "GOOS", "GOEXPERIMENT", "GOFLAGS", "GOROOT", "GOVERSION",
		"CC", "GOCACHE", "GOENV", "GOMOD", "GOMODCACHE", "GOWORK")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &g.Env); err != nil {
		return fmt.Errorf("reading the output of go env: %w", err)
	}
	return nil
}

// Flag returns the value of a flag, from the command line or else GOFLAGS, or "".
func (g *Go) Flag(name string) string {
	value, given := g.Line.Lookup(name)
	if !given {
		value, _ = g.defaults.Lookup(name)
	}
	return value
}

// IsSet reports whether a flag has a value that does not mean false.
func (g *Go) IsSet(name string) bool {
	on, err := strconv.ParseBool(g.Flag(name))
	return on || err != nil && g.Flag(name) != ""
}

// Instruments reports whether the build instruments its Go code, for coverage
// or with a sanitizer or the race detector.
func (g *Go) Instruments() bool {
	return g.measuresCoverage() || slices.ContainsFunc([]string{"asan", "msan", "race"}, g.IsSet)
}

// LoadFlags returns the flags that, with GOFLAGS, decide what the packages are.
func (g *Go) LoadFlags() []string {
	others := slices.DeleteFunc(g.Line.LoadFlags(), func(flag string) bool { return strings.HasPrefix(flag, "-tags=") })
	return append([]string{"-tags=" + g.tags}, others...)
}

// Tags returns the build's tags, [Tag] among them.
func (g *Go) Tags() []string { return strings.Split(g.tags, ",") }

// Untagged returns the go command as it sees packages without ompgo.
func (g *Go) Untagged() *Go {
	plain := *g
	plain.tags = g.Flag("tags")
	return &plain
}

// ModuleFile returns the file whose replace directives count: go.work, the value of
// -modfile, or go.mod.
func (g *Go) ModuleFile() (name string, workspace bool) {
	if g.Env.GOWORK != "" && g.Env.GOWORK != "off" {
		return g.Env.GOWORK, true
	}
	if name := g.Flag("modfile"); name != "" {
		return name, false
	}
	return g.Env.GOMOD, false
}

// A Failure is an error whose text is ready to be printed as it is, with the
// exit status to end with.
type Failure struct {
	Output string
	Status int
}

func (f *Failure) Error() string { return f.Output }

// output runs the go command and returns its standard output. If the command
// fails, the error is a [Failure]. Otherwise its warnings are dropped, because
// the build will repeat them.
func (g *Go) output(args ...string) ([]byte, error) {
	var stdout, complaint bytes.Buffer
	cmd := exec.Command(g.path, args...)
	cmd.Stdout = &stdout
	cmd.Env = append(cmd.Environ(), g.Line.Environ...)
	defer child.Tie(cmd)()
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the go command: %w", err)
	}
	for lines := bufio.NewReader(stderr); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		if strings.HasPrefix(line, "go: downloading ") {
			fmt.Fprint(g.progress, line)
		} else {
			complaint.WriteString(line)
		}
	}
	err = cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() && complaint.Len() > 0 {
		return nil, &Failure{complaint.String(), exit.ExitCode()}
	}
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return stdout.Bytes(), nil
}
