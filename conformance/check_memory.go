package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/omptarget-go/omptarget/internal/base/interval"
	"github.com/omptarget-go/omptarget/internal/base/raw"
	"github.com/omptarget-go/omptarget/rtl"
)

// noise returns size pseudo-random bytes, which depend only on the low 24 bits of seed.
func noise(seed, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b) // It cannot fail.
	return b
}

func checkDevices(c *checker) {
	uids := map[string]bool{}
	for i, d := range c.devices {
		if d.Name == "" || d.Arch == "" || d.UID == "" || uids[d.UID] {
			c.faultf("device %d needs a name, an architecture and a UID of its own: %+v", i, d)
		}
		if d.Cores < 1 || d.Teams < 1 || d.Threads < 1 || d.Teams > d.MaxTeams || d.Threads > d.MaxThreads {
			c.faultf("device %d needs cores, and a launch size within its limits: %+v", i, d)
		}
		uids[d.UID] = true
	}
	if again, _ := c.plugin.Devices(); !slices.Equal(again, c.devices) {
		c.faultf("the list has changed since a device was opened")
	}
}

var memoryKinds = []rtl.Kind{rtl.DeviceMemory, rtl.HostMemory, rtl.SharedMemory}

func checkAllocation(c *checker) {
	var live interval.Map[struct{}]
	q := c.queue(c.driver)
	for _, kind := range memoryKinds {
		for i, size := range []int{1, 255, 4096, 4097, 1<<20 + 3} {
			p := c.alloc(c.driver, kind, size)
			what := fmt.Sprintf("%d bytes of %v memory", size, kind)
			if p == 0 || p%256 != 0 || live.First(uintptr(p), uintptr(p)+uintptr(size)) != nil {
				c.stop("%s at %#x are not aligned to 256, or overlap others", what, p)
			}
			live.Insert(uintptr(p), uintptr(p)+uintptr(size), struct{}{})
			want := noise(i, size)
			c.put(q, p, want)
			if kind != rtl.DeviceMemory {
				c.same(what+", as the host reads them", raw.Bytes(p, uintptr(size)), want)
				want = noise(100+i, size)
				copy(raw.Bytes(p, uintptr(size)), want)
			}
			c.same(what, c.get(q, p, size), want)
		}
	}
	const absurd = ^uintptr(0) >> 4
	if p, err := c.driver.Alloc(rtl.DeviceMemory, absurd); !errors.Is(err, rtl.ErrOutOfMemory) {
		c.faultf("Alloc of %d bytes gives %#x and %v, want ErrOutOfMemory", absurd, p, err)
	}
	c.alloc(c.driver, rtl.DeviceMemory, 64) // The failed allocation must leave the device usable.
}

// copySizes lie on both sides of the thresholds at which plugins change how they copy.
var copySizes = []int{1, 7, 4096, 65<<10 + 1, 1<<20 - 1, 1 << 20, 3<<20 + 5}

// checkCopies copies to, within and from the device at odd addresses. The host memory is pageable,
// allocated as HostMemory, or locked. A margin on both sides of each destination must stay
// unchanged.
func checkCopies(c *checker) {
	const margin = 67
	capacity := slices.Max(copySizes) + 2*margin
	q := c.queue(c.driver)
	first, second := c.alloc(c.driver, rtl.DeviceMemory, capacity), c.alloc(c.driver, rtl.DeviceMemory, capacity)
	pinned := c.alloc(c.driver, rtl.HostMemory, capacity)
	hosts := map[string]rtl.HostBuffer{"pageable": c.pageable(make([]byte, capacity)), "host": c.buffer(raw.Bytes(pinned, uintptr(capacity)), pinned)}
	if locker, ok := c.driver.(rtl.Locker); ok {
		hosts["locked"] = c.lock(locker, make([]byte, capacity))
	}
	for hostKind, host := range hosts {
		for i, size := range copySizes {
			what := fmt.Sprintf("%d bytes of %s memory", size, hostKind)
			blank := bytes.Repeat([]byte{0xEE}, size+2*margin)
			want := slices.Concat(blank[:margin], noise(i, size), blank[:margin])
			c.put(q, first, blank)
			c.put(q, second, blank)
			copy(host.Bytes[3:], want[margin:][:size])
			c.must("Upload", q.Upload(first+margin, subBuffer(host, 3, size)))
			c.must("Copy", q.Copy(second+margin, first+margin, uintptr(size)))
			c.wait(q)
			c.same("an upload of "+what, c.get(q, first, len(want)), want)
			c.same("a copy after an upload of "+what, c.get(q, second, len(want)), want)
			copy(host.Bytes, blank)
			c.must("Download", q.Download(subBuffer(host, margin, size), second+margin))
			c.wait(q)
			c.same("a download to "+what, host.Bytes[:len(want)], want)
		}
	}
}

// subBuffer returns the size bytes of b that start at offset, with their own pinned address.
func subBuffer(b rtl.HostBuffer, offset, size int) rtl.HostBuffer {
	b.Bytes = b.Bytes[offset:][:size]
	if b.Pinned != 0 {
		b.Pinned += rtl.Ptr(offset)
	}
	return b
}

func checkRectangles(c *checker) {
	q := c.queue(c.driver)
	copier, ok := q.(rtl.RectCopier)
	if !ok {
		return
	}
	for i, r := range []rtl.Rect{
		{Rows: 1, RowBytes: 5, HostPitch: 5, DevicePitch: 5},
		{Rows: 300, RowBytes: 8, HostPitch: 520, DevicePitch: 520},
		{Rows: 7, RowBytes: 1001, HostPitch: 1003, DevicePitch: 4099},
		{Rows: 40, RowBytes: 50_000, HostPitch: 70_000, DevicePitch: 50_000},
	} {
		host := noise(i, int((r.Rows-1)*r.HostPitch+r.RowBytes))
		// wantDevice starts as the contents of the device's memory, and the loop below adds the rows.
		wantDevice := noise(50+i, int((r.Rows-1)*r.DevicePitch+r.RowBytes))
		back, wantBack := noise(90, len(host)), noise(90, len(host))
		p := c.alloc(c.driver, rtl.DeviceMemory, len(wantDevice))
		c.put(q, p, wantDevice)
		for row := range r.Rows {
			copy(wantDevice[row*r.DevicePitch:][:r.RowBytes], host[row*r.HostPitch:])
			copy(wantBack[row*r.HostPitch:][:r.RowBytes], host[row*r.HostPitch:])
		}
		c.must("UploadRect", copier.UploadRect(p, c.pageable(host), r))
		c.must("DownloadRect", copier.DownloadRect(c.pageable(back), p, r))
		c.wait(q)
		c.same(fmt.Sprintf("UploadRect of %+v", r), c.get(q, p, len(wantDevice)), wantDevice)
		c.same(fmt.Sprintf("DownloadRect of %+v", r), back, wantBack)
	}
}

func checkFills(c *checker) {
	q := c.queue(c.driver)
	filler, ok := q.(rtl.Filler)
	if !ok {
		return
	}
	want := noise(1, 1<<20)
	p := c.alloc(c.driver, rtl.DeviceMemory, len(want))
	c.must("Upload", q.Upload(p, c.pageable(slices.Clone(want))))
	for i, r := range []struct{ offset, size int }{{4096, 900_000}, {1, 1}, {3, 6}, {4095, 4}, {8193, 70_001}} {
		c.must("Fill", filler.Fill(p+rtl.Ptr(r.offset), byte(0x80+i), uintptr(r.size)))
		raw.Fill(want[r.offset:][:r.size], byte(0x80+i))
	}
	c.same("Fill", c.get(q, p, len(want)), want)
}

func checkPeerCopies(c *checker) {
	q := c.queue(c.driver)
	copier, ok := q.(rtl.PeerCopier)
	if !ok || len(c.devices) < 2 {
		return
	}
	peer := c.openSecond()
	for i, size := range copySizes {
		want := noise(i, size+1)
		src, dst := c.alloc(peer, rtl.DeviceMemory, size+1), c.alloc(c.driver, rtl.DeviceMemory, size)
		c.put(c.queue(peer), src, want)
		err := copier.CopyFromPeer(dst, peer, src+1, uintptr(size))
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		c.must("CopyFromPeer", err)
		c.same(fmt.Sprintf("%d bytes from a peer", size), c.get(q, dst, size), want[1:])
	}
}
