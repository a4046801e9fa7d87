//go:build !purego

#include "textflag.h"

// func returnAddresses() (pc, outer uintptr)
TEXT ·returnAddresses(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ (BP), AX
	MOVQ 8(AX), BX
	MOVQ BX, pc+0(FP)
	MOVQ (AX), AX
	MOVQ 8(AX), BX
	MOVQ BX, outer+8(FP)
	RET
