#include <stdio.h>

#include "lib/archive/tar.h"
#include "lib/base/printable.h"
#include "tests/unit/test.h"

/* Writes down what the reader tells it. */
struct transcript {
	struct tar_reader reader;
	struct buffer text;
	struct error err;
};

static struct buffer *text_of(struct tar_reader *reader)
{
	return &container_of(reader, struct transcript, reader)->text;
}

static int on_entry(struct tar_reader *reader, const struct tar_entry *entry, struct error *err)
{
	ck_assert(*entry->name != '/' && strncmp(entry->name, "../", 3) != 0 &&
		  !strstr(entry->name, "/../"));
	buffer_printf(text_of(reader), "[%c %s %s %o %llu]", entry->type, entry->name,
		      entry->target ?: "-", entry->mode, (unsigned long long)entry->size);
	return 0;
}

static int on_data(struct tar_reader *reader, const char *data, size_t len, struct error *err)
{
	buffer_append(text_of(reader), data, len);
	return 0;
}

static int on_file_end(struct tar_reader *reader, struct error *err)
{
	return on_data(reader, ";", 1, err);
}

static int read_in_pieces(struct transcript *seen, const struct buffer *archive, size_t piece)
{
	static const struct tar_reader_ops ops = { on_entry, on_data, on_file_end };
	int result = 0;

	*seen = (struct transcript){ .reader.ops = &ops };
	for (size_t at = 0; at < archive->len && result == 0; at += piece)
		result = tar_read(&seen->reader, archive->data + at, MIN(piece, archive->len - at),
				  &seen->err);
	result = result ?: tar_reader_finish(&seen->reader, &seen->err);
	tar_reader_free(&seen->reader);
	return result;
}

#define TEN "0123456789"
#define HUNDRED TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN

static struct buffer example(void)
{
	struct buffer out = { 0 };

	tar_put_header(&out, &(struct tar_entry){ TAR_DIRECTORY, "", .mode = 0755 });
	tar_put_header(&out, &(struct tar_entry){ TAR_FILE, "a//./b", .mode = 04755, .size = 2 });
	buffer_append(&out, "hi", 2);
	tar_put_padding(&out, 2);
	tar_put_header(&out, &(struct tar_entry){ TAR_SYMLINK, HUNDRED "n", "/" HUNDRED });
	tar_put_header(&out, &(struct tar_entry){ TAR_FILE, "empty" });
	return out;
}

TEST_EACH(pieces_of_any_size_read_the_same, 4)
{
	autobuffer struct buffer archive = example();
	struct transcript seen;

	tar_put_end(&archive);
	ck_assert_int_eq(read_in_pieces(&seen, &archive, (size_t[]){ 1, 7, 512, MIB }[variant]), 0);
	ck_assert_str_eq(seen.text.data, "[5  - 755 0][0 a/b - 755 2]hi;"
					 "[2 " HUNDRED "n /" HUNDRED " 0 0][0 empty - 0 0];");
	buffer_free(&seen.text);
}

TEST(size_that_octal_cannot_hold_is_carried)
{
	autobuffer struct buffer archive = { 0 };
	struct transcript seen;

	tar_put_header(&archive, &(struct tar_entry){ TAR_FILE, "big", .size = 8 * GIB });
	ck_assert_int_lt(read_in_pieces(&seen, &archive, MIB), 0);
	ck_assert_str_eq(seen.text.data, "[0 big - 0 8589934592]");
	assert_contains(seen.err.text, "cut short");
	buffer_free(&seen.text);
}

TEST(failure_carries_its_message)
{
	autobuffer struct buffer archive = example();
	struct transcript seen;

	tar_put_failure(&archive, "why it failed");
	ck_assert_int_lt(read_in_pieces(&seen, &archive, 100), 0);
	ck_assert_str_eq(seen.err.text, "why it failed");
	buffer_free(&seen.text);
}

static void repair_checksum(char *header)
{
	unsigned sum = 0;

	memset(header + 148, ' ', 8);
	for (size_t i = 0; i < TAR_BLOCK; i++)
		sum += (uint8_t)header[i];
	snprintf(header + 148, 8, "%06o", sum & 0777777);
}

/* on_entry checks the names, and the sanitizers the rest. */
TEST(damaged_archives_never_yield_a_name_that_leads_out)
{
	static const char bytes[] = "./.. 019xgLK=\n\x80\xff";
	static const size_t places[] = { 0, 1, 2, 3, 4, 124, 133, 134, 156, 157, 257, 262, 345 };

	for (unsigned round = 0; round < 5000; round++) {
		autobuffer struct buffer archive = example();
		struct transcript seen;

		tar_put_failure(&archive, "path=../up");

		char *block = archive.data + test_random() % (archive.len / TAR_BLOCK) * TAR_BLOCK;

		for (unsigned i = 0; i <= round % 8; i++)
			block[places[test_random() % ARRAY_SIZE(places)]] =
				bytes[test_random() % sizeof(bytes)];
		repair_checksum(block);
		read_in_pieces(&seen, &archive, 1 + test_random() % 2000);
		buffer_free(&seen.text);
	}
}

TEST(names_are_shown_without_what_a_terminal_obeys)
{
	autofree char *shown = printable_text("é€\x1b[m\n\x7f\xc2\x9b\xff\xe2\x82");

	ck_assert_str_eq(shown, "é€\\x1b[m\\x0a\\x7f\\xc2\\x9b\\xff\\xe2\\x82");
}
