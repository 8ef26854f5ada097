#include <elf.h>

#include "tests/unit/test.h"
#include "vmm/arch/x86_64/loader.h"

#define RAM_SIZE (8 * MIB)
#define LOAD_AT (2 * MIB)

struct elf_image {
	Elf64_Ehdr header;
	Elf64_Phdr notes, text;
	Elf64_Nhdr note;
	char note_name[4];
	uint32_t pvh_entry;
	uint8_t code[100];
};

struct bzimage {
	uint8_t boot_sector[offsetof(struct boot_params, hdr)];
	struct setup_header header;
	uint8_t setup[1024 - offsetof(struct boot_params, hdr) - sizeof(struct setup_header)];
	uint8_t code[1000];
};

static uint8_t memory[RAM_SIZE];
static const struct ram ram = { { { 0, RAM_SIZE, memory } } };
static struct loaded_kernel kernel;
static struct error err;

static struct elf_image good_elf(void)
{
	struct elf_image image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
			    .e_machine = EM_X86_64,
			    .e_entry = LOAD_AT,
			    .e_phoff = offsetof(struct elf_image, notes),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 2 },
		.notes = { PT_NOTE, .p_offset = offsetof(struct elf_image, note), .p_filesz = 20 },
		.text = { PT_LOAD, .p_offset = offsetof(struct elf_image, code), .p_paddr = LOAD_AT,
			  .p_filesz = sizeof(image.code), .p_memsz = MIB },
		.note = { 4, 4, 18 },
		.note_name = "Xen",
		.pvh_entry = LOAD_AT + 16,
	};

	pattern_fill(image.code, sizeof(image.code), 0);
	return image;
}

static struct bzimage good_bzimage(void)
{
	struct bzimage image = { .header = { .setup_sects = 1,
					     .syssize = ALIGN_UP(sizeof(image.code), 16) / 16,
					     .header = 0x53726448,
					     .version = 0x20f,
					     .xloadflags = XLF_KERNEL_64,
					     .pref_address = LOAD_AT,
					     .init_size = MIB } };

	pattern_fill(image.code, sizeof(image.code), 0);
	return image;
}

static int load(const void *image, size_t len)
{
	autoclose int fd = test_file(image, len);

	return loader_load_kernel(&ram, fd, &kernel, &err);
}

#define expect_refusal(make, change, why)                         \
	do {                                                      \
		__auto_type image = make();                       \
		change;                                           \
		ck_assert_int_lt(load(&image, sizeof(image)), 0); \
		assert_contains(err.text, why);                   \
	} while (0)

TEST_EACH(elf_is_entered_by_its_pvh_note_if_it_has_one, 2)
{
	struct elf_image image = good_elf();

	image.note.n_type += !variant;
	ck_assert_int_eq(load(&image, sizeof(image)), 0);
	ck_assert_int_eq(kernel.is_pvh, variant);
	ck_assert_uint_eq(kernel.entry, LOAD_AT + 16 * variant);
	ck_assert_uint_eq(kernel.end, LOAD_AT + MIB);
	ck_assert(pattern_matches(memory + LOAD_AT, sizeof(image.code), 0));
}

TEST(truncated_kernel_is_refused)
{
	struct elf_image elf = good_elf();
	struct bzimage bzimage = good_bzimage();

	for (size_t len = 0; len < sizeof(elf); len++) {
		ck_assert_int_lt(load(&elf, len), 0);
		assert_contains(err.text, "truncated");
	}
	for (size_t len = 0; len < sizeof(bzimage) - 16; len++)
		ck_assert_int_lt(load(&bzimage, len), 0);
}

TEST(elf_for_another_machine_is_refused)
{
	expect_refusal(good_elf, image.header.e_machine = EM_AARCH64, "not an x86-64 kernel");
	expect_refusal(good_elf, image.header.e_ident[EI_CLASS] = ELFCLASS32, "not an x86-64");
	expect_refusal(good_elf, image.header.e_phnum = UINT16_MAX, "not an x86-64 kernel");
}

TEST(offset_that_would_overflow_is_refused)
{
	expect_refusal(good_elf, image.header.e_phoff = UINT64_MAX, "truncated");
	expect_refusal(good_elf, image.text.p_offset = INT64_MAX, "truncated");
	expect_refusal(good_elf, image.notes.p_offset = UINT64_MAX - 4, "truncated");
}

TEST(segment_outside_usable_ram_is_refused)
{
	expect_refusal(good_elf, image.text.p_paddr = MIB - 1, "does not have");
	expect_refusal(good_elf, image.text.p_paddr = RAM_SIZE - MIB + 1, "does not have");
	expect_refusal(good_elf, image.text.p_memsz = UINT64_MAX, "does not have");
	expect_refusal(good_elf, image.text.p_memsz = 99, "larger in the file");
	ck_assert(all_bytes_are(memory, RAM_SIZE, 0));
}

TEST(entry_outside_the_kernel_is_refused)
{
	expect_refusal(good_elf, image.pvh_entry = LOAD_AT + MIB, "entry point");
	expect_refusal(good_elf, image.header.e_phnum = 0, "entry point");
}

TEST(bzimage_is_entered_at_its_64_bit_entry)
{
	struct bzimage image = good_bzimage();

	ck_assert_int_eq(load(&image, sizeof(image)), 0);
	ck_assert(!kernel.is_pvh);
	ck_assert_uint_eq(kernel.entry, LOAD_AT + 0x200);
	ck_assert(pattern_matches(memory + LOAD_AT, sizeof(image.code), 0));
}

TEST(malformed_bzimage_is_refused)
{
	expect_refusal(good_bzimage, image.header.header = 0, "neither");
	expect_refusal(good_bzimage, image.header.version = 0x20b, "no 64-bit entry");
	expect_refusal(good_bzimage, image.header.xloadflags = 0, "no 64-bit entry");
	expect_refusal(good_bzimage, image.header.syssize = 0, "empty");
	expect_refusal(good_bzimage, image.header.syssize = UINT32_MAX, "does not have");
	expect_refusal(good_bzimage, image.header.init_size = RAM_SIZE, "does not have");
	expect_refusal(good_bzimage, image.header.pref_address = UINT64_MAX, "does not have");
	expect_refusal(good_bzimage, image.header.setup_sects = 255, "truncated");
}

static int load_initrd(uint64_t size, uint32_t highest)
{
	struct bzimage image = good_bzimage();
	autoclose int fd = test_file("initrd", 6);

	image.header.initrd_addr_max = highest;
	require(ftruncate(fd, size) == 0 && load(&image, sizeof(image)) == 0);
	return loader_load_initrd(&ram, fd, &kernel, &err);
}

TEST(initrd_goes_as_high_as_the_kernel_allows)
{
	ck_assert_int_eq(load_initrd(6, 0), 0);
	ck_assert_uint_eq(kernel.initrd_address, RAM_SIZE - 4096);
	ck_assert_int_eq(load_initrd(MIB, 4 * MIB - 1), 0);
	ck_assert_uint_eq(kernel.initrd_address, 3 * MIB);
	ck_assert_mem_eq(memory + 3 * MIB, "initrd", 6);
}

TEST(initrd_that_would_overlap_the_kernel_is_refused)
{
	ck_assert_int_lt(load_initrd(5 * MIB + 1, 0), 0);
	assert_contains(err.text, "does not fit");
	ck_assert_int_lt(load_initrd(6, MIB), 0);
}
