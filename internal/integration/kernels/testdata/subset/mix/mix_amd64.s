//go:build !purego

#include "textflag.h"

TEXT ·Mix(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), AX
	XORQ b+8(FP), AX
	ROLQ $7, AX
	MOVQ AX, ret+16(FP)
	RET

TEXT ·setSeed(SB), NOSPLIT, $0-0
	MOVQ $77, ·seed(SB)
	RET
