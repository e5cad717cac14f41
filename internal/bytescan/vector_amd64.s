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

// func sampled(text *byte, last int, items *byte, count int) uint32
//
// Both loops take the items last first, and shift a bit for each into a mask.
TEXT ·sampled(SB), NOSPLIT, $0-36
	MOVQ text+0(FP), SI
	MOVQ last+8(FP), R8
	MOVQ items+16(FP), DI
	MOVQ count+24(FP), R9
	XORL R10, R10
	MOVQ R9, CX

zero:
	CMPL -8(DI)(CX*8), $1
	ADCL R10, R10
	DECQ CX
	JNZ  zero

	TESTQ R8, R8
	JS    done

block:
	VMOVDQU (SI), Y0
	VMOVDQU 1(SI), Y1
	VMOVDQU 2(SI), Y2
	VMOVDQU 3(SI), Y3
	XORL    DX, DX
	MOVQ    R9, CX

item:
	VPBROADCASTD -8(DI)(CX*8), Y4
	VPCMPEQD     Y0, Y4, Y5
	VPCMPEQD     Y1, Y4, Y6
	VPCMPEQD     Y2, Y4, Y7
	VPCMPEQD     Y3, Y4, Y4
	VPOR         Y5, Y6, Y5
	VPOR         Y7, Y4, Y4
	VPOR         Y5, Y4, Y4
	VPMOVMSKB    Y4, AX
	NEGL         AX
	ADCL         DX, DX
	DECQ         CX
	JNZ          item

	ORL  DX, R10
	ADDQ $32, SI
	SUBQ $32, R8
	JGE  block
	VZEROUPPER

done:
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
DATA numbers<>+8(SB)/4, $31
GLOBL numbers<>(SB), RODATA|NOPTR, $12

// FETCH puts the words of windows n and n+1, of the group at DI, into those places of y.
// Four of these are quicker than a gather on many processors.
#define FETCH(n, y) \
	MOVL         (hashedGroup_words+4*n)(DI), AX   \
	MOVL         (hashedGroup_words+4*n+4)(DI), BX \
	VPBROADCASTD (R8)(AX*4), y                     \
	VPBROADCASTD (R8)(BX*4), Y4                    \
	VPBLENDD     $(2<<n), Y4, y, y

// LIST moves the lowest hit in R11, of the eight groups at SI, to place n of the list.
// If there is none, it writes rubbish.
#define LIST(n) \
	TZCNTQ R11, AX                        \
	BLSRQ  R11, R11                       \
	MOVL   AX, CX                         \
	ANDL   $7, CX                         \
	ANDL   $56, AX                        \
	SHLL   $4, AX                         \ // a hashedGroup has 128 bytes
	ADDQ   SI, AX                         \
	MOVL   hashedGroup_keys(AX)(CX*4), R8 \
	ADDL   hashedGroup_first(AX), CX      \
	MOVL   R8, (8*n)(BX)                  \
	MOVL   CX, (8*n+4)(BX)

// func sift(passes []pass, hashed *hashedGroup, marks *byte, hits *Hit) (count int)
//
// It hashes the windows of all passes, then looks them up, and then lists their hits. As one
// loop, the steps of a window wait for each other so long that few windows are under way at once.
TEXT ·sift(SB), NOSPLIT, $0-56
	VPBROADCASTD numbers<>+0(SB), Y11
	VPBROADCASTD numbers<>+4(SB), Y12
	VPBROADCASTD numbers<>+8(SB), Y13
	VPSRLD       $4, Y13, Y7           // ones
	VPXOR        Y6, Y6, Y6
	LEAQ         halves<>(SB), R12
	MOVQ         passes_base+0(FP), R9
	MOVQ         hashed+24(FP), DI
	XORL         R10, R10              // the number of the pass

hashPass:
	MOVQ         pass_sieve(R9), BX
	MOVQ         pass_text(R9), SI
	MOVQ         pass_windows(R9), DX
	VPBROADCASTD Sieve_shift(BX), Y8
	MOVQ         Sieve_width(BX), AX
	SHRQ         $2, AX
	SHLQ         $6, AX
	VMOVDQU      (R12)(AX*1), Y9
	VMOVDQU      32(R12)(AX*1), Y10
	MOVQ         R10, CX
	SHLQ         $16, CX              // the first of the group
	ADDQ         CX, DX
	SUBQ         CX, SI

hash:
	// Key
	VBROADCASTI128 (SI)(CX*1), Y0
	VPSHUFB        Y10, Y0, Y1
	VPSHUFB        Y9, Y0, Y0
	VPMULLD        Y11, Y0, Y0
	VPSRLD         $15, Y0, Y2
	VPXOR          Y2, Y0, Y0
	VPADDD         Y1, Y0, Y0
	VPMULLD        Y12, Y0, Y0
	VMOVDQU        Y0, hashedGroup_keys(DI)
	VPSRLVD        Y8, Y0, Y1
	VMOVDQU        Y1, hashedGroup_words(DI)

	// bitsOf
	VPSRLD  $16, Y0, Y1
	VPXOR   Y1, Y0, Y0
	VPSRLD  $5, Y0, Y1
	VPAND   Y13, Y0, Y0
	VPAND   Y13, Y1, Y1
	VPSLLVD Y0, Y7, Y0
	VPSLLVD Y1, Y7, Y1
	VPOR    Y0, Y1, Y0
	VMOVDQU Y0, hashedGroup_bits(DI)

	MOVL CX, hashedGroup_first(DI)
	ADDQ $hashedGroup__size, DI
	ADDQ $8, CX
	CMPQ CX, DX
	JLT  hash

	ADDQ $pass__size, R9
	INCQ R10
	CMPQ R10, passes_len+8(FP)
	JLT  hashPass

	MOVQ passes_base+0(FP), R9
	MOVQ hashed+24(FP), DI
	MOVQ marks+32(FP), R13

fetchPass:
	MOVQ pass_sieve(R9), BX
	MOVQ Sieve_words(BX), R8
	MOVQ pass_windows(R9), DX // those left

fetch:
	FETCH(0, Y0)
	FETCH(2, Y1)
	FETCH(4, Y2)
	FETCH(6, Y3)
	VPBLENDD  $0x0c, Y1, Y0, Y0
	VPBLENDD  $0xc0, Y3, Y2, Y2
	VPBLENDD  $0xf0, Y2, Y0, Y0
	VPANDN    hashedGroup_bits(DI), Y0, Y0
	VPCMPEQD  Y6, Y0, Y0
	VMOVMSKPS Y0, AX
	MOVB      AX, (R13)
	INCQ      R13
	ADDQ      $hashedGroup__size, DI
	SUBQ      $8, DX
	JGT       fetch

	// The last group may go beyond the pass.
	ADDQ  $8, DX
	BZHIL DX, AX, AX
	MOVB  AX, -1(R13)
	ADDQ  $pass__size, R9
	DECQ  R10
	JNZ   fetchPass

	VZEROUPPER
	MOVQ $0, (R13)
	MOVQ marks+32(FP), R12
	MOVQ hashed+24(FP), SI
	MOVQ hits+40(FP), DI

list:
	MOVQ    (R12), R11
	MOVQ    DI, BX
	POPCNTQ R11, AX
	LEAQ    (DI)(AX*8), DI

three:
	LIST(0)
	LIST(1)
	LIST(2)
	ADDQ  $24, BX
	TESTQ R11, R11
	JNZ   three

	ADDQ $(8*hashedGroup__size), SI
	ADDQ $8, R12
	CMPQ R12, R13
	JLT  list

	SUBQ hits+40(FP), DI
	SHRQ $3, DI
	MOVQ DI, count+48(FP)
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

// func decode(dst, json *byte, limit int, c Case, keep *[256][8]byte) (read, written int)
//
// It takes 32 bytes at a time, as masks in which bit n stands for byte n.
TEXT ·decode(SB), NOSPLIT, $0-56
	MOVQ         dst+0(FP), DI
	MOVQ         json+8(FP), SI
	MOVQ         keep+32(FP), R8
	VPBROADCASTB characters<>+0(SB), Y8
	VPBROADCASTB characters<>+1(SB), Y9
	VPBROADCASTB characters<>+2(SB), Y10
	VPBROADCASTB characters<>+3(SB), Y11
	VPBROADCASTB characters<>+4(SB), Y12
	MOVBLZX      c+24(FP), AX
	VMOVD        AX, X13
	VPBROADCASTB X13, Y13
	XORL         R9, R9                  // the offset of the block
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
	VPMOVMSKB Y0, DX         // what is not ASCII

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
	BLSMSKL R12, BX        // the bytes up to the first of those
	TESTL   BX, DX
	JNZ     fail
	ANDL    BX, AX
	MOVQ    DI, R13
	POPCNTL AX, DX

	VPSUBB   Y13, Y0, Y1
	VPMINUB  Y11, Y1, Y2
	VPCMPEQB Y1, Y2, Y1
	VPAND    Y12, Y1, Y1
	VPXOR    Y1, Y0, Y0

	VEXTRACTI128 $1, Y0, X1
	SQUEEZE(X0)
	VPSRLDQ      $8, X0, X0
	SQUEEZE(X0)
	SQUEEZE(X1)
	VPSRLDQ      $8, X1, X1
	SQUEEZE(X1)

	TESTL R12, R12
	JNZ   closed
	ADDQ  $32, R9
	CMPQ  R9, limit+16(FP)
	JLT   block

fail:
	MOVQ limit+16(FP), R9
	INCQ R9
	JMP  done

closed:
	TZCNTL R12, R12
	LEAQ   1(R9)(R12*1), R9
	LEAQ   (R13)(R12*1), DI
	SUBQ   DX, DI

done:
	VZEROUPPER
	SUBQ dst+0(FP), DI
	MOVQ R9, read+40(FP)
	MOVQ DI, written+48(FP)
	RET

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
