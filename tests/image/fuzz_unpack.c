/* A libFuzzer target for all of unpack, from the source's first byte to the finished disk. */
#include <string.h>
#include <sys/mman.h>

#include "api/programs/image/unpack/unpack.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define RECORD_SIZE 512
#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8
#define MAGIC_AT 257

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

/* Otherwise nearly every change to a header would end at its checksum. */
static void repair_checksum(int fd, const uint8_t *header, size_t offset)
{
	char text[CHECKSUM_SIZE] = { [CHECKSUM_SIZE - 1] = ' ' };
	unsigned sum = 0;

	for (unsigned i = 0; i < RECORD_SIZE; i++)
		sum += i - CHECKSUM_AT < CHECKSUM_SIZE ? ' ' : header[i];
	snprintf(text, sizeof(text), "%06o", sum);
	if (pwrite_full(fd, text, sizeof(text), offset + CHECKSUM_AT) < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	autoclose int source = memfd_create("source", 0);
	autoclose int result = memfd_create("result", 0);
	autoclose int scratch = memfd_create("scratch", 0);
	struct options options = { .max_bytes = 16 * MIB, .max_entries = 5000, .arch = "amd64" };
	struct error err = { 0 };

	if (pwrite_full(source, data, len, 0) < 0)
		abort();
	for (size_t at = 0; at + RECORD_SIZE <= len; at += RECORD_SIZE)
		if (memcmp(data + at + MAGIC_AT, "ustar", 5) == 0)
			repair_checksum(source, data + at, at);

	autojson json_t *outcome = unpack(&(struct unpack_files){ source, result, scratch },
					  &options, &(struct report){ .fd = -1 }, &err);

	if (!outcome && !*err.text)
		abort();
	return 0;
}
