// Findpass names the first pass of the kernel compiler that changes what a kernel computes, on inputs that it
// makes up. It exits with status 1 if it finds one.
//
// Usage:
//
//	findpass [build flags] [packages]
package main

import (
	"fmt"
	"os"

	"github.com/omptarget-go/omptarget/internal/testutil/irinterp"
	"github.com/omptarget-go/omptarget/internal/testutil/oracle"
)

func main() {
	o := oracle.Oracle{Inputs: oracle.MadeUpInputs}
	_, err := oracle.Compile(os.Args[1:], o.Observe)
	for _, finding := range o.Findings {
		fmt.Println(finding)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "findpass:", err)
		os.Exit(2)
	}
	if o.Findings != nil {
		os.Exit(1)
	}
	fmt.Printf("no pass has changed an outcome, in %d runs that returned and %d that panicked\n", o.Endings[irinterp.Returned], o.Endings[irinterp.Panicked])
}
