//go:build !purego

#include "textflag.h"

// func lines(p unsafe.Pointer, size uintptr)
//
// The last byte is fetched apart, so that the loop's length does not depend on the address.
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVQ       p+0(FP), AX
	MOVQ       size+8(FP), BX
	PREFETCHT0 -1(AX)(BX*1)

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	SUBQ       $64, BX
	JGT        line
	RET
