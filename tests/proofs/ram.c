/* For any address and any length, ram_span gives NULL or that very span, inside one region. */
#include "devices/base/ram.h"

#include "tests/proofs/proof.h"

/* More than an x86-64 process can map. */
#define REGION_SIZE_MAX (UINT64_C(1) << 47)

static struct ram any_ram(void)
{
	struct ram ram;

	for (unsigned i = 0; i < RAM_REGIONS; i++) {
		uint64_t size = nondet_u64();

		given(size <= REGION_SIZE_MAX);
		ram.regions[i] = (struct ram_region){ nondet_u64(), size, malloc(size) };
		given(ram.regions[i].host != NULL);
	}
	return ram;
}

static bool is_in_region(const uint8_t *span, uint64_t address, const struct ram_region *region)
{
	return address >= region->base && address - region->base < region->size &&
	       span == region->host + (address - region->base);
}

int main(void)
{
	struct ram ram = any_ram();
	uint64_t address = nondet_u64(), len = nondet_u64();
	uint8_t *span = ram_span(&ram, address, len);
	bool found = false;

	if (!span)
		return 0;
	claim(is_accessible(span, len));
	for (unsigned i = 0; i < RAM_REGIONS; i++)
		found = found || is_in_region(span, address, &ram.regions[i]);
	claim(found);
	return 0;
}
