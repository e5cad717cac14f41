//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Both routines take 64 bytes at a time, and turn them into masks in which bit n
// stands for byte n. The method is that of Langdale and Lemire's simdjson.
// They share these registers:
//
//	SI      the text                  Y0, Y1  the block
//	DI      the offset of the block   Y8, Y9  32 quotes, 32 backslashes
//	R8, R9  the two carries           X10     all ones
//	R10     the odd bits              Y2, Y3  scratch

// FILL sets every byte of y, whose lower half is x, to c.
#define FILL(c, x, y) \
	MOVL         $c, AX \
	VMOVD        AX, x  \
	VPBROADCASTB x, y

// BEGIN sets the constants, and loads the carries that p points to.
#define BEGIN(p) \
	FILL(0x22, X8, Y8)                \
	FILL(0x5c, X9, Y9)                \
	VPCMPEQB X10, X10, X10            \
	MOVQ     $0xaaaaaaaaaaaaaaaa, R10 \
	MOVQ     carries_escaped(p), R8   \
	MOVQ     carries_inString(p), R9

// END stores the carries.
#define END(p) \
	MOVQ R8, carries_escaped(p)  \
	MOVQ R9, carries_inString(p) \
	VZEROUPPER

// MASK compares y with each byte of the block, and gathers the results in r. It overwrites DX.
#define MASK(compare, y, r) \
	compare   Y0, y, Y2 \
	compare   Y1, y, Y3 \
	VPMOVMSKB Y2, r     \
	VPMOVMSKB Y3, DX    \
	SHLQ      $32, DX   \
	ORQ       DX, r

// INSIDE takes the quotes in AX, and leaves in CX the bytes in strings. A byte is in one if the quotes up
// to it are odd in number, and a carry-less multiplication by all ones gives that parity for every bit at once.
#define INSIDE \
	VMOVQ      AX, X2          \
	VPCLMULQDQ $0, X10, X2, X2 \
	VMOVQ      X2, CX          \
	XORQ       R9, CX          \
	MOVQ       CX, R9          \
	SARQ       $63, R9

// STRINGS loads the block from the text at r, and finds its strings. It leaves
//
//	AX  the quotes that are not escaped
//	BX  the escaped bytes, other than quotes and backslashes
//	CX  the bytes in strings, with each opening quote and without each closing one
//
// In a run of backslashes, every second byte is escaped. Subtracting the run from
// alternating bits borrows along it, which shows whether it began at an odd offset.
#define STRINGS(r) \
	VMOVDQU    (r)(DI*1), Y0    \
	VMOVDQU    32(r)(DI*1), Y1  \
	MASK(VPCMPEQB, Y8, AX)      \
	MASK(VPCMPEQB, Y9, CX)      \
	ANDNQ      CX, R8, DX       \ // the backslashes, less one that the last block escapes
	LEAQ       (DX)(DX*1), BX   \
	ORQ        R10, BX          \
	SUBQ       DX, BX           \
	XORQ       R10, BX          \ // the backslashes that escape, and the byte after a run if it is escaped
	MOVQ       CX, DX           \
	ANDQ       BX, DX           \
	ORQ        R8, BX           \
	SHRQ       $63, DX          \
	MOVQ       DX, R8           \
	ANDNQ      BX, CX, DX       \ // the escaped bytes, other than backslashes
	ANDNQ      DX, AX, BX       \
	ANDNQ      AX, DX, AX       \
	INSIDE

// FETCH asks early for a later block of the text at r, since the processor's own reading ahead
// stops at the end of each page. Past the end of the text it does no harm.
#define FETCH(r) PREFETCHT0 2048(r)(DI*1)

// LIST moves the lowest quote in AX to place n of the list. If there is none, it writes rubbish.
#define LIST(n) \
	TZCNTQ AX, DX \
	ADDL   DI, DX \
	BLSRQ  AX, AX \
	MOVL   DX, (4*n)(BX)

// LISTALL moves all the quotes in AX to the list, which ends at R11. Writing four,
// however many there are, spares a branch that cannot be predicted.
#define LISTALL(again) \
	MOVQ    R11, BX          \
	POPCNTQ AX, CX           \
	LEAQ    (R11)(CX*4), R11 \
again:                       \
	LIST(0)                  \
	LIST(1)                  \
	LIST(2)                  \
	LIST(3)                  \
	ADDQ    $16, BX          \
	TESTQ   AX, AX           \
	JNZ     again

// func listQuotes(text, source []byte, from int, c *carries, quotes *uint32, unusual *[stretchBlocks]uint64) (count, plainEnd int, anyUnusual bool)
TEXT ·listQuotes(SB), NOSPLIT, $0-97
	MOVQ text_base+0(FP), SI
	MOVQ from+48(FP), DI
	MOVQ c+56(FP), BX
	MOVQ quotes+64(FP), R11  // the end of the list
	MOVQ unusual+72(FP), R12
	XORL R13, R13            // the union of the unusual masks
	BEGIN(BX)
	FILL(0x20, X11, Y11)

	// Most text has no backslash and nothing unusual. The first loop is for as long as that holds.
	MOVQ    source_base+24(FP), R14
	MOVQ    source_len+32(FP), CX
	CMPQ    CX, text_len+8(FP)
	CMOVQGT text_len+8(FP), CX
	MOVQ    CX, plainEnd+88(FP)
	TESTQ   R8, R8
	JZ      morePlain
	JMP     notPlain

plain:
	FETCH(R14)
	VMOVDQU   (R14)(DI*1), Y0
	VMOVDQU   32(R14)(DI*1), Y1
	VPCMPEQB  Y0, Y9, Y2
	VPCMPEQB  Y1, Y9, Y3
	VPMINSB   Y0, Y1, Y4
	VPCMPGTB  Y4, Y11, Y4
	VPOR      Y2, Y3, Y2
	VPOR      Y2, Y4, Y2
	VPMOVMSKB Y2, AX
	TESTL     AX, AX
	JNZ       notPlain
	VMOVDQU   Y0, (SI)(DI*1)
	VMOVDQU   Y1, 32(SI)(DI*1)
	MASK(VPCMPEQB, Y8, AX)
	INSIDE
	MOVQ      $0, (R12)
	ADDQ      $8, R12
	ANDNQ     AX, CX, AX
	LISTALL(fourPlain)
	ADDQ      $64, DI

morePlain:
	CMPQ DI, plainEnd+88(FP)
	JLT  plain

notPlain:
	MOVQ DI, plainEnd+88(FP)
	JMP  more

block:
	MOVQ    SI, CX
	CMPQ    DI, source_len+32(FP)
	CMOVQLT source_base+24(FP), CX
	FETCH(CX)
	STRINGS(CX)
	VMOVDQU Y0, (SI)(DI*1)
	VMOVDQU Y1, 32(SI)(DI*1)
	ANDNQ   AX, CX, AX // the closing quotes

	// As signed bytes, those outside ASCII are less than a space too.
	MASK(VPCMPGTB, Y11, R14)
	ORQ  R14, BX
	ANDQ CX, BX
	MOVQ BX, (R12)
	ADDQ $8, R12
	ORQ  BX, R13

	LISTALL(four)
	ADDQ $64, DI

more:
	CMPQ DI, text_len+8(FP)
	JLT  block

	MOVQ  c+56(FP), BX
	END(BX)
	SUBQ  quotes+64(FP), R11
	SHRQ  $2, R11
	MOVQ  R11, count+80(FP)
	TESTQ R13, R13
	SETNE anyUnusual+96(FP)
	RET

// func closeBrackets(text []byte, depth int, c *carries) (end, left int)
TEXT ·closeBrackets(SB), NOSPLIT, $0-56
	MOVQ text_base+0(FP), SI
	MOVQ depth+24(FP), R11
	MOVQ c+32(FP), R12
	XORL DI, DI
	BEGIN(R12)
	FILL(0x20, X11, Y11)
	FILL(0x7b, X12, Y12)
	FILL(0x7d, X13, Y13)

block:
	STRINGS(SI)

	// Setting one bit turns square brackets into curly ones.
	VPOR  Y11, Y0, Y0
	VPOR  Y11, Y1, Y1
	MASK(VPCMPEQB, Y12, AX)
	MASK(VPCMPEQB, Y13, BX)
	ANDNQ AX, CX, AX        // the opening brackets
	ANDNQ BX, CX, BX        // the closing ones
	JZ    next

closing:
	// R11 is the depth before the block, less the closing brackets so far.
	BLSMSKQ BX, CX
	ANDQ    AX, CX
	POPCNTQ CX, CX  // the opening brackets before this closing one
	DECQ    R11
	ADDQ    R11, CX
	JZ      closed
	BLSRQ   BX, BX
	JNZ     closing

next:
	POPCNTQ AX, AX
	ADDQ    AX, R11
	ADDQ    $64, DI
	CMPQ    DI, text_len+8(FP)
	JLT     block
	JMP     done

closed:
	TZCNTQ BX, BX
	LEAQ   1(DI)(BX*1), DI
	XORL   R11, R11

done:
	END(R12)
	MOVQ DI, end+40(FP)
	MOVQ R11, left+48(FP)
	RET
