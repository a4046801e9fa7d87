package target

import (
	"strings"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/runtime/info"
)

// traceArguments logs a construct's clauses in LLVM's format. "being_mapper" is LLVM's own
// misspelling.
func (o *op) traceArguments() {
	heading := "Entering OpenMP data region with being_mapper"
	switch o.kind {
	case exitData, endRegion:
		heading = "Exiting OpenMP data region with end_mapper"
	case update:
		heading = "Updating data within the OpenMP data region with update_mapper"
	case launch:
		heading = "Entering OpenMP kernel"
	}
	var lines []string
	add := func(t MapType, name string, size uintptr) {
		word, implicit := (t & (ToFrom | Private)).String(), ""
		switch {
		case t&rawAttach != 0:
			word = "attach"
		case t&rawLiteral != 0:
			word = "firstprivate"
		case t&(ToFrom|Private) == 0 && size == 0:
			word = "use_address"
		}
		if t&Implicit != 0 {
			implicit = "(implicit)"
		}
		lines = append(lines, info.Line(envcfg.InfoArguments, o.device.num, "%s(%s)[%d] %s", word, info.Name(name), size, implicit))
	}
	for n, raw := 0, o.raw; n < o.construct.Len() || len(raw) > 0; {
		if len(raw) > 0 && raw[0].first == n {
			for _, a := range raw[0].args {
				add(a.Type, a.Name, a.Size)
			}
			n, raw = raw[0].last, raw[1:]
			continue
		}
		cl := o.construct.Clause(n)
		add(MapType(cl.Type), cl.Name, cl.Size)
		n++
	}
	if o.kernel != nil {
		for cl := range o.kernel.implicit.Clauses() {
			add(MapType(cl.Type), cl.Name, cl.Size)
		}
	}
	o.device.runtime.log.Write(info.Line(envcfg.InfoArguments, o.device.num, "%s at %s with %d arguments:",
		heading, info.Position(o.site.Source()), len(lines)) + strings.Join(lines, ""))
}

// traceLaunch logs the launch size in LLVM's format, and the architecture of a compiled form.
func (k *kernelRun) traceLaunch() {
	mode := "Generic"
	if k.size.hasLoop || k.launch.Threads > 1 {
		mode = "SPMD"
	}
	k.device.runtime.log.Printf(envcfg.InfoKernel, k.device.num, "Launching kernel %s with [%d,1,1] blocks and [%d,1,1] threads in %s mode",
		k.launch.Kernel.Name, k.launch.Teams, k.launch.Threads, mode)
	var arch string
	switch {
	case k.native != nil:
		arch = k.native.Arch
	case k.gpu != nil:
		arch = k.gpu.Image.Arch
	default:
		return
	}
	k.device.runtime.log.Printf(envcfg.InfoKernel, k.device.num, "Kernel %s runs its code for %s", k.launch.Kernel.Name, arch)
}
