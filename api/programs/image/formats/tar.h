/* One pass over a tar archive in a span, to its very end, with its size and digest checked. */
#pragma once

#include <archive_entry.h>

#include "api/programs/image/base/span.h"

struct tar;

struct tar_source {
	struct span span;
	/* Of the expanded bytes. Without one, only the end marker shows that nothing is missing. */
	const struct digest *diff_id;
	uint64_t *bytes_left; /* is reduced by the expanded bytes */
};

struct tar_piece {
	const void *data;
	size_t len;
	uint64_t offset; /* in the file; a sparse one skips its holes */
};

/* Loads what libarchive would otherwise read from files on first use. */
void tar_prepare(void);

struct tar *tar_open(const struct tar_source *source, struct report *report, struct error *err);
/* 1 with an entry, 0 at the end of a sound archive, or -1. */
int tar_next(struct tar *tar, struct archive_entry **entry, struct error *err);
/* Where the current entry's content starts in the expanded bytes. */
uint64_t tar_position(const struct tar *tar);
/* 1 with more of the current entry's content, 0 at its end, or -1. */
int tar_read(struct tar *tar, struct tar_piece *piece, struct error *err);
void tar_close(struct tar **tar);

#define autotar __attribute__((cleanup(tar_close)))
