package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/rtl"
)

const hangVariable = "OMPCHECK_TEST_HANG"

func TestMain(m *testing.M) {
	if ready := os.Getenv(hangVariable); ready != "" {
		fmt.Println("before the hang")
		if (message{Measurement: &measurement{Work: "some"}}).send() != nil || os.WriteFile(ready, nil, 0o666) != nil {
			os.Exit(1)
		}
		time.Sleep(time.Hour)
	}
	m.Run()
}

func TestStepThatHangsIsStopped(t *testing.T) {
	ready := t.TempDir() + "/ready"
	s := &step{command: os.Args[:1], env: []string{hangVariable + "=" + ready}}
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for _, err := os.Stat(ready); err != nil && ctx.Err() == nil; _, err = os.Stat(ready) {
			time.Sleep(time.Millisecond)
		}
	}()
	s.run(ctx, time.Hour)
	if s.result() != "FAILED: interrupted" || len(s.measurements) != 1 || !slices.Equal(s.outcome.output, []string{"before the hang"}) {
		t.Errorf("%s, with %+v", s.result(), s.outcome)
	}
	s.run(t.Context(), 10*time.Millisecond)
	if s.result() != "FAILED: stopped after its budget of 10ms" {
		t.Error(s.result())
	}
}

func TestEveryStepGetsTimeThoughAllUseTheirs(t *testing.T) {
	var pending []*step
	for _, plugin := range plugins {
		v := vendor{plugin: plugin}
		v.plan(options{}, "")
		pending = append(pending, v.steps...)
	}
	for left := 7 * time.Minute; len(pending) > 0; pending = pending[1:] {
		budget := timeBudget(pending, left)
		left -= budget
		if budget < 5*time.Second || left < 0 {
			t.Fatalf("%s gets %v, and leaves %v", pending[0].title, budget, left)
		}
	}
}

func TestReportOnHardwareJudgesTheGoals(t *testing.T) {
	const us = time.Microsecond
	v := &vendor{plugin: "cuda", devices: []rtl.Info{{Name: "a card"}}}
	v.steps = []*step{{outcome: &outcome{}, measurements: []measurement{
		{"pinned upload", 4 << 10, 20 * us, 10 * us},
		{"pinned upload", 1 << 20, 101 * us, 100 * us},
		{"pinned download", 1 << 20, 103 * us, 100 * us},
		{launchWork, 0, 7 * us, 5 * us},
		{triadWork, 1 << 20, 104 * us, 100 * us},
		{dotWork, 1 << 20, 110 * us, 100 * us},
		{"staged upload", 64 << 10, 20 * us, 10 * us},
		{"staged upload", 1 << 20, 70 * us, 100 * us},
	}}}
	var p page
	v.write(&p)
	for _, want := range []string{
		"| pinned upload at 98% of the bare rate | 99.0% | met |",
		"| pinned download at 98% of the bare rate | 97.1% | MISSED |",
		"| launch and wait at most 2µs above the bare time | 2µs | met |",
		"| directive: triad at 95% of the kernel by hand | 96.2% | met |",
		"| directive: dot at 95% of the kernel by hand | 90.9% | MISSED |",
		"`OMPGO_CUDA_STAGING_THRESHOLD=1048576`",
	} {
		if !strings.Contains(p.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &p)
		}
	}
	if text, passed := (&report{vendors: []*vendor{v}}).verdict(); !passed || strings.Contains(text, "stand-in") {
		t.Error(text)
	}
}

func TestLongOutputKeepsEveryFailure(t *testing.T) {
	stack := slices.Repeat([]string{"frame"}, 500)
	kept := abridge(slices.Concat([]string{"FAIL first"}, stack, []string{"FAIL second", "its cause"}, stack, []string{"the sum"}))
	count := len(kept)
	kept = slices.DeleteFunc(kept, func(line string) bool { return line == "frame" })
	if want := []string{"FAIL first", "[...]", "FAIL second", "its cause", "[...]", "the sum"}; count > 100 || !slices.Equal(kept, want) {
		t.Errorf("%d lines are kept, among them %q", count, kept)
	}
}

func TestBestThreshold(t *testing.T) {
	stagedWinsUpTo := func(limit envcfg.Bytes) (list []measurement) {
		for size := envcfg.Bytes(1); size <= 8; size *= 2 {
			list = append(list, measurement{Bytes: size, Ours: 10, Base: map[bool]time.Duration{true: 20, false: 5}[size <= limit]})
		}
		return list
	}
	for _, c := range []struct {
		plugin string
		limit  envcfg.Bytes
		want   string
	}{{"amdgpu", 2, "_BYTES=4"}, {"amdgpu", 8, "_BYTES=unlimited"}, {"cuda", 8, "_THRESHOLD=1"}, {"cuda", 0, "_THRESHOLD=unlimited"}} {
		if got := bestThreshold(c.plugin, stagedWinsUpTo(c.limit)); !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
