package osmem

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A vma is one entry of /proc/self/smaps.
type vma struct {
	start, end uintptr
	flags      []string
}

type smaps []vma

func readSmaps(t *testing.T) smaps {
	t.Helper()
	text, err := os.ReadFile("/proc/self/smaps")
	must(t, err)
	hex := func(s string) uintptr {
		n, err := strconv.ParseUint(s, 16, 64)
		must(t, err)
		return uintptr(n)
	}
	var all smaps
	for line := range strings.Lines(string(text)) {
		key, rest, _ := strings.Cut(line, " ")
		if start, end, ok := strings.Cut(key, "-"); ok {
			all = append(all, vma{start: hex(start), end: hex(end)})
		} else if key == "VmFlags:" {
			all[len(all)-1].flags = strings.Fields(rest)
		}
	}
	return all
}

// has reports whether addr lies in a mapping with the flag.
func (s smaps) has(addr uintptr, flag string) bool {
	return slices.ContainsFunc(s, func(v vma) bool {
		return v.start <= addr && addr < v.end && slices.Contains(v.flags, flag)
	})
}

// lockFlags returns the kernel's lock flag for each page under b.
func lockFlags(t *testing.T, b []byte) []bool {
	t.Helper()
	s, r := readSmaps(t), pagesUnder(b)
	var flags []bool
	for p := r.first; p < r.end; p++ {
		flags = append(flags, s.has(p.address(), "lo"))
	}
	return flags
}
