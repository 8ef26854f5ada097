#include "tests/fuzz/monitor/kernels.h"

#include <asm/bootparam.h>
#include <elf.h>

#include "vmm/arch/x86_64/layout.h"

struct buffer kernel_make_elf(void)
{
	struct image {
		Elf64_Ehdr header;
		Elf64_Phdr notes, text;
		Elf64_Nhdr note;
		char note_name[4];
		uint32_t pvh_entry;
		uint8_t code[20];
	};
	static const struct image image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
			    .e_machine = EM_X86_64,
			    .e_entry = HIGH_RAM_START,
			    .e_phoff = offsetof(struct image, notes),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 2 },
		.notes = { PT_NOTE, .p_offset = offsetof(struct image, note), .p_filesz = 20 },
		.text = { PT_LOAD, .p_offset = offsetof(struct image, code),
			  .p_paddr = HIGH_RAM_START, .p_filesz = sizeof(image.code),
			  .p_memsz = 4096 },
		.note = { 4, 4, 18 },
		.note_name = "Xen",
		.pvh_entry = HIGH_RAM_START + 16,
	};
	struct buffer file = { 0 };

	buffer_append(&file, &image, sizeof(image));
	return file;
}

struct buffer kernel_make_bzimage(void)
{
	/* Two sectors of set-up, then code that reaches past the 64-bit entry point. */
	static const struct boot_params image = { .hdr = { .setup_sects = 1,
							   .syssize = 33,
							   .header = 0x53726448,
							   .version = 0x20f,
							   .xloadflags = XLF_KERNEL_64,
							   .pref_address = HIGH_RAM_START,
							   .init_size = 4096 } };
	struct buffer file = { 0 };

	buffer_append(&file, &image, 1024 + image.hdr.syssize * 16);
	return file;
}
