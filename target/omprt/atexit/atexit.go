// Package atexit is what ompgo puts at the ends of a program that it builds with -check or
// -profile. Do not call it yourself.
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

// wrongData is the exit status after an error of the checker's. It is the race detector's too.
const wrongData = 66

// Return is deferred by main and TestMain.
func Return() {
	pc := make([]uintptr, 1)
	runtime.Callers(2, pc)
	switch caller, _ := runtime.CallersFrames(pc).Next(); caller.Function {
	case "runtime.Goexit": // The other goroutines go on.
	case "runtime.gopanic": // The panic has its message and its status to come.
		report.Finish()
	default:
		if report.Finish() {
			os.Exit(wrongData)
		}
	}
}

// Exit stands for os.Exit.
func Exit(status int) {
	if report.Finish() && status == 0 {
		status = wrongData
	}
	os.Exit(status)
}

// Fatal stands for log.Fatal, and the next two for their namesakes.
func Fatal(v ...any)                 { fatal(fmt.Sprint(v...)) }
func Fatalf(format string, v ...any) { fatal(fmt.Sprintf(format, v...)) }
func Fatalln(v ...any)               { fatal(fmt.Sprintln(v...)) }

func fatal(message string) {
	_ = log.Output(3, message) // Package log drops this error too.
	Exit(1)
}
