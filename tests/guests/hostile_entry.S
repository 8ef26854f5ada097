/* Where the hostile guest's two vCPUs start. */
#include "tests/guests/hostile_driver.h"

	.text
	.globl start
start:	mov $stack_top, %rsp
	mov %rsi, %rdi
	call hostile_main
1:	hlt
	jmp 1b

/*
 * The second vCPU. It spoils one field of descriptor 1 after another, and mends it. No mix of these
 * values points at this program, which the device would be right to overwrite.
 */
	.macro flip size, offset, bits
	or\size $\bits, 16 + \offset
	and\size $~\bits, 16 + \offset
	.endm

	.code16
	.globl scribbler, scribbler_end
scribbler:
	mov $RING_ADDRESS >> 4, %ax
	mov %ax, %ds
rest:	movb $1, RING_SCRIBBLER_RESTS
	cmpb $1, RING_SCRIBBLING
	jb rest
	ja halt
	movb $0, RING_SCRIBBLER_RESTS
work:	flip b, 7, 0x40		/* an address far outside RAM */
	flip b, 11, 0x40	/* a length of 1 GiB */
	flip b, 12, 0x01	/* a link back to descriptor 0 */
	flip b, 12, 0x04	/* an indirect table of an odd size */
	cmpb $1, RING_SCRIBBLING
	je work
	jmp rest
halt:	hlt
	jmp halt
scribbler_end:

	.bss
	.balign 16
	.space 8192
stack_top:

	.section .note.GNU-stack, "", @progbits
