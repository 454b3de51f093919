//go:build !purego

#include "textflag.h"

// func prefetch(p unsafe.Pointer, skip, lines int)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVD p+0(FP), R0
	MOVD skip+8(FP), R1
	MOVD lines+16(FP), R2
	ADD  R1<<6, R0

loop:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $1, R2
	BGT  loop
	RET
