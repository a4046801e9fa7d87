// Onstandin builds a program or tests with ompgo for a GPU, and runs them on that GPU's stand-in.
//
// Usage:
//
//	onstandin [-ompgo program] [-keep directory] [-seed n] [-unified] sm_NN|gfxNNN run|test [arguments of ompgo]
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

var (
	ompgo   = flag.String("ompgo", "ompgo", "the `program` that builds")
	keep    = flag.String("keep", "", "leave the kernels' C and images in this `directory`")
	seed    = flag.Uint64("seed", 0, "of the orders in which things happen")
	unified = flag.Bool("unified", false, "give the GPU unified shared memory")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("onstandin: ")
	flag.Parse()
	if flag.NArg() < 3 {
		log.Fatal("usage: onstandin [flags] sm_NN|gfxNNN run|test [arguments of ompgo]")
	}
	err := run(flag.Arg(0), flag.Arg(1), flag.Args()[2:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		log.Fatal(err)
	}
}

// run calls ompgo with -exec set to this program. Once ompgo has written the kernels' C, the go command
// starts this program again with the verb exec, and that builds the stand-in and runs the binary on it.
func run(arch, verb string, args []string) error {
	if verb == "exec" {
		return start(args, standin.Env(console{}, machine(arch)))
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir := *keep
	if dir == "" {
		dir, err = os.MkdirTemp("", "onstandin")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	again := fmt.Sprintf("-exec='%s' -keep '%s' -seed %d -unified=%v %s exec", self, dir, *seed, *unified, arch)
	return start(slices.Concat([]string{*ompgo, verb, "-offload-arch=" + arch, "-offload-keep=" + dir, again}, args), nil)
}

// machine returns the stand-in that the flags ask for.
func machine(arch string) standin.Config {
	switch c := standin.ForArch(arch, standin.KeptKernels(console{}, *keep), *seed).(type) {
	case standin.CUDA:
		c.PageableAccess = *unified
		return c
	case standin.ROCr:
		c.XNACK = *unified
		return c
	default:
		return c
	}
}

func start(args, env []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

// A console has the few methods of [testing.TB] that building a stand-in needs.
type console struct{ testing.TB }

func (console) Helper()                           {}
func (console) TempDir() string                   { return os.TempDir() }
func (console) Fatal(args ...any)                 { log.Fatal(args...) }
func (console) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (console) Skip(args ...any)                  { log.Fatal(args...) }
func (console) Skipf(format string, args ...any)  { log.Fatalf(format, args...) }
