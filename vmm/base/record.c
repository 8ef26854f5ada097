#include "vmm/base/record.h"

#include <errno.h>
#include <string.h>

#include "lib/base/crc32c.h"
#include "lib/base/fdio.h"

struct header {
	char kind[8];
	uint32_t version;
	uint32_t len;
	uint32_t crc; /* CRC-32C of the data */
};

void record_append(struct buffer *file, const char *kind, const void *data, size_t len)
{
	struct header header = { .version = SNAPSHOT_VERSION,
				 .len = len,
				 .crc = crc32c(data, len) };

	memcpy(header.kind, kind, sizeof(header.kind));
	buffer_append(file, &header, sizeof(header));
	buffer_append(file, data, len);
}

static int read_failure(struct error *err)
{
	if (errno == ENODATA)
		return error_set(err, 0, "the state file is truncated");
	return error_set(err, errno, "read the state file");
}

int record_read(int fd, uint64_t *offset, const char *kind, struct buffer *out, struct error *err)
{
	struct header header;

	if (pread_full(fd, &header, sizeof(header), *offset) < 0)
		return read_failure(err);
	if (memcmp(header.kind, kind, sizeof(header.kind)) != 0)
		return 0;
	if (header.version != SNAPSHOT_VERSION)
		return error_set(err, 0,
				 "the state file has format version %u, and this monitor reads "
				 "version %d; load it with the monitor that wrote it",
				 header.version, SNAPSHOT_VERSION);
	if (header.len > RECORD_MAX)
		return error_set(err, 0, "the state file is damaged: a record is too long");
	if (pread_full(fd, buffer_reserve(out, header.len), header.len, *offset + sizeof(header)) <
	    0)
		return read_failure(err);
	buffer_commit(out, header.len);
	if (crc32c(out->data, out->len) != header.crc)
		return error_set(err, 0, "the state file is damaged: its checksum is wrong");
	*offset += sizeof(header) + header.len;
	return 1;
}
