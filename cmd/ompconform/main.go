// Ompconform runs the conformance suite on one device. The suite is LLVM's
// offloading tests, written as Go cases. The command is a single executable,
// and needs no Go installation where it runs.
//
// Usage:
//
//	ompconform [-list] [-run regexp] [-plugin name] [-device n] [-lock mode] [-json file] [-junit file] [-log file]
//
// Run "ompconform -h" for all flags.
package main

import (
	"github.com/omptarget-go/omptarget/conformance/runner"
	_ "github.com/omptarget-go/omptarget/plugins/amdgpu"
	_ "github.com/omptarget-go/omptarget/plugins/cuda"
)

func main() { runner.Main() }
