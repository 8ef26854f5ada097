#include "devices/virtio/iov.h"
#include "tests/unit/test.h"

#define TOTAL 200

/* Buffers of random sizes that together cover memory. */
static struct iov_list scatter(uint8_t *memory, struct iovec *iov)
{
	struct iov_list list = { .iov = iov };

	while (list.len < TOTAL) {
		size_t len = 1 + test_random() % 20;

		iov[list.count] = (struct iovec){ memory + list.len, MIN(len, TOTAL - list.len) };
		list.len += iov[list.count++].iov_len;
	}
	return list;
}

TEST(list_behaves_like_flat_memory)
{
	for (unsigned round = 0; round < 2000; round++) {
		uint8_t memory[TOTAL] = { 0 }, flat[2 * TOTAL];
		struct iovec iov[TOTAL];
		struct iov_list list = scatter(memory, iov);
		size_t end = test_random() % (TOTAL + 1), start = test_random() % (end + 1);

		pattern_fill(flat, sizeof(flat), round);
		iov_truncate(&list, end);
		require(iov_skip(&list, start) && list.len == end - start);
		require(!iov_write(&list, flat, list.len + 1) && all_bytes_are(memory, TOTAL, 0));
		iov_write_at(&list, 0, flat, sizeof(flat));
		require(all_bytes_are(memory, start, 0) &&
			all_bytes_are(memory + end, TOTAL - end, 0));
		require(pattern_matches(memory + start, end - start, round));
		require(iov_read(&list, flat + 1, list.len) && !list.len && !list.count);
		require(pattern_matches(flat + 1, end - start, round));
	}
}
