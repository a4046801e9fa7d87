package envcfg

import "strconv"

// OffloadPolicy says whether target constructs run on devices.
type OffloadPolicy uint8

const (
	// OffloadDefault uses devices if there are any, and the host otherwise.
	OffloadDefault OffloadPolicy = iota
	// OffloadMandatory fails a construct that cannot run on its device.
	OffloadMandatory
	// OffloadDisabled hides all devices and runs every construct on the host.
	OffloadDisabled
)

// String returns the policy as OMP_TARGET_OFFLOAD spells it.
func (p OffloadPolicy) String() string {
	switch p {
	case OffloadDefault:
		return "default"
	case OffloadMandatory:
		return "mandatory"
	case OffloadDisabled:
		return "disabled"
	}
	return "OffloadPolicy(" + strconv.Itoa(int(p)) + ")"
}

func parseOffload(s string) (OffloadPolicy, bool) {
	for p := range OffloadDisabled + 1 {
		if s == p.String() {
			return p, true
		}
	}
	return 0, false
}

// LockMode says whether host memory is page-locked while it is mapped.
type LockMode uint8

const (
	// LockOff does not lock mapped memory.
	LockOff LockMode = iota
	// LockOn locks mapped memory and tolerates a lock that fails.
	LockOn
	// LockMandatory locks mapped memory and fails the map if the lock fails.
	LockMandatory
)

// String returns the mode as LIBOMPTARGET_LOCK_MAPPED_HOST_BUFFERS spells it.
func (m LockMode) String() string {
	switch m {
	case LockOff:
		return "off"
	case LockOn:
		return "on"
	case LockMandatory:
		return "mandatory"
	}
	return "LockMode(" + strconv.Itoa(int(m)) + ")"
}

func parseLockMode(s string) (LockMode, bool) {
	if s == LockMandatory.String() {
		return LockMandatory, true
	}
	on, ok := parseBool(s)
	if on {
		return LockOn, ok
	}
	return LockOff, ok
}
