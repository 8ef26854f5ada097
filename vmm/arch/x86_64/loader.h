/* Reads a kernel and an initrd into guest memory. Neither file is trusted. */
#pragma once

#include <asm/bootparam.h>
#include <stdbool.h>

#include "devices/base/ram.h"
#include "lib/base/error.h"

struct loaded_kernel {
	bool is_pvh; /* a 32-bit entry point; otherwise the 64-bit boot protocol */
	uint64_t entry;
	uint64_t end;		    /* of the memory that it needs as it starts */
	struct setup_header header; /* a bzImage's, or zeroes */
	uint64_t initrd_address, initrd_size;
};

/* An ELF file or a bzImage. */
int loader_load_kernel(const struct ram *ram, int fd, struct loaded_kernel *kernel,
		       struct error *err);
int loader_load_initrd(const struct ram *ram, int fd, struct loaded_kernel *kernel,
		       struct error *err);
