package amdgpu_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/omptarget-go/omptarget/internal/testutil/standin"
	"github.com/omptarget-go/omptarget/rtl"
)

func word(value uint32) []byte { return binary.LittleEndian.AppendUint32(nil, value) }

// The behaviour of LLVM's D138389.
func TestOperationsAreOrderedWithoutTheHost(t *testing.T) {
	on(t, withProbes(t, standin.ROCr{}), func(r *rig) {
		m, x, y, z := r.load(probeImage(t)), r.alloc(4), r.alloc(4), r.alloc(4)
		result := r.pinned(word(0))
		first, second := r.queue(), r.queue()
		for round := range uint32(30) { // The stand-in tries another order each time.
			r.Hold()
			calls := r.during(func() {
				r.ok(first.Upload(x, pageable(word(round))))
				r.ok(first.Upload(y, pageable(word(1))))
				for factor := uint32(2); factor <= 4; factor++ {
					r.ok(first.Launch(r.launchOf(m, "probe_step", bytesOf(&step{y, x, 1, factor}))))
				}
				marker, err := first.Record()
				r.ok(err)
				r.ok(second.After(marker))
				marker.Release()
				r.ok(second.Copy(z, y, 4))
				r.ok(second.Launch(r.launchOf(m, "probe_step", bytesOf(&step{z, x, 1, 5}))))
				r.ok(second.Download(result, z))
			})
			same(r, "waits", calls[waitCall], 0)
			r.Release()
			r.wait(second)
			same(r, "the result", result.Bytes, word((((2+round)*3+round)*4+round)*5+round))
			same(r, "calls to wait for what has ended", r.during(func() { r.wait(first) }), map[string]int{})
		}
		same(r, "signals", r.live("signal"), r.cfg.AMDGPUSignals)
	})
}

func TestContextEndsAWait(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		there, q, data := r.alloc(100), r.queue(), r.pinned(random(100))
		r.Hold()
		r.ok(q.Upload(there, data))
		marker, err := q.Record()
		r.ok(err)
		defer marker.Release()
		for _, wait := range []func(context.Context) error{q.Wait, marker.Wait} {
			ctx, cancel := context.WithTimeout(context.Background(), 30*time.Millisecond)
			r.fails(wait(ctx), context.DeadlineExceeded)
			cancel()
		}
		r.Release()
		r.wait(q)
		r.sameBytes("the upload", r.peek(there, 100), data.Bytes)
	})
}

func TestQueuesShareHardwareQueues(t *testing.T) {
	for _, tracking := range []bool{true, false} {
		t.Run(fmt.Sprint("tracking=", tracking), func(t *testing.T) {
			on(t, standin.ROCr{}, func(r *rig) {
				r.cfg.AMDGPUQueues, r.cfg.AMDGPUBusyTracking = 3, tracking
				launch := r.bare()
				queues := []fullQueue{r.queue(), r.queue(), r.queue(), r.queue(), r.queue()}
				for _, q := range queues[:2] {
					r.ok(q.Launch(launch))
					r.wait(q)
				}
				same(r, "hardware queues for one stream at a time", r.live("queue"), map[bool]int{true: 1, false: 2}[tracking])
				r.HSA.Fail("hsa_queue_create", 1, 0x1008) // It makes do with those that it has.
				for _, q := range queues {
					r.ok(q.Launch(launch))
				}
				same(r, "hardware queues for five", r.live("queue"), 3)
				for _, q := range queues {
					r.wait(q)
				}
			})
		})
	}
}

func TestQueueThatIsNeverWaitedForStaysBounded(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		r.cfg.AMDGPUQueueSize = 50
		log := r.record()
		launch, q := r.launchOf(r.load(standin.AMDGCN(t, kernelSource, arch)), "plain", make([]byte, 12)), r.queue()
		const launches = 5000
		for i := range uint32(launches) {
			launch.Args = append(make([]byte, 8), word(i)...)
			r.ok(q.Launch(launch))
		}
		r.wait(q)
		ran := log()
		same(r, "launches", len(ran), launches)
		for i, d := range ran {
			if got := binary.LittleEndian.Uint32(d.Args[8:]); got != uint32(i) {
				r.Fatalf("launch %d has the argument %d", i, got)
			}
		}
		if signals := r.live("signal"); signals > 2100 {
			r.Errorf("there are %d signals", signals)
		}
	})
}

func TestInteropFollowsTheQueue(t *testing.T) {
	on(t, standin.ROCr{}, func(r *rig) {
		there, q, own := r.alloc(100), r.queue(), errors.New("the caller's own")
		r.ok(q.Upload(there, pageable(random(100))))
		r.fails(q.Interop(func(n rtl.Native) error {
			if n.Device == 0 {
				r.Error("there is no agent")
			}
			same(r, "the handles", n, rtl.Native{Runtime: "hsa", Device: n.Device})
			r.sameBytes("the upload", r.peek(there, 100), random(100))
			return own
		}), own)
		r.wait(q)
	})
}
