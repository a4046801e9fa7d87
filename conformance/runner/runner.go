// Package runner is the conformance suite as a program: the whole of cmd/ompconform.
//
// To run the suite on a plugin of your own, write a command that imports the plugin and calls
// [Main]. Do not import this package in any other program: it declares the cases' `declare target`
// variables on every device.
//
// runner.go has the command line. The cases run in workers, which are further processes of the same
// program: worker.go has the code that runs in a worker, and workers.go and process.go have the
// code that runs in the parent.
package runner

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	_ "github.com/omptarget-go/omptarget/conformance/internal/cases" // The cases register themselves with suite.Add.
	"github.com/omptarget-go/omptarget/conformance/internal/suite"
	"github.com/omptarget-go/omptarget/envcfg"
)

// Main runs the suite as the command line says, and exits: with status 1 if a case has
// failed or none has run, and 2 for bad usage. The program starts itself again to run
// the cases, so it must call Main before it does anything else.
func Main() {
	serveIfWorker()
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

const usage = `usage: ompconform [flags]

Ompconform runs LLVM's offloading tests, written as Go cases, on one device.

`

type options struct {
	list, verbose bool
	filter        *regexp.Regexp
	env           []string // NAME=value settings for the workers, which choose the plugin and the device
	locks         []string // the lock modes, each of which gets a run; "" means the environment's mode
	timeout       time.Duration
	json, junit   string
	log           string
}

var lockModes = []string{"off", "on", "mandatory"}

// set validates the value of an environment variable, and adds it to the workers' environment. A
// worker would only warn of a bad value, and then run on another device.
func (o *options) set(name, value string) error {
	if strings.TrimSpace(value) == "" {
		return errors.New("it is empty")
	}
	_, settings := envcfg.Parse(func(n string) (string, bool) { return value, n == name })
	for _, s := range settings {
		if s.Name == name && s.Warning != "" {
			return fmt.Errorf("it is no value of %s", name)
		}
	}
	o.env = append(o.env, name+"="+value)
	return nil
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	o := options{filter: regexp.MustCompile(""), locks: []string{""}}
	flags := flag.NewFlagSet("ompconform", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprint(stderr, usage)
		flags.PrintDefaults()
	}
	flags.BoolVar(&o.list, "list", false, "list the cases instead of running them")
	flags.BoolVar(&o.verbose, "v", false, "print a line for every case")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "how long one case may take")
	flags.StringVar(&o.json, "json", "", "write the results as JSON to this `file`")
	flags.StringVar(&o.junit, "junit", "", "write the results as JUnit XML to this `file`")
	flags.StringVar(&o.log, "log", "", "write what the cases print, such as the runtime's traces, to this `file`")
	flags.Func("run", "take only the cases whose names match this `regexp`", func(s string) (err error) {
		o.filter, err = regexp.Compile(s)
		return err
	})
	flags.Func("plugin", "use only the plugin with this `name`", func(s string) error {
		return o.set("OMPGO_PLUGINS", s)
	})
	flags.Func("device", "run on the device with this `number`, counted among the plugins in use", func(s string) error {
		if n, err := strconv.Atoi(s); err != nil || n < 0 {
			return errors.New("want a number from 0")
		}
		// Otherwise an MPI rank in the environment would choose the device in place of device 0.
		return errors.Join(o.set("OMP_DEFAULT_DEVICE", s), o.set("OMPGO_LOCAL_RANK", "0"))
	})
	flags.Func("lock", "the `mode` of "+lockVariable+": off, on, mandatory, or all in turn", func(s string) error {
		o.locks = []string{s}
		if s == "all" {
			o.locks = lockModes
		} else if !slices.Contains(lockModes, s) {
			return errors.New("want off, on, mandatory or all")
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; -run chooses cases", flags.Arg(0))
	case o.timeout <= 0:
		err = errors.New("-timeout must be positive")
	default:
		return o, nil
	}
	fmt.Fprintln(stderr, err)
	return o, err
}

func run(args []string, stdout, stderr io.Writer) (status int) {
	o, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	rows := slices.DeleteFunc(suite.All(), func(c *suite.Case) bool { return !o.filter.MatchString(c.Name()) })
	if o.list {
		err = listCases(stdout, rows)
	} else {
		err = runAll(o, slices.DeleteFunc(rows, func(c *suite.Case) bool { return c.Run == nil }), stdout)
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, errFailed) {
		fmt.Fprintln(stderr, "ompconform:", err)
	}
	return 1
}

var errFailed = errors.New("a case has failed") // It is not printed, as the console has shown the failures.

func runAll(o options, cases []*suite.Case, stdout io.Writer) error {
	device, err := describeDevice(o.env, o.timeout)
	if err != nil {
		return err
	}
	// A file that cannot be written is reported before the run, not after it.
	r := report{Device: device, Cases: []result{}}
	if err := r.write(o); err != nil {
		return err
	}
	log, err := os.Create(cmp.Or(o.log, os.DevNull))
	if err != nil {
		return err
	}
	defer log.Close()
	out := newConsole(stdout, o.verbose, len(cases)*len(o.locks))
	out.begin(device)
	for _, lock := range o.locks {
		w := newWorkers(o.env, lock, o.timeout, log)
		for _, c := range cases {
			out.starting(c.Name())
			res := w.run(c)
			r.add(res)
			out.ended(res)
		}
		if res, failed := w.close(); failed {
			r.add(res)
			out.ended(res)
		}
	}
	out.end(r)
	switch err := r.write(o); {
	case err != nil:
		return err
	case r.Failed > 0:
		return errFailed
	case r.Passed == 0:
		return errors.New("no case has run")
	}
	return nil
}
