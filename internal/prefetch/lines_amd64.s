//go:build !purego

#include "textflag.h"

// func lines(p, size uintptr)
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

// func twoLinesEach(pointers unsafe.Pointer, count int)
TEXT ·twoLinesEach(SB), NOSPLIT, $0-16
	MOVQ pointers+0(FP), SI
	MOVQ count+8(FP), CX

pointer:
	MOVQ       (SI), AX
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	ADDQ       $8, SI
	DECQ       CX
	JNZ        pointer
	RET
