package omprt

import (
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/omptarget-go/omptarget/internal/runtime/bridge"
	"github.com/omptarget-go/omptarget/target"
)

// A hostLoop is a parallel loop outside any target region, with the parameters P.
//
// Its native code, if it has any, gives the same results as its Go code, but costs more to enter. So
// a few launches are timed, and the loop runs as Go code while its launches are brief.
type hostLoop[P any] struct {
	native *target.Kernel[P] // nil if there is no native code
	brief  atomic.Int64      // the greatest trip count that is taken to be brief
}

// briefLaunch is the time below which entering native code is a noticeable part of a launch.
const briefLaunch = 20 * time.Microsecond

// HostLoop is [OnHost] for a region that is a loop, of which the outermost has n iterations. params
// is what its native code needs in place of body.
func HostLoop[P any](s *Site, name string, n int, params P, body func(*target.Thread), clauses ...target.Clause) error {
	l, ok := find[*hostLoop[P]](s)
	if !ok {
		l = remember(s, func() *hostLoop[P] { return newHostLoop[P](s, name) })
	}
	if l.native == nil {
		return OnHost(s, name, body, clauses...)
	}
	// A loop that is no longer brief must soon be noticed, and one that only seems brief must seldom be.
	isBrief, period := int64(n) <= l.brief.Load(), uint32(128)
	if isBrief {
		period = 32
	}
	var start time.Time
	if rand.Uint32()&(period-1) == 0 {
		start = time.Now()
	}
	var err error
	if isBrief {
		err = OnHost(s, name, body, clauses...)
	} else {
		err = launchOnHost(s, l.native, params, clauses)
	}
	switch {
	case start.IsZero():
	case isBrief && time.Since(start) > briefLaunch*3/2:
		l.brief.Store(int64(n / 2))
	case !isBrief && time.Since(start) < briefLaunch:
		l.brief.Store(int64(n))
	}
	return err
}

func newHostLoop[P any](s *Site, name string) *hostLoop[P] {
	l, d := new(hostLoop[P]), s.directive(reflect.TypeFor[P]())
	if d.LoadHostLoop() {
		l.native = target.NewKernel(name, func(*target.Thread, *P) { panic("a host loop's native kernel has no Go form") })
		bridge.Get[*target.Runtime, *target.Device, *target.Image]().SetDirective(l.native, d)
	}
	return l
}
