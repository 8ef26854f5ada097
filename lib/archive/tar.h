/*
 * Tar as a stream. It writes the GNU format, whose names are plain bytes, and reads that, ustar and
 * pax. The reader is fed pieces of any size, so that an event loop can drive it, and its memory is
 * bounded.
 */
#pragma once

#include <stdbool.h>

#include <sys/stat.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define TAR_BLOCK 512
#define TAR_NAME_MAX 4095
/* No set-user-ID or set-group-ID: owners are not carried, so they would name someone else. */
#define TAR_MODE_BITS 01777

enum tar_type {
	TAR_FILE = '0',
	TAR_HARD_LINK = '1',
	TAR_SYMLINK = '2',
	TAR_DIRECTORY = '5',
	TAR_SPECIAL = '6', /* a FIFO or a device */
};

struct tar_entry {
	enum tar_type type;
	/* Relative, with no empty, "." or ".." part. The top directory is "". */
	const char *name;
	const char *target; /* a symbolic link's is anything; a hard link's is like a name */
	unsigned mode;
	uint64_t size; /* of a file */
	uint64_t modified_s;
	/* Only for writing an image's layer: its owner, all of its mode, and a device's numbers. */
	const struct stat *exact;
};

/* A file's header is followed by its bytes, and those by the padding. */
void tar_put_header(struct buffer *out, const struct tar_entry *entry);
void tar_put_padding(struct buffer *out, uint64_t size);
void tar_put_end(struct buffer *out);
/* An extended attribute is added to records, and those go before their entry's header. */
void tar_add_attribute(struct buffer *records, const char *name, const char *value, size_t len);
void tar_put_records(struct buffer *out, const struct buffer *records);
/* Between entries, in place of the end. Our reader fails with the message; others skip it. */
void tar_put_failure(struct buffer *out, const char *message);

struct tar_reader;

struct tar_reader_ops {
	int (*on_entry)(struct tar_reader *reader, const struct tar_entry *entry,
			struct error *err);
	int (*on_data)(struct tar_reader *reader, const char *data, size_t len, struct error *err);
	/* After the last byte of a file, also an empty one. */
	int (*on_file_end)(struct tar_reader *reader, struct error *err);
};

/* All zeroes but for ops is a new one. */
struct tar_reader {
	const struct tar_reader_ops *ops;
	bool ended;

	struct buffer collected; /* a header, or the body of an extension */
	char body_type;		 /* the type flag of the body that is being read */
	uint64_t body_left, padding_left;
	/* What extensions have said of the next entry. */
	struct buffer name, target;
	uint64_t size;
	bool has_size;
};

/* Whatever follows the archive's end is ignored. */
int tar_read(struct tar_reader *reader, const char *data, size_t len, struct error *err);
/* Fails unless the archive's end has been read. */
int tar_reader_finish(const struct tar_reader *reader, struct error *err);
void tar_reader_free(struct tar_reader *reader);
