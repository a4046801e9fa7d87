package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
)

// A report holds the results of a whole run.
type report struct {
	started time.Time
	vendors []*vendor
}

// These are the goals for a GPU's plugin, against the bare driver: the least
// fraction of its rate for pinned copies, and the most extra time for a launch.
const (
	pinnedRateGoal = 0.98
	launchCostGoal = 2 * time.Microsecond
)

// directiveGoal is the goal for a loop with a directive, as a fraction of the
// speed of a kernel that was written by hand.
const directiveGoal = 0.95

var met = map[bool]string{true: "met", false: "MISSED"}

// verdict sums the run up in a sentence or two.
func (r *report) verdict() (text string, passed bool) {
	var steps, bad, devices int
	var standIns []string
	for _, v := range r.vendors {
		devices += len(v.devices)
		if v.standIn() {
			standIns = append(standIns, v.plugin)
		}
		for _, s := range v.steps {
			steps++
			if s.outcome == nil || s.outcome.err != nil {
				bad++
			}
		}
	}
	switch {
	case bad > 0:
		text = fmt.Sprintf("%d of %d steps have failed or not run.", bad, steps)
	case devices == 0:
		text = "No GPU was found, so nothing was tested."
	default:
		text, passed = fmt.Sprintf("All %d steps have passed.", steps), true
	}
	if standIns != nil {
		text += fmt.Sprintf(" The devices of %s were stand-ins, not hardware: their times say nothing of a GPU.", strings.Join(standIns, " and "))
	}
	return text, passed
}

// A page is a Markdown document that is being written.
type page struct{ strings.Builder }

func (p *page) paragraph(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }
func (p *page) row(cells ...string)                  { fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | ")) }

func (p *page) table(headings ...string) {
	p.WriteString("\n")
	p.row(headings...)
	p.row(slices.Repeat([]string{"---"}, len(headings))...)
}

func (r *report) write(file string) error {
	var p page
	p.WriteString("# Offload runtime: hardware report\n")
	verdict, _ := r.verdict()
	p.paragraph("**%s**", verdict)
	p.paragraph("Started %s and ran for %v, on %s/%s with %d cores. Revision %s, built with %s.", r.started.UTC().Format(time.RFC3339),
		time.Since(r.started).Round(time.Second), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), revision(), runtime.Version())
	for _, v := range r.vendors {
		v.write(&p)
	}
	return os.WriteFile(file, []byte(p.String()), 0o666)
}

func revision() string {
	name, changed := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				name = s.Value
			} else if s.Key == "vcs.modified" && s.Value == "true" {
				changed = " with changes"
			}
		}
	}
	return name + changed
}

func (v *vendor) write(p *page) {
	p.paragraph("## %s", v.plugin)
	if v.reason != "" && v.steps[0].outcome.err == nil {
		p.paragraph("No devices: %s", v.reason)
		return
	}
	p.table("Card", "Architecture", "Memory", "Unified memory", "Driver")
	for _, d := range v.devices {
		p.row(d.Name, d.Arch, fmt.Sprintf("%d MiB", d.Memory>>20), fmt.Sprint(d.UnifiedMemory), d.Driver)
	}
	var againstBare, againstDirect, againstHand []measurement
	p.table("Step", "Result", "Seconds")
	for _, s := range v.steps {
		took := ""
		if s.outcome != nil {
			took = fmt.Sprintf("%.1f", s.outcome.took.Seconds())
		}
		p.row(s.title, s.result(), took)
		for _, m := range s.measurements {
			if strings.HasPrefix(m.Work, stagingWork) {
				againstDirect = append(againstDirect, m)
			} else if m.Work == triadWork || m.Work == dotWork {
				againstHand = append(againstHand, m)
			} else {
				againstBare = append(againstBare, m)
			}
		}
	}
	if againstBare != nil {
		p.paragraph("### Against bare driver calls, on the first card")
		p.measurements("Runtime", "Bare driver", againstBare)
		if !v.standIn() {
			p.goals(againstBare)
		}
	}
	if againstHand != nil {
		p.paragraph("### Directives against kernels written by hand")
		p.measurements("Directive", "By hand", againstHand)
		if !v.standIn() {
			p.table("Goal", "Measured", "Result")
			for _, m := range againstHand {
				p.row(fmt.Sprintf("%s at %.0f%% of the kernel by hand", m.Work, 100*directiveGoal), fmt.Sprintf("%.1f%%", 100*m.speed()), met[m.speed() >= directiveGoal])
			}
		}
	}
	if againstDirect != nil {
		p.paragraph("### Pageable memory, staged against direct")
		p.measurements("Staged", "Direct", againstDirect)
		if !v.standIn() {
			p.paragraph("The best setting for this machine is `%s`.", bestThreshold(v.plugin, againstDirect))
		}
	}
	for _, s := range v.steps {
		if s.outcome != nil && s.outcome.err != nil && s.outcome.output != nil {
			p.paragraph("### Output of: %s", s.title)
			p.paragraph("    %s", strings.Join(abridge(s.outcome.output), "\n    "))
		}
	}
}

// abridge shortens a step's output. It keeps the first lines of the output and
// of each failed case, where a crash gives its cause, and the last lines.
func abridge(lines []string) (kept []string) {
	const head, tail = 40, 10
	start := 0
	for i, line := range lines {
		if strings.HasPrefix(line, "FAIL ") {
			start = i
		}
		if i-start < head || len(lines)-i <= tail {
			kept = append(kept, line)
		} else if i-start == head {
			kept = append(kept, "[...]")
		}
	}
	return kept
}

// speed returns our speed relative to the baseline. It is above 1 if ours is
// faster.
func (m measurement) speed() float64 { return float64(m.Base) / float64(max(m.Ours, 1)) }

func (p *page) measurements(ours, base string, list []measurement) {
	p.table("Work", "Bytes", ours, base, "Speed")
	for _, m := range list {
		cell := func(d time.Duration) string {
			text := fmt.Sprintf("%.2f µs", float64(d)/float64(time.Microsecond))
			if m.Bytes > 0 {
				text += fmt.Sprintf(", %.2f GB/s", float64(m.Bytes)/float64(max(d, 1)))
			}
			return text
		}
		p.row(m.Work, m.Bytes.String(), cell(m.Ours), cell(m.Base), fmt.Sprintf("%.1f%%", 100*m.speed()))
	}
}

// goals writes the table of goals. It judges pinned copies by the largest size,
// where the fixed cost of a call no longer matters.
func (p *page) goals(list []measurement) {
	var largest envcfg.Bytes
	for _, m := range list {
		if strings.HasPrefix(m.Work, pinnedWork) {
			largest = max(largest, m.Bytes)
		}
	}
	p.table("Goal", "Measured", "Result")
	for _, m := range list {
		if strings.HasPrefix(m.Work, pinnedWork) && m.Bytes == largest {
			p.row(fmt.Sprintf("%s at %.0f%% of the bare rate", m.Work, 100*pinnedRateGoal), fmt.Sprintf("%.1f%%", 100*m.speed()), met[m.speed() >= pinnedRateGoal])
		} else if extra := m.Ours - m.Base; m.Work == launchWork {
			p.row(fmt.Sprintf("%s at most %v above the bare time", m.Work, launchCostGoal), extra.String(), met[extra <= launchCostGoal])
		}
	}
}

// bestThreshold returns the staging setting that is best over all the measured
// sizes. A size's loss is its time under the setting divided by the faster of
// its two times, and the best setting has the least total loss. At and above
// the threshold, CUDA stages and AMDGPU copies directly.
func bestThreshold(plugin string, list []measurement) string {
	variable, stagesLarge := "OMPGO_CUDA_STAGING_THRESHOLD", true
	if plugin == "amdgpu" {
		variable, stagesLarge = "LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES", false
	}
	loss := func(threshold envcfg.Bytes) (sum float64) {
		for _, m := range list {
			took := m.Base
			if (m.Bytes >= threshold) == stagesLarge {
				took = m.Ours
			}
			sum += float64(took) / float64(max(min(m.Ours, m.Base), 1))
		}
		return sum
	}
	best, value := envcfg.Unlimited, "unlimited"
	for _, m := range list {
		if loss(m.Bytes) < loss(best) {
			best, value = m.Bytes, fmt.Sprint(uint64(m.Bytes))
		}
	}
	return variable + "=" + value
}
