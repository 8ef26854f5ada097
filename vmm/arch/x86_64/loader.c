#include "vmm/arch/x86_64/loader.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/fdio.h"
#include "vmm/arch/x86_64/layout.h"

#define SEGMENTS_MAX 64
#define NOTES_MAX 256
#define XEN_ELFNOTE_PHYS32_ENTRY 18
#define BZIMAGE_MAGIC 0x53726448 /* "HdrS" */
#define BZIMAGE_ENTRY_64 0x200

static int read_at(int fd, void *to, size_t len, uint64_t offset, struct error *err)
{
	if (offset <= INT64_MAX - len && pread_full(fd, to, len, offset) == 0)
		return 0;
	if (offset > INT64_MAX - len || errno == ENODATA)
		return error_set(err, 0, "the file is truncated; get a complete copy");
	return error_set(err, errno, "read it");
}

/* Kernels go in the RAM below the hole, which the first page tables cover. */
static void *claim(const struct ram *ram, struct loaded_kernel *kernel, uint64_t address,
		   uint64_t size, struct error *err)
{
	void *host = address >= HIGH_RAM_START && address < HOLE_START
			     ? ram_span(ram, address, size)
			     : NULL;

	if (host)
		kernel->end = MAX(kernel->end, address + size);
	else
		error_set(err, 0,
			  "it needs %" PRIu64 " MiB at address %#" PRIx64
			  ", which the guest does not have; raise \"mem_size_mib\"",
			  size / MIB + 1, address);
	return host;
}

static int find_pvh_entry(int fd, const Elf64_Phdr *segment, struct loaded_kernel *kernel,
			  struct error *err)
{
	struct {
		Elf64_Nhdr header;
		char name[4];
		uint32_t value;
	} note;
	uint64_t at = 0;

	for (unsigned i = 0; i < NOTES_MAX && at + sizeof(note) <= segment->p_filesz; i++) {
		if (read_at(fd, &note, sizeof(note), segment->p_offset + at, err) < 0)
			return -1;
		if (note.header.n_type == XEN_ELFNOTE_PHYS32_ENTRY && note.header.n_namesz == 4 &&
		    memcmp(note.name, "Xen", 4) == 0 && note.header.n_descsz >= 4) {
			kernel->is_pvh = true;
			kernel->entry = note.value;
		}
		at += sizeof(note.header) + ALIGN_UP((uint64_t)note.header.n_namesz, 4) +
		      ALIGN_UP((uint64_t)note.header.n_descsz, 4);
	}
	return 0;
}

static int load_segment(const struct ram *ram, int fd, const Elf64_Phdr *segment,
			struct loaded_kernel *kernel, struct error *err)
{
	if (segment->p_type == PT_NOTE)
		return find_pvh_entry(fd, segment, kernel, err);
	if (segment->p_type != PT_LOAD || !segment->p_memsz)
		return 0;
	if (segment->p_filesz > segment->p_memsz)
		return error_set(err, 0, "a segment is larger in the file than in memory");

	void *host = claim(ram, kernel, segment->p_paddr, segment->p_memsz, err);

	return host ? read_at(fd, host, segment->p_filesz, segment->p_offset, err) : -1;
}

static int load_elf(const struct ram *ram, int fd, struct loaded_kernel *kernel, struct error *err)
{
	Elf64_Phdr segments[SEGMENTS_MAX];
	Elf64_Ehdr elf;

	if (read_at(fd, &elf, sizeof(elf), 0, err) < 0)
		return -1;
	if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != EM_X86_64 ||
	    elf.e_phentsize != sizeof(Elf64_Phdr) || elf.e_phnum > SEGMENTS_MAX)
		return error_set(err, 0, "it is an ELF file, but not an x86-64 kernel");
	if (read_at(fd, segments, elf.e_phnum * sizeof(Elf64_Phdr), elf.e_phoff, err) < 0)
		return -1;
	kernel->entry = elf.e_entry;
	for (unsigned i = 0; i < elf.e_phnum; i++)
		if (load_segment(ram, fd, &segments[i], kernel, err) < 0)
			return -1;
	if (kernel->entry < HIGH_RAM_START || kernel->entry >= kernel->end)
		return error_set(err, 0, "its entry point is outside what it loads");
	return 0;
}

/* Documentation/arch/x86/boot.rst in Linux. */
static int load_bzimage(const struct ram *ram, int fd, struct loaded_kernel *kernel,
			struct error *err)
{
	struct setup_header *header = &kernel->header;

	if (pread_full(fd, header, sizeof(*header), offsetof(struct boot_params, hdr)) < 0 ||
	    header->header != BZIMAGE_MAGIC)
		return error_set(err, 0, "it is neither an ELF kernel (vmlinux) nor a bzImage");
	if (header->version < 0x20c || !(header->xloadflags & XLF_KERNEL_64))
		return error_set(err, 0, "the bzImage has no 64-bit entry point");

	uint64_t offset = ((header->setup_sects ?: 4) + 1) * 512;
	uint64_t size = (uint64_t)header->syssize * 16;
	uint8_t *host = claim(ram, kernel, header->pref_address, MAX(size, header->init_size), err);

	if (!host)
		return -1;
	if (size <= BZIMAGE_ENTRY_64)
		return error_set(err, 0, "the bzImage is empty");
	kernel->entry = header->pref_address + BZIMAGE_ENTRY_64;
	/* The size is rounded up to 16 bytes, and the file need not be. */
	int64_t in_file = file_size(fd) - (int64_t)offset;

	if (in_file < (int64_t)size && in_file > (int64_t)size - 16)
		size = in_file;
	return read_at(fd, host, size, offset, err);
}

int loader_load_kernel(const struct ram *ram, int fd, struct loaded_kernel *kernel,
		       struct error *err)
{
	char magic[SELFMAG];

	*kernel = (struct loaded_kernel){ 0 };
	if (read_at(fd, magic, sizeof(magic), 0, err) < 0)
		return -1;
	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		return load_elf(ram, fd, kernel, err);
	return load_bzimage(ram, fd, kernel, err);
}

int loader_load_initrd(const struct ram *ram, int fd, struct loaded_kernel *kernel,
		       struct error *err)
{
	uint64_t highest = kernel->header.initrd_addr_max ?: INT32_MAX;
	uint64_t top = ALIGN_DOWN(MIN(ram->regions[0].size, highest + 1), 4096);
	int64_t size = file_size(fd);

	if (size < 0)
		return error_set(err, errno, "it is not a regular file");
	if (top < kernel->end || ALIGN_UP((uint64_t)size, 4096) > top - kernel->end)
		return error_set(err, 0,
				 "it does not fit above the kernel; raise \"mem_size_mib\"");
	if (!size)
		return 0;
	kernel->initrd_address = top - ALIGN_UP((uint64_t)size, 4096);
	kernel->initrd_size = size;
	return read_at(fd, ram_span(ram, kernel->initrd_address, size), size, 0, err);
}
