package amdgpu

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/omptarget-go/omptarget/plugins/amdgpu/internal/hsa"
)

// A loss is a failure that costs the process a GPU, or all of them.
//
// What was enqueued behind the failed work sits in the GPU's copy engines, which the whole
// process shares, and cannot be taken out. Letting it run would overwrite the host's data with the
// results of a kernel that did not end. Other GPUs go on, but in two cases:
//   - ROCr reports one memory fault in a process. After it, the next would be a hang.
//   - A copy between two GPUs waits in the engine of either for work of the other.
type loss struct {
	agent hsa.Agent // or everyGPU; handles last, as the library is not shut down after a loss
	err   error
}

const everyGPU hsa.Agent = 0

var losses struct {
	sync.Mutex                        // held to change list
	list       atomic.Pointer[[]loss] // oldest first; nil if there is none

	// crossing counts the copies between GPUs that have not been retired. Such a copy counts
	// itself and then looks at the list, and a loss does the reverse, so one sees the other.
	crossing atomic.Int64
}

// lose notes a failure on a GPU. It does not block for long, so ROCr's threads may call it.
func lose(agent hsa.Agent, cause error) {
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

// lost returns the failure that has cost the process this GPU, if any.
func (g *gpu) lost() error { return lossOf(g.agent) }

func anyLost() bool { return losses.list.Load() != nil }
