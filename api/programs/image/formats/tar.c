#include "api/programs/image/formats/tar.h"

#include <archive.h>
#include <errno.h>
#include <iconv.h>
#include <langinfo.h>
#include <time.h>

#include "api/programs/image/base/options.h"
#include "api/programs/image/formats/decoder.h"
#include "lib/base/alloc.h"

#define RECORD_SIZE 512

struct tar {
	struct tar_source source;
	struct archive *archive;
	struct decoder *decoder;
	struct hasher hasher;
	uint64_t expanded;
	uint64_t position;
	uint64_t content_end;
	bool padded;
	bool input_failed;
	struct error input_error;
};

void tar_prepare(void)
{
	iconv_t converter = iconv_open(nl_langinfo(CODESET), "UTF-8");

	if ((intptr_t)converter != -1)
		iconv_close(converter);
	tzset();
}

static ssize_t expand_more(struct tar *tar, const void **data, struct error *err)
{
	ssize_t len = decoder_read(tar->decoder, data, err);

	if (len <= 0)
		return len;
	if ((uint64_t)len > *tar->source.bytes_left)
		return error_set(err, 0, "the image expands past the size limit; " REMEDY_BYTES);
	*tar->source.bytes_left -= len;
	tar->expanded += len;
	if (tar->source.diff_id)
		hasher_add(&tar->hasher, *data, len);
	return len;
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **data)
{
	static const char padding[RECORD_SIZE];
	struct tar *tar = context;
	ssize_t len = expand_more(tar, data, &tar->input_error);

	tar->input_failed |= len < 0;
	/* Some builders end a layer on its last file's last byte, and other runtimes take that. */
	if (len == 0 && tar->source.diff_id && !tar->padded) {
		tar->padded = true;
		*data = padding;
		return ALIGN_UP(tar->expanded, RECORD_SIZE) - tar->expanded;
	}
	return len;
}

static int explain_failure(const struct tar *tar, struct error *err)
{
	if (tar->input_failed) {
		*err = tar->input_error;
		return -1;
	}
	return error_set(err, 0, "bad tar data (%s); " REMEDY_DAMAGED,
			 archive_error_string(tar->archive) ?: "malformed header");
}

struct tar *tar_open(const struct tar_source *source, struct report *report, struct error *err)
{
	struct decoder *decoder = decoder_open(&source->span, report, err);

	if (!decoder)
		return NULL;
	struct tar *tar = xcalloc(1, sizeof(*tar));

	tar->source = *source;
	tar->decoder = decoder;
	tar->hasher = hasher_begin(source->diff_id);
	tar->archive = archive_read_new();
	archive_read_support_format_tar(tar->archive);
	archive_read_support_format_empty(tar->archive);
	/* Otherwise a header that was wiped to zeroes would pass for the end. */
	if (!source->diff_id)
		archive_read_set_format_option(tar->archive, "tar", "read_concatenated_archives",
					       "1");
	if (archive_read_open(tar->archive, tar, NULL, feed_archive, NULL) != ARCHIVE_OK) {
		explain_failure(tar, err);
		tar_close(&tar);
	}
	return tar;
}

static int check_end(struct tar *tar, struct error *err)
{
	bool has_end_marker =
		archive_filter_bytes(tar->archive, 0) > archive_read_header_position(tar->archive);
	const void *rest;
	ssize_t len;

	while ((len = expand_more(tar, &rest, err)) > 0)
		continue;
	if (len < 0)
		return -1;
	if (tar->content_end > tar->expanded || (!tar->source.diff_id && !has_end_marker))
		return error_set(err, 0, "the tar data ends early; " REMEDY_DAMAGED);
	if (!tar->source.diff_id)
		return 0;

	struct digest actual = hasher_finish(&tar->hasher);

	if (digest_check(&actual, tar->source.diff_id, err) < 0)
		return error_prefix(err, "the expanded layer does not match its diff ID");
	return 0;
}

int tar_next(struct tar *tar, struct archive_entry **entry, struct error *err)
{
	int status = archive_read_next_header(tar->archive, entry);

	/*
	 * In the C locale a name that is not ASCII draws this warning and keeps its bytes, as we
	 * want. A UTF-8 locale would normalise it.
	 */
	if (status == ARCHIVE_WARN && archive_errno(tar->archive) == EILSEQ)
		status = ARCHIVE_OK;
	if (tar->input_failed || (status != ARCHIVE_OK && status != ARCHIVE_EOF))
		return explain_failure(tar, err);
	if (status == ARCHIVE_EOF)
		return check_end(tar, err);
	tar->position = tar->content_end = archive_filter_bytes(tar->archive, 0);
	if (!archive_entry_sparse_count(*entry))
		tar->content_end += archive_entry_size(*entry);
	return 1;
}

uint64_t tar_position(const struct tar *tar)
{
	return tar->position;
}

int tar_read(struct tar *tar, struct tar_piece *piece, struct error *err)
{
	la_int64_t offset = 0;
	int status = archive_read_data_block(tar->archive, &piece->data, &piece->len, &offset);

	if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
		return explain_failure(tar, err);
	piece->offset = offset;
	return status == ARCHIVE_OK;
}

void tar_close(struct tar **tar)
{
	if (!*tar)
		return;
	archive_read_free((*tar)->archive);
	decoder_close(&(*tar)->decoder);
	hasher_free(&(*tar)->hasher);
	free(*tar);
	*tar = NULL;
}
