//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The fields of a bytescan.Hit.
#define Hit_At 0
#define Hit_Tag 4
#define Hit_Key 8
#define Hit__size 12

// LITERAL sets BX to the address of the literal whose number is in AX. R9 has the arena's chunks.
#define LITERAL \
	MOVL AX, CX                   \
	SHRL $const_chunkBits, CX     \
	MOVL AX, BX                   \
	ANDL $(const_chunkSize-1), BX \
	SHLL $4, BX                   \ // a literalCell has 16 bytes
	ADDQ (R9)(CX*8), BX

// func keepLikely(hits []bytescan.Hit, tiers **tier, chunks **literalCell, text []byte) (kept int)
//
// It finds the anchors of all hits, and then compares their literals. Neither loop usually
// takes a branch on what it reads, so the cache misses of each overlap.
TEXT ·keepLikely(SB), NOSPLIT, $0-72
	MOVQ   hits_base+0(FP), SI
	MOVQ   SI, DI                           // the end of those that are kept
	MOVQ   hits_len+8(FP), R10
	IMULQ  $Hit__size, R10
	ADDQ   SI, R10
	MOVQ   tiers+24(FP), R8
	MOVQ   chunks+32(FP), R9

lookUp:
	// The places of the key's shard are at R11, and R12 is the mask of an index.
	MOVL   Hit_Tag(SI), AX
	MOVQ   (R8)(AX*8), BX
	MOVL   Hit_Key(SI), DX
	MOVWLZX (Hit_Key+2)(SI), AX
	XORL   AX, DX                     // twist
	MOVQ   (tier_shards+8)(BX), CX
	DECL   CX
	ANDB   (Hit_Key+3)(SI), CX
	MOVQ   tier_shards(BX), BX
	LEAQ   (CX)(CX*2), CX
	MOVQ   (BX)(CX*8), R11
	MOVQ   8(BX)(CX*8), R12
	DECQ   R12
	JS     next
	MOVL   DX, R13
	ANDL   R12, R13

	// The key is nearly always in one of the first four places.
	LEAL         3(R13), AX
	CMPL         AX, R12
	JHI          probe
	VMOVD        DX, X0
	VPBROADCASTD X0, Y0
	VPCMPEQD     (R11)(R13*8), Y0, Y0
	VPMOVMSKB    Y0, AX
	ANDL         $0x01010101, AX
	JZ           probe
	TZCNTL       AX, AX
	ADDQ         AX, R11
	MOVL         edge_child(R11)(R13*8), AX
	TESTL        AX, AX
	JZ           next

anchored:
	LITERAL
	PREFETCHT0 literal_sameWindow(BX)
	PREFETCHT0 (const_literalHeadBytes+const_maxSureBytes-1)(BX)
	MOVQ       Hit_At(SI), CX         // and its tag
	MOVQ       CX, Hit_At(DI)
	MOVL       AX, Hit_Key(DI)
	ADDQ       $Hit__size, DI

next:
	ADDQ $Hit__size, SI
	CMPQ SI, R10
	JCS  lookUp

	MOVQ hits_base+0(FP), SI
	MOVQ DI, R10
	MOVQ SI, DI
	MOVQ text_base+40(FP), R8
	XORL R13, R13             // how many are kept
	MOVL $const_sureHit, R14
	JMP  more

probe:
	MOVL  edge_child(R11)(R13*8), AX
	TESTL AX, AX
	JZ    next
	CMPL  edge_key(R11)(R13*8), DX
	JEQ   anchored
	INCL  R13
	ANDL  R12, R13
	JMP   probe

compare:
	MOVL    Hit_Key(SI), AX
	MOVQ    Hit_At(SI), R11
	LITERAL
	MOVL    AX, Hit_Key(DI)
	MOVQ    R11, Hit_At(DI)
	MOVL    $1, AX                     // whether it is kept
	CMPL    literal_sameWindow(BX), $0
	JNE     decided
	CMPL    literal_anchor(BX), $0
	JEQ     decided
	XORL    AX, AX
	MOVBLZX literal_offset(BX), CX
	MOVBLZX literal_length(BX), R12
	MOVL    R11, DX
	SUBL    CX, DX                     // where it would start
	JCS     decided
	LEAQ    (DX)(R12*1), CX
	CMPQ    CX, text_len+48(FP)
	JHI     decided

	// The text of a short literal fills one cell, so the second half of the vector is then that one again.
	CMPL        R12, $17
	SBBQ        CX, CX
	SHLQ        $4, CX
	VMOVDQU     const_literalHeadBytes(BX), X0
	VINSERTI128 $1, (const_literalHeadBytes+16)(BX)(CX*1), Y0, Y0
	VPCMPEQB    (R8)(DX*1), Y0, Y0
	VPMOVMSKB   Y0, CX
	NOTL        CX
	BZHIL       R12, CX, CX
	SETEQ       AX
	CMPL        R12, $const_maxSureBytes
	CMOVLLS     R14, R11
	MOVL        R11, Hit_At(DI)

decided:
	ADDQ AX, R13
	LEAQ (AX)(AX*2), AX
	LEAQ (DI)(AX*4), DI
	ADDQ $Hit__size, SI

more:
	CMPQ SI, R10
	JCS  compare

	VZEROUPPER
	MOVQ R13, kept+64(FP)
	RET
