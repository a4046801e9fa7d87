package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A program is a command that runs the workload named by its last argument.
type program struct {
	command   []string
	libraries string // its LD_LIBRARY_PATH
}

type measurement struct {
	value float64 // in the workload's unit
	peak  float64 // MiB of resident memory, or NaN if the program does not report it
}

// measureInTurn runs the programs in turn several times, and returns the median
// measurement of each.
func measureInTurn(w workload, programs ...program) ([]measurement, error) {
	n := *runs
	if w == startup {
		n *= 21
	}
	taken := make([][]measurement, len(programs))
	for range n {
		for i, p := range programs {
			m, err := p.measure(w)
			if err != nil {
				return nil, fmt.Errorf("%s of %s: %w", w.name, filepath.Base(p.command[0]), err)
			}
			taken[i] = append(taken[i], m)
		}
	}
	medians := make([]measurement, len(programs))
	for i, list := range taken {
		slices.SortFunc(list, func(a, b measurement) int { return cmp.Compare(a.value, b.value) })
		medians[i] = list[n/2]
	}
	return medians, nil
}

// measure runs one workload in a new process.
func (p program) measure(w workload) (measurement, error) {
	cmd := exec.Command(p.command[0], append(slices.Clone(p.command[1:]), w.name)...)
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+p.libraries)
	start := time.Now()
	out, err := cmd.Output()
	if err != nil || w == startup {
		return measurement{value: float64(time.Since(start).Microseconds())}, err
	}
	var name, unit string
	m := measurement{peak: math.NaN()}
	if n, _ := fmt.Fscan(strings.NewReader(string(out)), &name, &m.value, &unit, &m.peak); n < 3 || name != w.name {
		return m, fmt.Errorf("it printed %q", out)
	}
	return m, nil
}
