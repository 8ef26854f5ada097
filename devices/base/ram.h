/* Guest memory. ram_span is the only way into it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RAM_REGIONS 2

struct ram_region {
	uint64_t base;
	uint64_t size; /* 0 for one that is not in use */
	uint8_t *host;
};

struct ram {
	struct ram_region regions[RAM_REGIONS];
};

/* NULL unless all len bytes lie in one region. It subtracts, so that nothing can wrap. */
static inline void *ram_span(const struct ram *ram, uint64_t address, uint64_t len)
{
	for (unsigned i = 0; i < RAM_REGIONS; i++) {
		const struct ram_region *region = &ram->regions[i];

		if (address < region->base || address - region->base >= region->size)
			continue;
		if (len <= region->size - (address - region->base))
			return region->host + (address - region->base);
	}
	return NULL;
}
