package envcfg

import (
	"fmt"
	"math"
)

// InfoFlags selects what the runtime traces. The bits are LLVM's.
type InfoFlags uint32

const (
	// InfoArguments traces the arguments of each construct.
	InfoArguments InfoFlags = 1 << iota
	// InfoMappingExists traces each use of data that is already mapped.
	InfoMappingExists
	// InfoDumpTable prints the mapping tables after each construct.
	InfoDumpTable
	// InfoMappingChanged traces the creation and removal of mappings.
	InfoMappingChanged
	// InfoKernel traces kernel launches.
	InfoKernel
	// InfoTransfers traces copies between the host and a device.
	InfoTransfers
	// InfoEmptyMapping traces variables that have no counterpart on the device.
	InfoEmptyMapping

	// InfoAll has every bit set, including those that have no meaning yet.
	InfoAll InfoFlags = math.MaxUint32
)

// parseInfo keeps bits that it does not know, so that a mask written for a
// later runtime still works.
func parseInfo(s string) (InfoFlags, bool) {
	if s == "-1" || s == "all" {
		return InfoAll, true
	}
	return parseInteger(s, 0, InfoAll)
}

func formatInfo(f InfoFlags) string {
	switch f {
	case 0:
		return "0"
	case InfoAll:
		return "all"
	}
	return fmt.Sprintf("0x%02x", uint32(f))
}
