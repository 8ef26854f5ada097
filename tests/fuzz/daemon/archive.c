/* A guest's tar archive. What the filter lets through must pass it again, unchanged. */
#include <stdio.h>

#include "api/core/guest/archive_filter.h"
#include "tests/fuzz/fuzz.h"

#define CHECKSUM_AT 148
#define CHECKSUM_SIZE 8
#define MAGIC_AT 257

/* Or hardly any change to a header would get past its first check. */
static void mend_checksums(struct buffer *archive)
{
	for (size_t at = 0; at + TAR_BLOCK <= archive->len; at += TAR_BLOCK) {
		char *header = archive->data + at;
		unsigned sum = 0;

		if (header[MAGIC_AT] != 'u')
			continue;
		memset(header + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
		for (size_t i = 0; i < TAR_BLOCK; i++)
			sum += (uint8_t)header[i];
		snprintf(header + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
	}
}

static bool feed(struct archive_filter *filter, const struct buffer *archive, size_t piece)
{
	struct error err;

	archive_filter_init(filter, piece % 2);
	for (size_t at = 0; at < archive->len; at += piece)
		if (tar_read(&filter->reader, archive->data + at, MIN(piece, archive->len - at),
			     &err) < 0)
			return false;
	if (tar_reader_finish(&filter->reader, &err) < 0)
		return false;
	tar_put_end(&filter->out);
	return true;
}

static void run(struct input *input)
{
	autobuffer struct buffer archive = { 0 };
	struct archive_filter first, second;
	size_t piece = 1 + input->len % TAR_BLOCK * 3;

	buffer_append(&archive, input->data, input->len);
	mend_checksums(&archive);
	if (feed(&first, &archive, piece)) {
		require(feed(&second, &first.out, piece) && second.out.len == first.out.len);
		require(memcmp(second.out.data, first.out.data, first.out.len) == 0);
		archive_filter_free(&second);
	}
	archive_filter_free(&first);
}

static void seed_archive(struct buffer *archive)
{
	seed_bytes(archive->data, archive->len);
	seed_finish();
	buffer_free(archive);
}

static void make_seeds(void)
{
	static const char record[] = "12 path=d/p\n";
	char long_name[160] = "d/";
	struct buffer archive = { 0 };

	memset(long_name + 2, 'n', sizeof(long_name) - 3);
	tar_put_header(&archive, &(struct tar_entry){ TAR_DIRECTORY, "", "", .mode = 0755 });
	tar_put_header(&archive, &(struct tar_entry){ TAR_DIRECTORY, "d", "", .mode = 0755 });
	tar_put_header(&archive,
		       &(struct tar_entry){ TAR_SYMLINK, long_name, .target = long_name });
	tar_put_header(&archive,
		       &(struct tar_entry){ TAR_FILE, "x", "", .size = sizeof(record) - 1 });
	archive.data[archive.len - TAR_BLOCK + CHECKSUM_AT + CHECKSUM_SIZE] = 'x'; /* pax */
	buffer_append(&archive, record, sizeof(record) - 1);
	tar_put_padding(&archive, sizeof(record) - 1);
	tar_put_header(&archive, &(struct tar_entry){ TAR_FILE, "f", "", .size = 1 });
	buffer_append(&archive, "!", 1);
	tar_put_padding(&archive, 1);
	tar_put_header(&archive, &(struct tar_entry){ TAR_HARD_LINK, "g", .target = "d/p" });
	tar_put_end(&archive);
	seed_archive(&archive);
	tar_put_failure(&archive, "no");
	seed_archive(&archive);
}

FUZZ_TARGET("archive", run, make_seeds, NULL)
