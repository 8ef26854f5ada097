#include "lib/base/ends.h"

#include <inttypes.h>

#include "lib/base/text.h"

void ends_append(struct ends *ends, size_t max, const char *data, size_t len)
{
	size_t for_head = MIN(len, max / 2 - ends->head.len), tail_max = max - max / 2;

	buffer_append(&ends->head, data, for_head);
	buffer_append(&ends->tail, data + for_head, len - for_head);

	size_t excess = ends->tail.len - MIN(ends->tail.len, tail_max);

	buffer_consume(&ends->tail, excess);
	ends->left_out += excess;
}

struct buffer ends_join(const struct ends *ends, bool is_text)
{
	const char *head = buffer_text(&ends->head), *tail = buffer_text(&ends->tail);
	bool marks_cut = is_text && ends->left_out;
	size_t head_len = marks_cut ? text_whole_characters(head, ends->head.len) : ends->head.len;
	size_t skipped = 0;
	struct buffer joined = { 0 };

	while (marks_cut && skipped < 3 && (tail[skipped] & 0xc0) == 0x80)
		skipped++;
	buffer_append(&joined, head, head_len);
	if (marks_cut)
		buffer_printf(&joined, "\n[... %" PRIu64 " bytes left out ...]\n",
			      ends->left_out + ends->head.len - head_len + skipped);
	buffer_append(&joined, tail + skipped, ends->tail.len - skipped);
	return joined;
}

void ends_free(struct ends *ends)
{
	buffer_free(&ends->head);
	buffer_free(&ends->tail);
}
