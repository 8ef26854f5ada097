#include "lib/base/buffer.h"
#include "tests/unit/test.h"

TEST(queue_keeps_its_bytes_in_bounded_storage)
{
	autobuffer struct buffer queue = { 0 };
	uint64_t produced = 0, consumed = 0;

	for (unsigned i = 0; i < 5000; i++) {
		size_t add = queue.len < 4000 ? test_random() % 1000 : 0;

		pattern_fill(buffer_reserve(&queue, add + test_random() % 100), add, produced);
		buffer_commit(&queue, add);
		produced += add;

		size_t take = test_random() % (queue.len + 1) / (1 + i % 4);

		buffer_consume(&queue, take);
		consumed += take;
		require(queue.len == produced - consumed && !buffer_text(&queue)[queue.len]);
		require(pattern_matches(queue.data, queue.len, consumed));
	}
	ck_assert_uint_le(queue.capacity, 10000);
}

TEST(formatted_text_is_appended_whole)
{
	autobuffer struct buffer text = { 0 };

	buffer_printf(&text, "%s", "a");
	buffer_printf(&text, "%01000d", 7);
	ck_assert_uint_eq(text.len, 1001);
	ck_assert_str_eq(text.data + 999, "07");
}
