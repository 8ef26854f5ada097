/*
 * What a boot loader would do, after Linux's Documentation/arch/arm64/booting.rst. From the start
 * of RAM come the kernel, the initrd and the device tree.
 */
#include <inttypes.h>
#include <string.h>

#include "firmware/device_tree.h"
#include "lib/base/fdio.h"
#include "vmm/arch/arm64/cpu.h"
#include "vmm/arch/arm64/layout.h"
#include "vmm/arch/arm64/machine.h"
#include "vmm/vm/generation.h"

#define IMAGE_MAGIC "ARM\x64"
#define IMAGE_IS_BIG_ENDIAN BIT(0)
/* So that no two parts share a page, whichever page size the guest has. */
#define PART_ALIGNMENT (64 * KIB)

struct image_header {
	uint32_t code[2];
	uint64_t text_offset, image_size, flags, reserved[3];
	char magic[4];
	uint32_t pe_offset;
};

/* Takes size bytes at *next, and moves that past them. */
static void *claim(const struct ram *ram, uint64_t *next, uint64_t size, struct error *err)
{
	void *host = ram_span(ram, *next, size);

	if (host)
		*next = ALIGN_UP(*next + size, PART_ALIGNMENT);
	else
		error_set(err, 0,
			  "it needs %" PRIu64 " MiB at address %#" PRIx64
			  ", which the guest does not have; raise \"mem_size_mib\"",
			  size / MIB + 1, *next);
	return host;
}

/* Reads the whole file to *next, and claims at least room bytes. Gives the file's size. */
static int64_t load_file(const struct ram *ram, int fd, uint64_t *next, uint64_t room,
			 struct error *err)
{
	int64_t size = file_size(fd);

	if (size < 0)
		return error_set(err, errno, "it is not a regular file");

	void *host = claim(ram, next, MAX((uint64_t)size, room), err);

	if (!host)
		return -1;
	return pread_full(fd, host, size, 0) < 0 ? error_set(err, errno, "read it") : size;
}

static int load_kernel(const struct ram *ram, int fd, uint64_t *entry, uint64_t *next,
		       struct error *err)
{
	struct image_header header;

	if (pread_full(fd, &header, sizeof(header), 0) < 0 ||
	    memcmp(header.magic, IMAGE_MAGIC, sizeof(header.magic)) != 0)
		return error_set(err, 0,
				 "it is not an arm64 Image; if it is compressed, unpack it");
	if (!header.image_size || header.flags & IMAGE_IS_BIG_ENDIAN)
		return error_set(err, 0, "use a little-endian kernel, of Linux 3.17 or later");
	*entry = *next = RAM_ADDRESS + header.text_offset;
	return load_file(ram, fd, next, header.image_size, err) < 0 ? -1 : 0;
}

static struct tree_machine describe_machine(const struct vm *vm, const char *command_line)
{
	bool uses_pci = vm->config->uses_pci, has_vmgenid = vm->config->machine.has_vmgenid;

	return (struct tree_machine){
		.command_line = command_line,
		.cpu_count = vm->cpus.count,
		.affinities = vm->arch->affinities,
		.ram = { RAM_ADDRESS, vm->memory.size - (has_vmgenid ? GENERATION_AREA_SIZE : 0) },
		.generation_id = { arch_generation_address(vm),
				   has_vmgenid ? GENERATION_ID_SIZE : 0 },
		.generation_pin = GENERATION_PIN,
		.distributor = { DISTRIBUTOR_ADDRESS, DISTRIBUTOR_SIZE },
		.redistributors = { REDISTRIBUTORS_ADDRESS, vm->cpus.count * REDISTRIBUTOR_SIZE },
		.rtc = { RTC_ADDRESS, REGISTER_PAGE_SIZE },
		.serial = { SERIAL_ADDRESS, REGISTER_PAGE_SIZE },
		.serial_pin = SERIAL_PIN,
		.has_pci = uses_pci,
		.msi_frame = { MSI_FRAME_ADDRESS, REGISTER_PAGE_SIZE },
		.ecam = { ECAM_ADDRESS, PCI_ECAM_SIZE },
		.pci_window = { PCI_WINDOW_ADDRESS, PCI_WINDOW_SIZE },
		.mmio_count = uses_pci ? 0 : vm->device_count,
		.first_mmio = { MMIO_WINDOW_ADDRESS, VIRTIO_MMIO_SIZE },
		.first_mmio_pin = FIRST_DEVICE_PIN,
	};
}

int arch_boot(struct vm *vm, const char *command_line, struct error *err)
{
	const struct boot_config *boot = &vm->config->boot;
	struct tree_machine machine = describe_machine(vm, command_line);
	const struct ram usable = { { { RAM_ADDRESS, machine.ram.size, vm->memory.host } } };
	const struct ram *ram = &usable;
	uint64_t entry, next;
	int64_t initrd_size = 0;

	if (load_kernel(ram, boot->kernel.fd, &entry, &next, err) < 0)
		return error_prefix(err, "load the kernel %s", boot->kernel.path ?: "descriptor");
	machine.initrd.address = next;
	if (boot->initrd.fd >= 0 &&
	    (initrd_size = load_file(ram, boot->initrd.fd, &next, 0, err)) < 0)
		return error_prefix(err, "load the initrd %s", boot->initrd.path ?: "descriptor");
	machine.initrd.size = initrd_size;

	uint64_t tree_address = next;
	void *tree = claim(ram, &next, DEVICE_TREE_MAX, err);

	if (!tree)
		return error_prefix(err, "place the device tree");
	if (cpu_init_all(vm, err) < 0)
		return -1;
	device_tree_build(tree, &machine);
	return cpu_enter(&vm->cpus.vcpus[0], entry, tree_address, err);
}
