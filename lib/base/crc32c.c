#include "lib/base/crc32c.h"

#define CASTAGNOLI_REFLECTED 0x82f63b78u

uint32_t crc32c(const void *data, size_t len)
{
	const uint8_t *bytes = data;
	uint32_t table[256];
	uint32_t crc = ~0u;

	/* Built on each call: a microsecond, against a page that would have to be read in. */
	for (uint32_t i = 0; i < 256; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? CASTAGNOLI_REFLECTED : 0);
	}
	for (size_t i = 0; i < len; i++)
		crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
	return ~crc;
}
