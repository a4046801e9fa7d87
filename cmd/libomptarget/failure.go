//go:build linux

package main

// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/omptarget-go/omptarget/internal/runtime/info"
	"github.com/omptarget-go/omptarget/target"
)

// report prints a line with one of LLVM's prefixes.
func report(kind, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "omptarget %s: %s\n", kind, fmt.Sprintf(format, args...))
}

func abort(code int, format string, args ...any) {
	report(fmt.Sprint("fatal error ", code), format, args...)
	C.abort()
}

// reportError prints one of the runtime's errors, as having happened at where.
func reportError(where string, err error) {
	text := err.Error()
	if e, ok := errors.AsType[*target.Error](err); ok {
		text = strings.Replace(text, fmt.Sprintf("omptarget: %v: ", e.Source), "", 1)
	}
	text = strings.NewReplacer("uint8 data", "memory", "untyped data", "data").Replace(withoutGoLines(text))
	report("error", "%s: %s", where, text)
}

// withoutGoLines drops each " at x.go:1" from a message. The runtime sees this package as the
// caller of the routines, and its lines would tell a C programmer nothing.
func withoutGoLines(text string) string {
	for {
		before, after, found := strings.Cut(text, ".go:")
		start := max(strings.LastIndex(before, " at "), strings.LastIndex(before, " from "))
		if !found || start < 0 {
			return text
		}
		text = before[:start] + strings.TrimLeft(after, "0123456789")
	}
}

// failConstruct prints the lines that LLVM prints for a failed construct, adds the runtime's own
// error among them, and aborts.
func failConstruct(source *target.Source, isUpdate bool, err error) {
	if e, ok := errors.AsType[*target.Error](err); ok {
		if c := e.Conflict; c != nil && errors.Is(err, target.ErrOverlap) {
			report("message", "explicit extension not allowed: host address specified is %s (%d bytes), but device allocation maps to host at %s (%d bytes)",
				info.Address(e.Host), e.Size, info.Address(c.Host), c.Size)
		}
		modifier := "map type"
		if isUpdate {
			modifier = "motion"
		}
		if errors.Is(err, target.ErrNotPresent) {
			report("message", "device mapping required by 'present' %s modifier does not exist for host address %s (%d bytes)",
				modifier, info.Address(e.Host), e.Size)
		}
	}
	reportError(source.String(), err)
	if source.File == "" {
		report("error", "Source location information not present. Compile with -g or -gline-tables-only.")
	} else {
		fmt.Fprintf(os.Stderr, "%s: ", info.Position(*source))
	}
	abort(1, "failure of target construct while offloading is mandatory")
}

// explainFault is deferred by the calls that touch the program's memory. It reports a bad address
// as the program's mistake, instead of a dump of Go's goroutines. source is nil in a routine.
func explainFault(source *target.Source) {
	value := recover()
	if value == nil {
		return
	}
	fault, ok := value.(runtime.Error)
	if !ok || !strings.Contains(fault.Error(), "invalid memory address") {
		panic(value)
	}
	err := errors.New("the memory near address 0 cannot be read or written")
	if at, ok := fault.(interface{ Addr() uintptr }); ok {
		err = fmt.Errorf("the memory at %#x cannot be read or written", at.Addr())
	}
	if source == nil {
		abort(1, "%v", err)
	}
	failConstruct(source, false, err)
}
