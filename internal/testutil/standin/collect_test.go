//go:build linux

package standin_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/internal/testutil/standin"
)

const lentSize = 64 << 10

// lend returns the address of new Go memory that is full of ones, and the memory if keep is set.
//
//go:noinline
func lend(keep bool) (address uintptr, kept []byte) {
	b := bytes.Repeat([]byte{1}, lentSize)
	if keep {
		kept = b
	}
	return raw.Address(b), kept
}

// checkCollect gives both directions of a copy memory that is kept alive, and memory that is not.
// transfer makes one copy between the host and there, and waits for it.
func checkCollect(a api, there uintptr, transfer func(host uintptr, up bool)) {
	for _, up := range []bool{true, false} {
		host, kept := lend(true)
		transfer(host, up)
		runtime.KeepAlive(kept)
		equal(a, "the device's memory", a.load(there), 0x01010101)
	}
	// The download comes first, while the device has no clobbered bytes.
	for _, up := range []bool{false, true} {
		a.violates("collector has freed", func() {
			host, _ := lend(false)
			transfer(host, up)
		})
	}
}

func TestCollectFindsMemoryThatIsNotKeptAlive(t *testing.T) {
	onCUDA(t, "cuda", standin.CUDA{Collect: true}, func(c *cuda) {
		there, stream := c.alloc(lentSize), c.stream()
		checkCollect(c.api, there, func(host uintptr, up bool) {
			if up {
				c.ok(upload, there, host, lentSize, stream)
			} else {
				c.ok(download, host, there, lentSize, stream)
			}
			c.ok("cuStreamSynchronize", stream)
		})
	})
	onROCr(t, "rocr", standin.ROCr{Collect: true, Lock: standin.LockIdentity}, func(h *hsa) {
		there := h.vram(lentSize)
		checkCollect(h.api, there, func(host uintptr, up bool) {
			if up {
				h.wait(h.copy(there, host, lentSize))
			} else {
				h.wait(h.copy(host, there, lentSize))
			}
		})
	})
}
