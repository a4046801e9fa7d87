// Package atexit prints the reports of -check and -profile when a program ends. In such a build,
// ompgo defers Return in main, and replaces os.Exit and log.Fatal by the functions here. Do not
// call it yourself.
//
// This package is outside the module's promise of compatibility, and may change with every
// version: the code that uses it is never stored. It can be imported only because that code
// lies in the user's packages.
package atexit

import (
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/omptarget-go/omptarget/internal/runtime/observe/report"
)

// wrongData is the exit status when the checker has found an error. The race detector uses the
// same.
const wrongData = 66

// Return is deferred by main and TestMain.
func Return() {
	pc := make([]uintptr, 1)
	runtime.Callers(2, pc)
	switch caller, _ := runtime.CallersFrames(pc).Next(); caller.Function {
	case "runtime.Goexit": // The other goroutines go on.
	case "runtime.gopanic": // The runtime will print the panic and set the exit status.
		report.Finish()
	default:
		if report.Finish() {
			os.Exit(wrongData)
		}
	}
}

// Exit replaces os.Exit.
func Exit(status int) {
	if report.Finish() && status == 0 {
		status = wrongData
	}
	os.Exit(status)
}

// Fatal replaces log.Fatal. Fatalf and Fatalln likewise replace log.Fatalf and log.Fatalln.
func Fatal(v ...any)                 { fatal(fmt.Sprint(v...)) }
func Fatalf(format string, v ...any) { fatal(fmt.Sprintf(format, v...)) }
func Fatalln(v ...any)               { fatal(fmt.Sprintln(v...)) }

func fatal(message string) {
	_ = log.Output(3, message) // Package log drops this error too.
	Exit(1)
}
