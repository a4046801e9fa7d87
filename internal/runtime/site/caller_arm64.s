//go:build !purego

#include "textflag.h"

// func returnAddresses() (pc, outer uintptr)
TEXT ·returnAddresses(SB), NOSPLIT|NOFRAME, $0-16
	MOVD (R29), R0
	MOVD 8(R0), R1
	MOVD R1, pc+0(FP)
	MOVD (R0), R0
	MOVD 8(R0), R1
	MOVD R1, outer+8(FP)
	RET
