#include "api/programs/image/base/span.h"

#include <assert.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define CHUNK_SIZE (256 * KIB)

int span_read(const struct span *span, uint64_t at, void *data, size_t len, struct error *err)
{
	assert(at <= span->size && len <= span->size - at);
	if (pread_full(span->fd, data, len, span->offset + at) == 0)
		return 0;
	error_set(err, errno, "read the source");
	return error_remedy(err, "leave the file alone during the import, and check its disk");
}

int span_digest(const struct span *span, const struct digest *like, struct report *report,
		struct digest *digest, struct error *err)
{
	autohasher struct hasher hasher = hasher_begin(like);
	autofree char *chunk = xrealloc(NULL, CHUNK_SIZE);

	for (uint64_t at = 0; at < span->size; at += CHUNK_SIZE) {
		size_t len = MIN(CHUNK_SIZE, span->size - at);

		report_progress(report, at, span->size);
		if (span_read(span, at, chunk, len, err) < 0)
			return -1;
		hasher_add(&hasher, chunk, len);
	}
	*digest = hasher_finish(&hasher);
	return 0;
}
