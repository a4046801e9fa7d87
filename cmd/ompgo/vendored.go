//go:build vendored

package main

// This file is never built. "go mod vendor" ignores build tags, so these
// imports make it copy the packages that builds with -check and -profile need.
// ompgo itself must not link them, because linking them turns the tools on.
import (
	_ "github.com/omptarget-go/omptarget/target/omprt/atexit"
	_ "github.com/omptarget-go/omptarget/target/omprt/checked"
	_ "github.com/omptarget-go/omptarget/target/omprt/profiled"
)
