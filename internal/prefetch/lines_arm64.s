//go:build !purego

#include "textflag.h"

// func lines(p, size uintptr)
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD size+8(FP), R1
	ADD  R0, R1, R2
	SUB  $1, R2
	PRFM (R2), PLDL1KEEP

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET

// func twoLinesEach(pointers unsafe.Pointer, count int)
TEXT ·twoLinesEach(SB), NOSPLIT, $0-16
	MOVD pointers+0(FP), R0
	MOVD count+8(FP), R1

pointer:
	MOVD.P 8(R0), R2
	PRFM   (R2), PLDL1KEEP
	PRFM   64(R2), PLDL1KEEP
	SUBS   $1, R1
	BNE    pointer
	RET
