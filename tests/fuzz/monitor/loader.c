/* Any file as a kernel, and then as its initrd. */
#include "vmm/arch/x86_64/loader.h"

#include <sanitizer/asan_interface.h>

#include "lib/base/alloc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/monitor/kernels.h"
#include "vmm/arch/x86_64/layout.h"

#define RAM_SIZE (KERNEL_RAM_MIB * MIB)

static struct ram ram;

static void set_up(void)
{
	ram.regions[0] = (struct ram_region){ 0, RAM_SIZE, xcalloc(1, RAM_SIZE) };
	ram.regions[1] = (struct ram_region){ HOLE_END, MIB, xcalloc(1, MIB) };
	/* No kernel may load over the firmware's tables, or above the hole. */
	ASAN_POISON_MEMORY_REGION(ram.regions[0].host, HIGH_RAM_START);
	ASAN_POISON_MEMORY_REGION(ram.regions[1].host, MIB);
}

static void run(struct input *input)
{
	autoclose int fd = fuzz_file(input->data, input->len);
	struct loaded_kernel kernel;
	struct error err;

	if (loader_load_kernel(&ram, fd, &kernel, &err) < 0)
		return;
	require(kernel.entry >= HIGH_RAM_START && kernel.entry < kernel.end);
	require(kernel.end <= RAM_SIZE);
	if (loader_load_initrd(&ram, fd, &kernel, &err) < 0)
		return;
	require(kernel.initrd_address >= kernel.end && kernel.initrd_size == input->len);
	require(!memcmp(ram.regions[0].host + kernel.initrd_address, input->data, input->len));
}

static void make_seeds(void)
{
	for (unsigned i = 0; i < 2; i++) {
		autobuffer struct buffer image = i ? kernel_make_bzimage() : kernel_make_elf();

		seed_bytes(image.data, image.len);
		seed_finish();
	}
}

FUZZ_TARGET("loader", run, make_seeds, set_up)
