/* A bare-metal guest: one image at 1 MiB, where a kernel would be. */
ENTRY(start)
PHDRS { code PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6); note PT_NOTE; }
SECTIONS {
	. = 0x100000;
	.text : { *(.text*) *(.rodata*) } :code
	.note : { *(.note.pvh) } :code :note
	. = ALIGN(4096);
	.data : { *(.data*) } :data
	.bss : { *(.bss*) } :data
	/DISCARD/ : { *(.note.gnu.*) *(.note.GNU-stack) *(.eh_frame) *(.comment) }
}
