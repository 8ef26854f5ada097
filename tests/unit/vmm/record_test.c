#include "lib/base/crc32c.h"
#include "tests/unit/test.h"
#include "vmm/base/record.h"

static struct error err;

static struct buffer example(void)
{
	struct buffer file = { 0 };

	record_append(&file, RECORD_STATE, "some state", 10);
	return file;
}

static int read_state(const struct buffer *file, size_t len)
{
	autoclose int fd = test_file(file->data, len);
	autobuffer struct buffer out = { 0 };
	uint64_t offset = 0;

	return record_read(fd, &offset, RECORD_STATE, &out, &err);
}

TEST(checksum_is_crc32c)
{
	ck_assert_uint_eq(crc32c("123456789", 9), 0xe3069283);
}

TEST(records_come_back_in_order)
{
	autobuffer struct buffer file = { 0 }, paths = { 0 }, state = { 0 };
	uint64_t offset = 0;

	record_append(&file, RECORD_PATHS, "", 0);
	record_append(&file, RECORD_STATE, "state", 5);

	autoclose int fd = test_file(file.data, file.len);

	ck_assert_int_eq(record_read(fd, &offset, RECORD_STATE, &state, &err), 0);
	ck_assert_int_eq(record_read(fd, &offset, RECORD_PATHS, &paths, &err), 1);
	ck_assert_int_eq(record_read(fd, &offset, RECORD_STATE, &state, &err), 1);
	ck_assert_str_eq(state.data, "state");
	ck_assert_uint_eq(offset, file.len);
}

TEST(truncated_record_is_refused)
{
	autobuffer struct buffer file = example();

	for (size_t len = 0; len < file.len; len++) {
		ck_assert_int_lt(read_state(&file, len), 0);
		assert_contains(err.text, "truncated");
	}
}

TEST(no_flipped_bit_goes_unnoticed)
{
	autobuffer struct buffer file = example();

	for (size_t bit = 0; bit < 8 * file.len; bit++) {
		file.data[bit / 8] ^= 1 << bit % 8;
		ck_assert_int_le(read_state(&file, file.len), 0);
		file.data[bit / 8] ^= 1 << bit % 8;
	}
}

TEST(other_version_is_refused)
{
	autobuffer struct buffer file = example();

	file.data[8]++;
	ck_assert_int_lt(read_state(&file, file.len), 0);
	assert_contains(err.text, "format version");
}

TEST(oversized_record_is_refused)
{
	autobuffer struct buffer file = example();

	file.data[15] = 0x7f;
	ck_assert_int_lt(read_state(&file, file.len), 0);
	assert_contains(err.text, "too long");
}
