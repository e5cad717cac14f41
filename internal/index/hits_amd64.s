//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// The fields of a bytescan.Hit. A test compares this file with keepLikelyPlainly.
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

// PLACES reads the hit at SI. It leaves the key in DX, the places of its shard at R11, the mask
// of an index in R12, and the key's first index in R13. It jumps to none if there are no places.
#define PLACES(none) \
	MOVL    Hit_Tag(SI), AX         \
	MOVQ    (R8)(AX*8), BX          \
	MOVL    Hit_Key(SI), DX         \
	MOVWLZX (Hit_Key+2)(SI), AX     \
	XORL    AX, DX                  \ // twist
	MOVQ    (tier_shards+8)(BX), CX \
	DECL    CX                      \
	ANDB    (Hit_Key+3)(SI), CX     \
	MOVQ    tier_shards(BX), BX     \
	LEAQ    (CX)(CX*2), CX          \
	MOVQ    (BX)(CX*8), R11         \
	MOVQ    8(BX)(CX*8), R12        \
	DECQ    R12                     \
	JS      none                    \
	MOVL    DX, R13                 \
	ANDL    R12, R13

// func keepLikely(hits []bytescan.Hit, tiers **tier, chunks **literalCell, text []byte, homes *uintptr) (kept int)
//
// It fetches the places of all hits, then finds and fetches their anchors, and then compares the
// literals. No loop usually takes a branch on what it reads, so the cache misses of each overlap.
TEXT ·keepLikely(SB), NOSPLIT, $0-80
	MOVQ  hits_base+0(FP), SI
	MOVQ  SI, DI              // the end of those that are kept
	MOVQ  hits_len+8(FP), R10
	IMULQ $Hit__size, R10
	ADDQ  SI, R10
	MOVQ  tiers+24(FP), R8
	MOVQ  chunks+32(FP), R9
	MOVQ  homes+64(FP), R14

fetch:
	// A hit's home is the address of its first place, or zero unless three more follow that.
	MOVQ $0, (R14)
	PLACES(fetched)
	LEAQ       (R11)(R13*8), R11
	PREFETCHT0 (R11)
	PREFETCHT0 31(R11)
	ADDL       $3, R13
	CMPL       R13, R12
	JHI        fetched
	MOVQ       R11, (R14)

fetched:
	ADDQ $8, R14
	ADDQ $Hit__size, SI
	CMPQ SI, R10
	JCS  fetch
	MOVQ DI, SI
	MOVQ homes+64(FP), R14

lookUp:
	// The key is nearly always in one of those four.
	MOVQ         (R14), R11
	TESTQ        R11, R11
	JZ           search
	VPBROADCASTD Hit_Key(SI), Y0
	VPSRLD       $16, Y0, Y1
	VPXOR        Y1, Y0, Y0      // twist
	VPCMPEQD     (R11), Y0, Y0
	VPMOVMSKB    Y0, AX
	ANDL         $0x01010101, AX
	JZ           search
	TZCNTL       AX, AX
	MOVL         edge_child(R11)(AX*1), AX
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
	ADDQ $8, R14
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

search:
	PLACES(next)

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
	MOVQ R13, kept+72(FP)
	RET
