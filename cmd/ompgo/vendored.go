//go:build vendored

package main

// "go mod vendor" heeds every build tag, and so copies these for builds with -check and -profile.
// Ompgo itself must not link them, as that turns the tools on.
import (
	_ "github.com/omptarget-go/omptarget/target/omprt/atexit"
	_ "github.com/omptarget-go/omptarget/target/omprt/checked"
	_ "github.com/omptarget-go/omptarget/target/omprt/profiled"
)
