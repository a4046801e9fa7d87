package osmem

import (
	"fmt"
	"os"
	"testing"
)

func TestLargeBlocksGetHugePages(t *testing.T) {
	_, err := os.Stat("/sys/kernel/mm/transparent_hugepage")
	haveTHP := err == nil
	for _, size := range []int{2<<20 - onePage, 2 << 20, 2<<20 + 1, 5<<20 + onePage} {
		b := mapped(t, size)
		large := size >= 2<<20
		if large && address(b)%(2<<20) != 0 {
			t.Errorf("%d bytes at %#x are not aligned to 2 MiB", size, address(b))
		}
		s := readSmaps(t)
		for _, addr := range []uintptr{address(b), address(b[size-1:])} {
			if got := s.has(addr, "hg"); haveTHP && got != large {
				t.Errorf("%d bytes at %#x: huge-page advice at %#x is %t", size, address(b), addr, got)
			}
		}
	}
}

// A leak of either trimmed end, or of the block, would add up to gigabytes:
// far more than the Go runtime maps meanwhile.
func TestUnmapReturnsAllAddressSpace(t *testing.T) {
	total := func() (bytes int64) {
		for _, v := range readSmaps(t) {
			bytes += int64(v.end - v.start)
		}
		return bytes
	}
	before := total()
	for i := range uintptr(2048) {
		size := 2<<20 + i%512*4096 + 1
		p, err := Map(size)
		must(t, err)
		must(t, Unmap(p, size))
	}
	if grown := total() - before; grown > 512<<20 {
		t.Errorf("the address space grew by %d bytes", grown)
	}
}

func TestPhysicalMatchesMeminfo(t *testing.T) {
	text, err := os.ReadFile("/proc/meminfo")
	must(t, err)
	var kib uint64
	_, err = fmt.Sscanf(string(text), "MemTotal: %d kB", &kib)
	must(t, err)
	// A container may show its own, smaller share in /proc/meminfo.
	if got := Physical(); got < kib<<10 || got >= kib<<20 {
		t.Errorf("Physical() = %d, but MemTotal is %d KiB", got, kib)
	}
}
