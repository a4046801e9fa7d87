package main

import (
	"errors"

	"github.com/omptarget-go/omptarget/internal/build/gocmd"
	"github.com/omptarget-go/omptarget/internal/build/offload"
	"github.com/omptarget-go/omptarget/internal/front/instrument"
)

const toolFlagsDoc = `With these flags the program prints a report on standard error as it ends, and writes
it as JSON to the file that OMPGO_REPORT_JSON names.

	-check
		Find mapping bugs. Kernels stay Go code, and run on the CPU devices.
		If the program has read wrong data, an exit status of 0 becomes 66.
	-profile
		List the time and bytes of each directive, and the copies and
		allocations that were waste.`

// readTools returns the tools that a command line asks for. For -check it
// changes the request so that kernels are not compiled.
func readTools(line gocmd.Line, request *offload.Request) (tools instrument.Tools, err error) {
	tools.Check, err = line.Bool(gocmd.CheckFlag)
	if err != nil {
		return tools, err
	}
	if tools.Check {
		if list, given := line.Lookup(gocmd.ArchFlag); given && len(request.Archs) != 0 {
			return tools, errors.New("-check needs kernels that are Go code, so it cannot go with -offload-arch=" + list)
		}
		*request = offload.Request{Given: true}
	}
	tools.Profile, err = line.Bool(gocmd.ProfileFlag)
	return tools, err
}
