package maptable_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/internal/runtime/maptable"

	"github.com/cockroachdb/datadriven"
	"github.com/google/go-cmp/cmp"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/testutil/fakegpu"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
	"github.com/omptarget-go/omptarget/target"
)

// TestRules runs the scripts in testdata/rules. The language is described in testdata/rules.md.
func TestRules(t *testing.T) {
	datadriven.Walk(t, filepath.Join("testdata", "rules"), func(t *testing.T, path string) {
		// The cases are read first and run afterwards, so that one failure hides no other.
		var cases []*rulesCase
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			step := rulesStep{pos: d.Pos, script: d.Input, want: d.Expected}
			if d.Cmd == "case" {
				cases = append(cases, rulesReadCase(t, d))
			} else if len(cases) == 0 {
				d.Fatalf(t, "%s stands before the first case", d.Cmd)
			} else {
				first := d.Cmd
				for _, arg := range d.CmdArgs {
					first += " " + arg.String()
				}
				step.script = first + "\n" + d.Input
			}
			c := cases[len(cases)-1]
			c.steps = append(c.steps, step)
			if d.Rewrite {
				outputs, _ := c.run(t, c.plugins[0], c.forms[0], generalPath)
				return outputs[len(c.steps)-1]
			}
			return d.Expected
		})
		if len(cases) == 0 {
			t.Fatal("the file has no case")
		}
		for _, c := range cases {
			t.Run(c.name, c.check)
		}
	})
}

// A rulesCase is a script that starts from a new runtime.
type rulesCase struct {
	name           string
	plugins, forms []string
	env            map[string]string
	fast           []string // the fast paths that the case must take where they are on
	steps          []rulesStep
}

// A rulesStep is some commands, one to a line, and their output.
type rulesStep struct{ pos, script, want string }

func rulesReadCase(t *testing.T, d *datadriven.TestData) *rulesCase {
	if len(d.CmdArgs) == 0 {
		d.Fatalf(t, "the case has no name")
	}
	c := &rulesCase{name: d.CmdArgs[0].Key, plugins: []string{"generic", "gpu", "bare"}, forms: []string{"typed", "raw"},
		env: map[string]string{"OMPGO_GENERIC_DEVICES": "2"}} // as many as fakegpu has
	_, settings := envcfg.Parse(func(string) (string, bool) { return "", false })
	for _, arg := range d.CmdArgs[1:] {
		among := func(all []string) bool {
			return len(arg.Vals) != 0 && !slices.ContainsFunc(arg.Vals, func(v string) bool { return !slices.Contains(all, v) })
		}
		switch {
		case arg.Key == "on" && among(c.plugins):
			c.plugins = arg.Vals
		case arg.Key == "form" && among(c.forms):
			c.forms = arg.Vals
		case arg.Key == "fast" && among([]string{"enter", "exit", "launch"}):
			c.fast = arg.Vals
		case len(arg.Vals) == 1 && slices.ContainsFunc(settings, func(s envcfg.Setting) bool { return s.Name == arg.Key }):
			c.env[arg.Key] = arg.Vals[0]
		default:
			d.Fatalf(t, "bad option %v", arg)
		}
	}
	return c
}

func (c *rulesCase) check(t *testing.T) {
	for _, plugin := range c.plugins {
		for _, form := range c.forms {
			for _, p := range bothPaths {
				t.Run(plugin+"-"+form+"-"+string(p), func(t *testing.T) { c.checkRun(t, plugin, form, p) })
			}
		}
	}
}

func (c *rulesCase) checkRun(t *testing.T, plugin, form string, p path) {
	outputs, taken := c.run(t, plugin, form, p)
	for i, got := range outputs {
		if step := c.steps[i]; got != step.want {
			t.Errorf("%s:\n%s\n(-want +got)\n%s", step.pos, strings.TrimSpace(step.script),
				cmp.Diff(strings.Split(step.want, "\n"), strings.Split(got, "\n")))
		}
	}
	if p == generalPath {
		if taken != (maptable.FastPathCounts{}) {
			t.Errorf("the run on the general path has taken fast paths: %+v", taken)
		}
		return
	}
	counts := map[string]uint64{"enter": taken.Enters, "exit": taken.Exits, "launch": taken.Launches}
	for _, name := range c.fast {
		if counts[name] == 0 {
			t.Errorf("no %s has taken its fast path: %+v", name, taken)
		}
	}
}

// run returns the output of each step, and how often the case has taken each fast path.
func (c *rulesCase) run(t *testing.T, plugin, form string, p path) (outputs []string, taken maptable.FastPathCounts) {
	m := &rulesMachine{t: t, raw: form == "raw", path: p, arena: rulesNewArena(), mappers: map[string][]string{}}
	defer m.watcher.watch(m.prepareTable)()
	m.start(c.env, plugin)
	defer func() {
		if err := m.runtime.Close(); err != nil { // Here fakegpu reports what is left behind.
			t.Errorf("Close: %v", err)
		}
	}()
	for _, step := range c.steps {
		m.pos = step.pos
		for line := range strings.Lines(step.script) {
			if words := strings.Fields(line); len(words) != 0 {
				m.execute(words[0], words[1:])
			}
		}
		outputs = append(outputs, m.out.String())
		m.out.Reset()
	}
	m.watcher.drain(&taken)
	return outputs, taken
}

// A rulesMachine is the state of one run of a case.
type rulesMachine struct {
	t   *testing.T
	pos string
	out strings.Builder
	raw bool // clauses take LLVM's untyped form

	path    path
	watcher tableWatcher

	runtime *target.Runtime
	device  *target.Device
	fake    *fakegpu.Plugin // nil on the generic plugin
	uploads int             // how many of them the script has printed

	log     bytes.Buffer
	verbose bool             // the log is printed, and not only the copies in it
	seen    []target.Mapping // every entry there has been, oldest first

	arena     []byte // the room that is left for variables
	variables []rulesVariable
	mappers   map[string][]string
	regions   []func() error // the End of each open region
	line      int            // counts the constructs
	meanwhile []string       // a command for the next kernel to run before its statements
	lastError error
}

// start creates the runtime.
func (m *rulesMachine) start(env map[string]string, plugin string) {
	t := m.t
	cfg, settings := envcfg.Parse(func(name string) (string, bool) { v, ok := env[name]; return v, ok })
	for _, s := range settings {
		if s.Warning != "" {
			m.print("warning %s is %s", s.Name, s.Value)
		}
	}
	m.verbose = cfg.Info != 0
	if !m.verbose {
		cfg.Info = envcfg.InfoTransfers
	}
	provider := generic.Provider()
	if plugin != "generic" && cfg.GenericDevices != 0 {
		m.fake = fakegpu.New(t)
		m.fake.Bare, m.fake.Memory = plugin == "bare", uintptr(cfg.GenericMemory)
		provider = m.fake.Provider()
	}
	var err error
	m.runtime, err = target.New(target.Config{Config: cfg, Providers: []rtl.Provider{provider}, Log: &m.log})
	if err != nil {
		t.Fatal(err)
	}
	m.choose(m.runtime.DefaultDevice())
	if m.path == fastPaths && !m.verbose {
		// The construct that opens a device never takes a fast path. The script reports any failure.
		_ = m.device.Enter()
	}
}

// prepareTable lets a table take the fast paths, in a run that is meant to. The scripts print the
// copies that the runtime traces, and tracing turns the fast paths off. So it exempts the trace of
// copies, and records the copies of the one-clause path at its device. A case that prints the
// trace itself stays on the general path.
func (m *rulesMachine) prepareTable(table *maptable.Table) {
	if m.path == fastPaths && !m.verbose {
		table.KeepFastPathsUnder(envcfg.InfoTransfers)
		table.WrapStreams(func(pool maptable.StreamPool) maptable.StreamPool { return rulesStreams{pool, &m.log} })
	}
}

// setInfo makes the script print the given traces from now on.
func (m *rulesMachine) setInfo(flags envcfg.InfoFlags) {
	m.verbose = true
	m.runtime.SetInfo(flags)
	for _, table := range m.watcher.tables {
		table.KeepFastPathsUnder(0)
	}
}

// rulesStreams lends devices that write a line to the log for each copy, as the trace does.
type rulesStreams struct {
	pool maptable.StreamPool
	log  *bytes.Buffer
}

type rulesStream struct {
	maptable.Device
	log *bytes.Buffer
}

func (s rulesStreams) Get() maptable.Device  { return rulesStream{s.pool.Get(), s.log} }
func (s rulesStreams) Put(d maptable.Device) { s.pool.Put(d.(rulesStream).Device) }

func (s rulesStream) Upload(dst rtl.Ptr, src []byte, slack uintptr) error {
	fmt.Fprintf(s.log, "Copying data from host to device, HstPtr=%s, Size=%d\n", info.Address(raw.Address(src)), len(src))
	return s.Device.Upload(dst, src, slack)
}

func (s rulesStream) Download(dst []byte, src rtl.Ptr, slack uintptr) error {
	fmt.Fprintf(s.log, "Copying data from device to host, HstPtr=%s, Size=%d\n", info.Address(raw.Address(dst)), len(dst))
	return s.Device.Download(dst, src, slack)
}

// choose makes d the device of later commands. If there is none, that is the host.
func (m *rulesMachine) choose(d *target.Device, err error) {
	m.device = d
	if err != nil {
		m.device = m.runtime.Host()
		m.report(err)
	}
}

func (m *rulesMachine) print(format string, args ...any) { fmt.Fprintf(&m.out, format+"\n", args...) }

// need ends the test if the script itself is wrong.
func (m *rulesMachine) need(ok bool, format string, args ...any) {
	if !ok {
		m.t.Fatalf("%s: %s", m.pos, fmt.Sprintf(format, args...))
	}
}
