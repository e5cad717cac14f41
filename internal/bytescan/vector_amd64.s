//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func nextLikely(text *byte, at, last int, literal string) int
TEXT ·nextLikely(SB), NOSPLIT, $0-48
	MOVQ         text+0(FP), SI
	MOVQ         at+8(FP), DI
	MOVQ         literal_base+24(FP), AX
	MOVQ         literal_len+32(FP), BX
	LEAQ         -1(BX), CX
	SHRQ         $1, BX
	VPBROADCASTB (AX), Y0
	VPBROADCASTB (AX)(BX*1), Y1
	VPBROADCASTB (AX)(CX*1), Y2
	ADDQ         SI, BX
	ADDQ         SI, CX

block:
	VPCMPEQB  (SI)(DI*1), Y0, Y3
	VPCMPEQB  (BX)(DI*1), Y1, Y4
	VPCMPEQB  (CX)(DI*1), Y2, Y5
	VPAND     Y3, Y4, Y3
	VPAND     Y3, Y5, Y3
	VPMOVMSKB Y3, AX
	TESTL     AX, AX
	JNZ       found
	ADDQ      $32, DI
	CMPQ      DI, last+16(FP)
	JLE       block
	JMP       done

found:
	TZCNTL AX, AX
	ADDQ   AX, DI

done:
	VZEROUPPER
	MOVQ DI, ret+40(FP)
	RET

DATA factors<>+0(SB)/2, $const_narrowFactor
DATA factors<>+2(SB)/2, $const_wideFactor
GLOBL factors<>(SB), RODATA|NOPTR, $4

// NARROW puts into y the narrow hashes at 16 offsets: every second one from r+n on.
#define NARROW(r, n, y) \
	VPMULLW n(r), Y8, y \
	VPADDW  (n+2)(r), y, y

// WIDEN makes those the wide hashes.
#define WIDEN(r, n, y) \
	NARROW(r, (n+4), Y4) \
	VPMULLW Y9, y, y     \
	VPADDW  Y4, y, y

// func sampled(text *byte, length int, items *Item, count int) uint32
//
// It takes 64 offsets at a time. The items go last first, and shift a bit each into a mask.
TEXT ·sampled(SB), NOSPLIT, $0-36
	MOVQ         text+0(FP), SI
	MOVQ         length+8(FP), R8
	MOVQ         items+16(FP), DI
	XORL         R10, R10
	VPBROADCASTW factors<>+0(SB), Y8
	VPBROADCASTW factors<>+2(SB), Y9
	LEAQ         -const_NarrowBytes(SI)(R8*1), R8 // the last sample

block:
	// If the text ends in the first half, that is taken twice.
	LEAQ    32(SI), BX
	CMPQ    BX, R8
	CMOVQHI SI, BX
	NARROW(SI, 0, Y0)
	NARROW(SI, 1, Y1)
	NARROW(BX, 0, Y2)
	NARROW(BX, 1, Y3)
	XORL    DX, DX
	MOVQ    count+24(FP), CX
	CMPB    Sample_wide(DI), $0
	JEQ     item
	WIDEN(SI, 0, Y0)
	WIDEN(SI, 1, Y1)
	WIDEN(BX, 0, Y2)
	WIDEN(BX, 1, Y3)

item:
	VPBROADCASTW (Sample_hash-Item__size)(DI)(CX*8), Y4
	VPCMPEQW     Y0, Y4, Y5
	VPCMPEQW     Y1, Y4, Y6
	VPCMPEQW     Y2, Y4, Y7
	VPCMPEQW     Y3, Y4, Y4
	VPOR         Y5, Y6, Y5
	VPOR         Y7, Y4, Y4
	VPOR         Y5, Y4, Y4
	VPMOVMSKB    Y4, AX
	ORB          (Sample_always-Item__size)(DI)(CX*8), AX
	NEGL         AX
	ADCL         DX, DX
	DECQ         CX
	JNZ          item

	ORL  DX, R10
	ADDQ $64, SI
	CMPQ SI, R8
	JLS  block

	VZEROUPPER
	MOVL R10, ret+32(FP)
	RET

// halves has two shuffles for each of the widths 2, 4 and 8. They take the first four
// bytes of eight overlapping windows, and the last four. 0x80 gives a zero.
DATA halves<>+0(SB)/8, $0x8080020180800100
DATA halves<>+8(SB)/8, $0x8080040380800302
DATA halves<>+16(SB)/8, $0x8080060580800504
DATA halves<>+24(SB)/8, $0x8080080780800706
DATA halves<>+32(SB)/8, $0x8080808080808080
DATA halves<>+40(SB)/8, $0x8080808080808080
DATA halves<>+48(SB)/8, $0x8080808080808080
DATA halves<>+56(SB)/8, $0x8080808080808080
DATA halves<>+64(SB)/8, $0x0403020103020100
DATA halves<>+72(SB)/8, $0x0605040305040302
DATA halves<>+80(SB)/8, $0x0807060507060504
DATA halves<>+88(SB)/8, $0x0a09080709080706
DATA halves<>+96(SB)/8, $0x8080808080808080
DATA halves<>+104(SB)/8, $0x8080808080808080
DATA halves<>+112(SB)/8, $0x8080808080808080
DATA halves<>+120(SB)/8, $0x8080808080808080
DATA halves<>+128(SB)/8, $0x0403020103020100
DATA halves<>+136(SB)/8, $0x0605040305040302
DATA halves<>+144(SB)/8, $0x0807060507060504
DATA halves<>+152(SB)/8, $0x0a09080709080706
DATA halves<>+160(SB)/8, $0x0807060507060504
DATA halves<>+168(SB)/8, $0x0a09080709080706
DATA halves<>+176(SB)/8, $0x0c0b0a090b0a0908
DATA halves<>+184(SB)/8, $0x0e0d0c0b0d0c0b0a
GLOBL halves<>(SB), RODATA|NOPTR, $192

DATA numbers<>+0(SB)/4, $const_oddA
DATA numbers<>+4(SB)/4, $const_oddB
DATA numbers<>+8(SB)/4, $0x07070707
DATA numbers<>+12(SB)/8, $0x8040201008040201
GLOBL numbers<>(SB), RODATA|NOPTR, $20

// INDEXES puts into AX and BX the numbers of the words for windows n and n+1, of the
// group at DI. CX is the sieve's shift, and DX is 32 more.
#define INDEXES(n) \
	MOVQ  (hashedGroup_keys+4*n)(DI), BX \
	SHRXL CX, BX, AX                     \
	SHRXQ DX, BX, BX

// FETCH puts the words of four windows, from n on, into x. That is quicker than a gather on many processors.
#define FETCH(n, x) \
	INDEXES(n)                   \
	VMOVD   (R8)(AX*4), x        \
	VPINSRD $1, (R8)(BX*4), x, x \
	INDEXES((n+2))               \
	VPINSRD $2, (R8)(AX*4), x, x \
	VPINSRD $3, (R8)(BX*4), x, x

// HASH fills group n from DI on. CX is the at and the tag of group 0, whose windows
// start at SI+CX. It computes Key, and copies X8 for the words, the shift and the mask.
#define HASH(n) \
	VBROADCASTI128 (8*n)(SI)(CX*1), Y0                             \
	VPSHUFB        Y10, Y0, Y1                                     \
	VPSHUFB        Y9, Y0, Y0                                      \
	VPMULLD        Y11, Y0, Y0                                     \
	VPMULLD        Y12, Y1, Y1                                     \
	VPADDD         Y1, Y0, Y0                                      \
	VMOVDQU        Y0, (hashedGroup__size*n+hashedGroup_keys)(DI)  \
	VMOVDQU        X8, (hashedGroup__size*n+hashedGroup_words)(DI) \
	LEAQ           (8*n)(CX), AX                                   \
	MOVQ           AX, (hashedGroup__size*n+hashedGroup_at)(DI)

// LIST moves the lowest hit in R11, of the eight groups at SI, to place n of the list.
// If there is none, it writes rubbish.
#define LIST(n) \
	TZCNTQ R11, AX                        \
	BLSRQ  R11, R11                       \
	ANDNL  AX, R9, CX                     \
	ANDL   R9, AX                         \
	LEAQ   (SI)(AX*8), AX                 \ // a hashedGroup has 64 bytes
	MOVL   hashedGroup_keys(AX)(CX*4), R8 \
	ADDQ   hashedGroup_at(AX), CX         \ // and its tag
	MOVQ   CX, (Hit__size*n+Hit_At)(BX)   \
	MOVL   R8, (Hit__size*n+Hit_Key)(BX)

// func sift(text *byte, passes []Pass, hashed []hashedGroup, marks *byte, hits *Hit) (found, made int)
//
// It hashes the windows of all passes, then looks them up, and then lists their hits. As one
// loop, the steps of a window wait for each other so long that few windows are under way at once.
TEXT ·sift(SB), NOSPLIT, $0-88
	VPBROADCASTD numbers<>+0(SB), Y11
	VPBROADCASTD numbers<>+4(SB), Y12
	VPBROADCASTD numbers<>+8(SB), Y13
	VPBROADCASTQ numbers<>+12(SB), Y7
	VPXOR        Y6, Y6, Y6
	LEAQ         halves<>(SB), R12
	MOVQ         passes_base+8(FP), R9
	MOVQ         hashed_base+32(FP), DI
	MOVQ         hashed_len+40(FP), R13
	IMULQ        $hashedGroup__size, R13
	LEAQ         (-const_widths*hashedGroup__size)(DI)(R13*1), R13 // less a group for the end of each width
	XORL         R10, R10                                          // the passes made

hashPass:
	MOVL   Pass_To(R9), R11
	SUBL   Pass_From(R9), R11
	IMUL3Q $(const_widths*hashedGroup__size/const_groupWindows), R11, AX
	ADDQ   DI, AX
	CMPQ   AX, R13
	JHI    hashed
	MOVQ   Pass_Sieve(R9), BX
	JMP    hashNext

hashSieve:
	MOVQ    Sieve_width(BX), AX
	MOVQ    R11, DX
	SUBQ    AX, DX              // the offset of the last window
	JLT     hashSkip
	ANDL    $12, AX
	SHLL    $4, AX
	VMOVDQU (R12)(AX*1), Y9
	VMOVDQU 32(R12)(AX*1), Y10
	MOVL    Sieve_Tag(BX), CX
	MOVL    Pass_From(R9), AX
	MOVQ    text+0(FP), SI
	SHLQ    $32, CX
	SUBQ    CX, SI
	ADDQ    AX, CX              // the at and the tag of the group
	VMOVQ   Sieve_words(BX), X8
	MOVL    Sieve_shift(BX), AX
	ORL     $0xff00, AX
	VPINSRD $2, AX, X8, X8
	MOVQ    DX, R8
	ANDQ    $~7, R8
	LEAQ    hashedGroup__size(DI)(R8*8), R8 // the end of the sieve's groups

hash:
	// Taking more than there are makes the number of rounds easier to predict.
	HASH(0)
	HASH(1)
	HASH(2)
	HASH(3)
	ADDQ $(4*hashedGroup__size), DI
	ADDQ $32, CX
	CMPQ DI, R8
	JCS  hash

	// The last group may go beyond the pass.
	MOVQ  R8, DI
	ANDL  $7, DX
	MOVL  $2, AX
	SHLXL DX, AX, AX
	DECL  AX
	MOVB  AX, (hashedGroup_mask-hashedGroup__size)(DI)

hashSkip:
	MOVQ Sieve_Next(BX), BX

hashNext:
	TESTQ BX, BX
	JNZ   hashSieve
	ADDQ  $Pass__size, R9
	INCQ  R10
	CMPQ  R10, passes_len+16(FP)
	JLT   hashPass

hashed:
	MOVQ R10, made+80(FP)
	MOVQ DI, R10
	MOVQ hashed_base+32(FP), DI
	MOVQ marks+56(FP), R13
	JMP  fetchNext

fetch:
	MOVQ    hashedGroup_words(DI), R8
	MOVBLZX hashedGroup_shift(DI), CX
	LEAL    32(CX), DX
	FETCH(0, X0)
	FETCH(4, X1)
	VINSERTI128 $1, X1, Y0, Y0

	// bitsOf
	VPMULLD hashedGroup_keys(DI), Y12, Y1
	VPAND   Y13, Y1, Y1
	VPSHUFB Y1, Y7, Y1

	VPANDN    Y1, Y0, Y0
	VPCMPEQD  Y6, Y0, Y0
	VMOVMSKPS Y0, AX
	ANDB      hashedGroup_mask(DI), AX
	MOVB      AX, (R13)
	INCQ      R13
	ADDQ      $hashedGroup__size, DI

fetchNext:
	CMPQ DI, R10
	JCS  fetch

	VZEROUPPER
	MOVQ $0, (R13)
	MOVQ marks+56(FP), R12
	MOVQ hashed_base+32(FP), SI
	MOVQ hits+64(FP), DI
	MOVL $~7, R9
	XORL R10, R10

list:
	MOVQ    (R12), R11
	LEAQ    (R10)(R10*2), BX
	LEAQ    (DI)(BX*4), BX   // a Hit has 12 bytes
	POPCNTQ R11, AX
	ADDQ    AX, R10

three:
	LIST(0)
	LIST(1)
	LIST(2)
	ADDQ  $(3*Hit__size), BX
	TESTQ R11, R11
	JNZ   three

	ADDQ $(8*hashedGroup__size), SI
	ADDQ $8, R12
	CMPQ R12, R13
	JLT  list

	MOVQ R10, found+72(FP)
	RET

// characters are a quote, a backslash, a slash, the last letter's offset, the bit of the case, and a brace.
DATA characters<>+0(SB)/8, $0x7b20192f5c22
GLOBL characters<>(SB), RODATA|NOPTR, $8

// SQUEEZE writes the low eight bytes of x, less those in the low byte of AX, and moves AX on.
#define SQUEEZE(x) \
	MOVBLZX AX, CX         \
	VMOVQ   (R8)(CX*8), X3 \
	VPSHUFB X3, x, X3      \
	VMOVQ   X3, (DI)       \
	POPCNTL CX, CX         \
	SUBQ    CX, DI         \
	ADDQ    $8, DI         \
	SHRL    $8, AX

// func frame(dst *[]byte, json *byte, at, limit int, c Case) (end int)
//
// It takes 32 bytes at a time, as masks in which bit n stands for byte n.
TEXT ·frame(SB), NOSPLIT, $0-48
	MOVQ         dst+0(FP), AX
	MOVQ         (AX), DI
	ADDQ         8(AX), DI
	MOVB         $const_startMark, (DI)
	INCQ         DI
	MOVQ         json+8(FP), SI
	LEAQ         ·keepBytes(SB), R8
	VPBROADCASTB characters<>+0(SB), Y8
	VPBROADCASTB characters<>+1(SB), Y9
	VPBROADCASTB characters<>+2(SB), Y10
	VPBROADCASTB characters<>+3(SB), Y11
	VPBROADCASTB characters<>+4(SB), Y12
	MOVBLZX      c+32(FP), AX
	VMOVD        AX, X13
	VPBROADCASTB X13, Y13
	VPSIGNB      Y13, Y12, Y12           // zero for AsItIs
	NEGL         AX
	SBBL         R14, R14                // likewise, and otherwise all ones
	MOVQ         at+16(FP), R9
	INCQ         R9                      // the offset of the block
	XORL         R10, R10                // 1 if its first byte is escaped
	MOVQ         $0xaaaaaaaaaaaaaaaa, R11

block:
	VMOVDQU   (SI)(R9*1), Y0
	VPCMPEQB  Y0, Y8, Y1
	VPCMPEQB  Y0, Y9, Y2
	VPCMPEQB  Y0, Y10, Y3
	VPMOVMSKB Y1, R12        // quotes
	VPMOVMSKB Y2, CX         // backslashes
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y3, Y1
	VPMOVMSKB Y1, R13        // what may be escaped
	VPMOVMSKB Y0, DX
	ANDL      R14, DX        // what is not ASCII, and may have a case

	// In a run of backslashes, every second one escapes. Subtracting the run from
	// alternating bits borrows along it, which shows at which offset it began.
	ANDNQ CX, R10, CX
	LEAQ  (CX)(CX*1), AX
	ORQ   R11, AX
	SUBQ  CX, AX
	XORQ  R11, AX
	ANDQ  CX, AX           // the backslashes that escape
	LEAQ  (R10)(AX*2), BX  // the escaped bytes
	MOVQ  BX, R10
	SHRQ  $32, R10

	ANDNL   BX, R13, R13
	ORL     R13, DX        // what it cannot decode
	ANDNL   R12, BX, R12   // quotes that are not escaped
	ORL     DX, R12
	BLSMSKL R12, BX        // the bytes up to the first of either
	ANDL    BX, AX
	MOVQ    DI, R13
	POPCNTL AX, DX

	VPSUBB   Y13, Y0, Y1
	VPMINUB  Y11, Y1, Y2
	VPCMPEQB Y1, Y2, Y1
	VPAND    Y12, Y1, Y1
	VPXOR    Y1, Y0, Y0

	TESTL   AX, AX
	JNZ     squeeze
	VMOVDQU Y0, (DI)
	ADDQ    $32, DI
	JMP     written

squeeze:
	VEXTRACTI128 $1, Y0, X1
	SQUEEZE(X0)
	VPSRLDQ      $8, X0, X0
	SQUEEZE(X0)
	SQUEEZE(X1)
	VPSRLDQ      $8, X1, X1
	SQUEEZE(X1)

written:
	TESTL R12, R12
	JNZ   closed
	ADDQ  $32, R9
	CMPQ  R9, limit+24(FP)
	JLT   block

fail:
	XORL R9, R9
	JMP  done

closed:
	TZCNTL R12, R12
	LEAQ   1(R9)(R12*1), R9
	CMPQ   R9, limit+24(FP)
	JGT    fail
	LEAQ   1(R13)(R12*1), DI
	SUBQ   DX, DI
	CMPB   -1(SI)(R9*1), $0x22
	JNE    stopped
	MOVB   $const_endMark, -1(DI)

store:
	MOVQ dst+0(FP), AX
	SUBQ (AX), DI
	MOVQ DI, 8(AX)

done:
	VZEROUPPER
	MOVQ R9, end+40(FP)
	RET

stopped:
	// A byte that is ASCII is escaped, and the stop is at its backslash.
	DECQ DI
	CMPB -1(SI)(R9*1), $0x80
	SBBQ $1, R9
	NEGQ R9
	JMP  store

// func nextLikelyKey(object *byte, from, last int, needle string) int
TEXT ·nextLikelyKey(SB), NOSPLIT, $0-48
	MOVQ         object+0(FP), SI
	MOVQ         from+8(FP), R8
	MOVQ         last+16(FP), R9
	MOVQ         needle_base+24(FP), AX
	MOVQ         needle_len+32(FP), BX
	VPBROADCASTB 1(AX), Y0
	VPBROADCASTB -1(AX)(BX*1), Y1
	VPBROADCASTB characters<>+1(SB), Y2
	VPBROADCASTB characters<>+5(SB), Y3
	ADDQ         SI, BX

block:
	// The last block overlaps the one before, and CX bytes of it are skipped.
	MOVQ      R8, DI
	CMPQ      DI, R9
	CMOVQGT   R9, DI
	MOVQ      R8, CX
	SUBQ      DI, CX
	VPCMPEQB  1(SI)(DI*1), Y0, Y4
	VPCMPEQB  -1(BX)(DI*1), Y1, Y5
	VPAND     Y4, Y5, Y4
	VPCMPEQB  (SI)(DI*1), Y2, Y5
	VPCMPEQB  (SI)(DI*1), Y3, Y6
	VPOR      Y5, Y6, Y5
	VPMOVMSKB Y4, AX
	VPMOVMSKB Y5, DX
	ORL       DX, AX
	SHRXQ     CX, AX, AX
	TESTQ     AX, AX
	JNZ       found
	ADDQ      $32, R8
	CMPQ      DI, R9
	JLT       block
	XORL      R8, R8
	JMP       done

found:
	TZCNTL  AX, AX
	ADDQ    AX, R8
	ADDQ    AX, CX
	XORL    AX, AX
	BTL     CX, DX
	CMOVQCS AX, R8

done:
	VZEROUPPER
	MOVQ R8, ret+40(FP)
	RET
