/* A range of an open file: the whole source, or one member of it. */
#pragma once

#include "api/programs/image/base/digest.h"
#include "api/programs/image/base/report.h"

struct span {
	int fd;
	uint64_t offset;
	uint64_t size;
};

int span_read(const struct span *span, uint64_t at, void *data, size_t len, struct error *err);
/* With the algorithm of like, or SHA-256 if that is NULL. */
int span_digest(const struct span *span, const struct digest *like, struct report *report,
		struct digest *digest, struct error *err);
