package amdgpu

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

// A loss is a failure after which the process cannot use a GPU any more, or any AMD GPU.
//
// The copies that were enqueued behind the failed work sit in the GPU's DMA engines, which the whole
// process shares, and cannot be taken out. Letting them run would overwrite the host's data with the
// results of a kernel that did not end. The other GPUs stay usable, except in two cases:
//   - After a memory fault. ROCr reports only the first in a process, so a second would be a hang.
//   - While a copy between two GPUs is pending. It may block one GPU's DMA engine by waiting for the other GPU.
type loss struct {
	agent hsa.Agent // or everyGPU; the handle stays valid, because the library is not shut down after a loss
	err   error
}

const everyGPU hsa.Agent = 0

var losses struct {
	sync.Mutex                        // held to change list
	list       atomic.Pointer[[]loss] // oldest first; nil if there is none

	// crossing counts the copies between GPUs that have not been retired. Such a copy raises the count and
	// then reads list, while markLost writes list and then reads the count. So at least one sees the other.
	crossing atomic.Int64
}

// markLost notes a failure on a GPU. It does not block for long, so ROCr's threads may call it.
func markLost(agent hsa.Agent, cause error) {
	losses.Lock()
	defer losses.Unlock()
	if lossOf(agent) != nil {
		return
	}
	var list []loss
	if old := losses.list.Load(); old != nil {
		list = slices.Clip(*old)
	}
	if agent != everyGPU {
		losses.list.Store(new(append(list, loss{agent, fmt.Errorf("%w; this process cannot use that GPU any more", cause)})))
		if losses.crossing.Load() == 0 {
			return
		}
	}
	losses.list.Store(new(append(list, loss{everyGPU, fmt.Errorf("%w; this process can use no AMD GPU any more", cause)})))
}

// lossOf returns the error of the loss that covers a GPU, or nil.
func lossOf(agent hsa.Agent) error {
	if list := losses.list.Load(); list != nil {
		for _, l := range *list {
			if l.agent == agent || l.agent == everyGPU {
				return l.err
			}
		}
	}
	return nil
}

// lost returns the failure that has made this GPU unusable, or nil.
func (g *gpu) lost() error { return lossOf(g.agent) }

func anyLost() bool { return losses.list.Load() != nil }
