package amdgpu

import (
	"fmt"
	"slices"
	"time"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

// A ring is a hardware queue. A GPU has few, so engines share them.
//
// The functions in this file are called with the device's mutex held.
type ring struct {
	*hsa.Queue
	users int // engines that have put packets in it since their last wait
}

// chooseRing returns the ring for an engine that has none. Rings are made as they are needed.
func (d *device) chooseRing() (*ring, error) {
	tracking := d.plugin.cfg.AMDGPUBusyTracking
	var best *ring
	if len(d.rings) > 0 && tracking {
		best = slices.MinFunc(d.rings, func(a, b *ring) int { return a.users - b.users })
	} else if len(d.rings) > 0 {
		d.nextRing = (d.nextRing + 1) % len(d.rings)
		best = d.rings[d.nextRing]
	}
	if len(d.rings) == d.maxRings || tracking && best != nil && best.users == 0 {
		return best, nil
	}
	queue, err := d.agent.NewQueue(d.ringSize, d.ringFailed)
	switch {
	case err == nil:
		r := &ring{Queue: queue}
		d.rings = append(d.rings, r)
		return r, nil
	case best != nil:
		return best, nil // Sharing one is only slower.
	}
	return nil, fmt.Errorf("cannot make a hardware queue: %w", err)
}

// ringWithRoom returns the engine's ring, once it has room for a barrier and a dispatch. It may unlock the
// mutex meanwhile. It reserves no slot, because a slot that is reserved and still empty stalls the ring.
func (e *engine) ringWithRoom() (*ring, error) {
	d := e.device
	for pause := 10 * time.Microsecond; ; pause = min(2*pause, time.Millisecond) {
		if err := d.lost(); err != nil {
			return nil, err
		}
		if e.ring == nil {
			r, err := d.chooseRing()
			if err != nil {
				return nil, err
			}
			e.ring = r
			r.users++
		}
		if e.ring.HasRoom(2) {
			return e.ring, nil
		}
		d.mu.Unlock()
		time.Sleep(pause)
		findFailedCopies()
		d.mu.Lock()
	}
}
