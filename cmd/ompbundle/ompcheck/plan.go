package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/rtl"
)

// A vendor is one plugin's part of the report.
type vendor struct {
	plugin  string
	devices []rtl.Info
	reason  string  // why there are no devices
	steps   []*step // the first is that of findDevices; plan adds the rest
}

// A step is one check or benchmark, which runs as a process of its own.
type step struct {
	title   string
	weight  int // the relative size of its share of the time
	command []string
	env     []string
	summary string // the file in which ompconform counts its cases

	outcome      *outcome // nil until it has run
	note         string   // shown after the result: why it was skipped, or its counts of cases
	measurements []measurement
}

const lockVariable = "LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS"

var lockModes = []string{"off", "on", "mandatory"}

func (v *vendor) newStep(title string, weight int, lock string, command ...string) *step {
	s := &step{title: title, weight: weight, command: command, env: []string{"OMPGO_PLUGINS=" + v.plugin,
		"OMP_TARGET_OFFLOAD=mandatory", "OMP_DEFAULT_DEVICE=0", lockVariable + "=" + lock}}
	v.steps = append(v.steps, s)
	return s
}

// plan adds the steps for a vendor with devices. The longest steps come last,
// so that they get the time that the others have not used.
func (v *vendor) plan(o options, scratch string) {
	for _, lock := range lockModes {
		v.newStep("contract checker, lock "+lock, 2, lock, o.self, "-step", "contract")
	}
	for _, b := range benchmarks {
		v.newStep("benchmark: "+b.name, 2, "off", o.self, "-step", b.name, fmt.Sprint("-short=", o.short))
	}
	// A conformance case gets a long timeout, because the first kernel of each Go package may have
	// to wait while the driver compiles and caches the PTX.
	for _, lock := range lockModes {
		summary := filepath.Join(scratch, v.plugin+"-"+lock+".json")
		s := v.newStep("conformance suite, lock "+lock, 3, lock, o.file("ompconform"), "-lock", lock,
			"-run", o.cases, "-timeout", "90s", "-json", summary)
		s.summary = summary
	}
}

// checkAll runs all the steps. It rewrites the report after each, so that there
// is a report however the run ends.
func checkAll(ctx context.Context, o options) error {
	r := &report{started: time.Now()}
	deadline := r.started.Add(o.limit)
	if err := r.write(o.report); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "ompcheck")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	var pending []*step
	for _, plugin := range plugins {
		v := &vendor{plugin: plugin}
		r.vendors = append(r.vendors, v)
		v.findDevices(ctx, o)
		if len(v.devices) > 0 {
			v.plan(o, scratch)
			pending = append(pending, v.steps[1:]...)
		}
	}
	for _, v := range r.vendors {
		for _, s := range v.steps[1:] {
			if ctx.Err() != nil {
				break
			}
			s.run(ctx, timeBudget(pending, time.Until(deadline)))
			pending = pending[1:]
			fmt.Printf("%s: %s: %s\n", v.plugin, s.title, s.result())
			if err := r.write(o.report); err != nil {
				return err
			}
		}
	}
	if err := r.write(o.report); err != nil {
		return err
	}
	verdict, passed := r.verdict()
	verdict += " The report is " + o.report
	if !passed {
		return errors.New(verdict)
	}
	fmt.Println(verdict)
	return nil
}

// timeBudget returns the time limit for the first of the pending steps. Most
// steps use little of their time, so a step may take up to twice its fair
// share. It must still leave the other steps half of their fair shares, and
// each of them enough time to start a driver.
func timeBudget(pending []*step, left time.Duration) time.Duration {
	total := 0
	for _, s := range pending {
		total += s.weight
	}
	fair := left * time.Duration(pending[0].weight) / time.Duration(total)
	steps := time.Duration(len(pending))
	startup := min(5*time.Second, left/steps) // what each step needs to start a driver
	return min(2*fair, (left+fair)/2, left-(steps-1)*startup)
}

// findDevices runs the first step, which lists the vendor's devices.
func (v *vendor) findDevices(ctx context.Context, o options) {
	s := v.newStep("find the devices", 0, "off", o.self, "-step", "devices")
	s.run(ctx, o.limit/10)
	for _, m := range s.outcome.messages {
		v.devices, v.reason = m.Devices, m.Reason
	}
}

func (s *step) run(ctx context.Context, budget time.Duration) {
	s.outcome = execute(ctx, budget, s.env, s.command)
	for _, m := range s.outcome.messages {
		if m.Measurement != nil {
			s.measurements = append(s.measurements, *m.Measurement)
		} else if m.Reason != "" {
			s.note = m.Reason
		}
	}
	var counts struct{ Passed, Failed, Skipped int }
	if text, err := os.ReadFile(s.summary); err == nil && json.Unmarshal(text, &counts) == nil && counts.Passed+counts.Failed+counts.Skipped > 0 {
		s.note = fmt.Sprintf("%d passed, %d failed, %d skipped", counts.Passed, counts.Failed, counts.Skipped)
	}
}

func (s *step) result() string {
	text := "passed"
	switch {
	case s.outcome == nil:
		return "not run"
	case s.outcome.err != nil:
		text = "FAILED: " + s.outcome.err.Error()
	}
	if s.note != "" {
		text += " (" + s.note + ")"
	}
	return text
}

// standIn reports whether any of the vendor's devices belongs to a stand-in driver, and so is not
// hardware.
func (v *vendor) standIn() bool {
	for _, d := range v.devices {
		if strings.Contains(strings.ToLower(d.Name+d.Driver), "stand-in") {
			return true
		}
	}
	return false
}
