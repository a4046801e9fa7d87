package osmem

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePageSize = 2 << 20

// sysMap maps size bytes, a whole number of pages.
func sysMap(size uintptr) (unsafe.Pointer, error) {
	if size < hugePageSize {
		return mapAnonymous(size)
	}
	p, err := mapAligned(size, hugePageSize)
	if err != nil {
		return nil, err
	}
	// A kernel without transparent huge pages refuses; the block works anyway.
	_ = unix.Madvise(unsafe.Slice((*byte)(p), size), unix.MADV_HUGEPAGE)
	return p, nil
}

// mapAligned maps enough to contain an aligned block, and trims both ends.
// Trimming can fail at the limit on the number of mappings. Only what is still
// ours is released then, since another thread may have mapped a trimmed end.
func mapAligned(size, align uintptr) (unsafe.Pointer, error) {
	slack := align - pageSize()
	base, err := mapAnonymous(size + slack)
	if err != nil {
		return nil, err
	}
	head := roundUp(uintptr(base), align) - uintptr(base)
	tail := slack - head
	p := unsafe.Add(base, head)
	if head > 0 {
		if err := sysUnmap(base, head); err != nil {
			return nil, errors.Join(err, sysUnmap(base, size+slack))
		}
	}
	if tail > 0 {
		if err := sysUnmap(unsafe.Add(p, size), tail); err != nil {
			return nil, errors.Join(err, sysUnmap(p, size+tail))
		}
	}
	return p, nil
}

func sysPhysicalMemory() uint64 {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0
	}
	return uint64(info.Totalram) * uint64(info.Unit)
}
