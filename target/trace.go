package target

import (
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/info"
	"github.com/omptarget-go/omptarget/mapping"
)

// traceArguments lists a construct's clauses in LLVM's format, typing slip included.
func (o *op) traceArguments() {
	heading := "Entering OpenMP data region with being_mapper"
	switch o.verb {
	case exitData, endRegion:
		heading = "Exiting OpenMP data region with end_mapper"
	case update:
		heading = "Updating data within the OpenMP data region with update_mapper"
	case launch:
		heading = "Entering OpenMP kernel"
	}
	var lines []string
	for n := range o.construct.Len() {
		cl := o.construct.Clause(n)
		if cl == nil {
			continue
		}
		kind, implicit := MapType(cl.Type)&(ToFrom|Private), ""
		word := kind.String()
		if kind == Alloc && cl.Size == 0 {
			word = "use_address"
		}
		if cl.Type&mapping.Implicit != 0 {
			implicit = "(implicit)"
		}
		lines = append(lines, info.Line(envcfg.InfoArguments, o.device.num, "%s(%s)[%d] %s", word, info.Name(cl.Name), cl.Size, implicit))
	}
	o.device.runtime.log.Write(info.Line(envcfg.InfoArguments, o.device.num, "%s at %s with %d arguments:",
		heading, info.Position(o.site.Source()), len(lines)) + strings.Join(lines, ""))
}

func (k *kernelRun) traceLaunch() {
	mode := "Generic"
	if k.size.hasLoop || k.launch.Threads > 1 {
		mode = "SPMD"
	}
	k.device.runtime.log.Printf(envcfg.InfoKernel, k.device.num, "Launching kernel %s with [%d,1,1] blocks and [%d,1,1] threads in %s mode",
		k.launch.Kernel.Name, k.launch.Teams, k.launch.Threads, mode)
}
