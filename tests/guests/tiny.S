/*
 * The smallest guest with a PVH entry. Its first act is to print "!"; then the first letter of its
 * command line says what it does. With any other letter it halts.
 */
#define SERIAL 0x3f8

	.section .note.pvh, "a", @note
	.balign 4
	.long 4, 4, 18
	.asciz "Xen"
	.long start

	.macro put port, value
	mov $\port, %dx
	mov $\value, %al
	out %al, %dx
	.endm

	.macro on letter, target
	cmp $\letter, %cl
	je \target
	.endm

	.text
	.code32
	.globl start
start:	put SERIAL, '!'
	mov 24(%ebx), %ecx
	mov (%ecx), %cl
	on 'o', power_off
	on 'r', reset
	on 't', triple_fault
	on 'p', panic
	on 'x', execute_mmio
	on 'f', flood
	on 'e', echo
halt:	hlt
	jmp halt

power_off:
	put 0x600, 0x34
reset:	put 0x64, 0xfe
panic:	put 0x505, 1
triple_fault:
	ud2
execute_mmio:
	mov $0xd0000000, %eax
	jmp *%eax

flood:	mov $SERIAL, %dx
	mov $start, %esi
	mov $4096, %ecx
	rep outsb
	jmp flood

echo:	put SERIAL + 1, 1
1:	mov $SERIAL + 5, %dx
	in %dx, %al
	test $1, %al
	jz 1b
	mov $SERIAL, %dx
	in %dx, %al
	out %al, %dx
	jmp 1b

	.section .note.GNU-stack, "", @progbits
