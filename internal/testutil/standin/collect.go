package standin

import (
	"os"
	"runtime"
	"sync"

	"github.com/omptarget-go/omptarget/internal/base/dynlib"
)

// This file is the Go side of [ROCr.Collect] and [CUDA.Collect]. The C side is core/collect.c.

// clobberEnv makes a process's collector overwrite each object that it frees.
func clobberEnv() string { return "GODEBUG=" + os.Getenv("GODEBUG") + ",clobberfree=1" }

var collectCallback = sync.OnceValue(func() uintptr { return dynlib.Callback(runtime.GC) })

// forceCollections makes the stand-in run a whole garbage collection before it starts new work.
func (d *Driver) forceCollections() { d.control("on_collect").Call(collectCallback()) }
