package maptable_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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
				return c.run(t, c.plugins[0], c.forms[0])[len(c.steps)-1]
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
			t.Run(plugin+"-"+form, func(t *testing.T) {
				for i, got := range c.run(t, plugin, form) {
					if step := c.steps[i]; got != step.want {
						t.Errorf("%s:\n%s\n(-want +got)\n%s", step.pos, strings.TrimSpace(step.script),
							cmp.Diff(strings.Split(step.want, "\n"), strings.Split(got, "\n")))
					}
				}
			})
		}
	}
}

// run returns the output of each step.
func (c *rulesCase) run(t *testing.T, plugin, form string) (outputs []string) {
	m := rulesNewMachine(t, c.env, plugin, form)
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
	return outputs
}

// A rulesMachine is the state of one run of a case.
type rulesMachine struct {
	t   *testing.T
	pos string
	out strings.Builder
	raw bool // clauses take LLVM's untyped form

	runtime *target.Runtime
	device  *target.Device
	fake    *fakegpu.Plugin // nil on the generic plugin
	uploads int             // that a script has been told of

	log     bytes.Buffer
	verbose bool             // the log is printed, and not only the copies in it
	seen    []target.Mapping // every entry there has been, oldest first

	arena     []byte // what is left of it
	variables []rulesVariable
	mappers   map[string][]string
	regions   []func() error // their End
	line      int            // counts the constructs
	lastError error
}

func rulesNewMachine(t *testing.T, env map[string]string, plugin, form string) *rulesMachine {
	m := &rulesMachine{t: t, raw: form == "raw", arena: rulesNewArena(), mappers: map[string][]string{}}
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
	return m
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
