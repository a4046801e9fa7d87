// Package resident launches compiled kernels on data that is already mapped. On the CPU such a
// launch takes the fast path in target/resident.go, unless the runtime is tracing.
//
// The trace cannot show that path, because tracing switches it off. So a plugin that wraps the
// generic one looks at the call stack of each launch.
package resident

import (
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/omptarget-go/omptarget/envcfg"
	"github.com/omptarget-go/omptarget/internal/integration/language/testdata/check"
	"github.com/omptarget-go/omptarget/plugins/generic"
	"github.com/omptarget-go/omptarget/rtl"
)

var (
	onCPU   = os.Getenv("OMPGO_PLUGINS") == "generic"
	tracing = os.Getenv("LIBOMPTARGET_INFO") != ""

	fastLaunches, generalLaunches atomic.Int64
)

func init() {
	if onCPU {
		rtl.Register(rtl.Provider{Name: "spy", New: func(cfg envcfg.Config) rtl.Plugin { return spyPlugin{generic.Provider().New(cfg)} }})
		os.Setenv("OMPGO_PLUGINS", "spy")
	}
}

type (
	spyPlugin struct{ rtl.Plugin }
	spyDriver struct{ rtl.Driver }
	spyQueue  struct{ rtl.Queue }
)

func (p spyPlugin) Open(index int) (rtl.Driver, error) {
	d, err := p.Plugin.Open(index)
	return spyDriver{d}, err
}

func (d spyDriver) SharedQueue() rtl.Queue { return spyQueue{d.Driver.(rtl.Synchronous).SharedQueue()} }

func (q spyQueue) Launch(l *rtl.Launch) error {
	if calledFrom("/target/resident.go") {
		fastLaunches.Add(1)
	} else {
		generalLaunches.Add(1)
	}
	return q.Queue.Launch(l)
}

// calledFrom reports whether a function on the stack is in a file whose path has the suffix.
func calledFrom(suffix string) bool {
	for skip := 0; ; skip++ {
		_, file, _, ok := runtime.Caller(skip)
		if !ok || strings.HasSuffix(file, suffix) {
			return ok
		}
	}
}

// expectLaunches checks, at the end of the test, how many of its launches on the CPU have taken
// the fast path and how many the general one. With the trace, all must take the general one.
func expectLaunches(t *testing.T, fast, general int64) {
	check.Clean(t)
	if !onCPU {
		return
	}
	if tracing {
		fast, general = 0, fast+general
	}
	fastLaunches.Store(0)
	generalLaunches.Store(0)
	t.Cleanup(func() {
		check.Same(t, "the launches on the fast path", fastLaunches.Load(), fast)
		check.Same(t, "the launches on the general path", generalLaunches.Load(), general)
	})
}
