#include "tools/cli/options/nearest.h"

#include <ctype.h>
#include <stdint.h>

#include "lib/base/alloc.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"

#define WORD_MAX 32

/* How many letters must be added, dropped, changed or swapped with a neighbour. */
static size_t count_edits(const char *a, size_t a_len, const char *b, size_t b_len)
{
	size_t edits[WORD_MAX + 1][WORD_MAX + 1] = { 0 };

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				edits[i][j] = i + j;
				continue;
			}

			size_t added = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
			size_t changed =
				edits[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != b[j - 1]);

			edits[i][j] = MIN(added, changed);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				edits[i][j] = MIN(edits[i][j], edits[i - 2][j - 2] + 1);
		}
	}
	return edits[a_len][b_len];
}

void nearest_consider(struct nearest *nearest, const char *name)
{
	size_t typed_len = strlen(nearest->typed), len = strlen(name);

	if (!typed_len || !len || typed_len > WORD_MAX || len > WORD_MAX)
		return;

	size_t distance = count_edits(nearest->typed, typed_len, name, len);
	bool is_near = distance <= (typed_len > 4 ? 2 : 1) ||
		       (typed_len > 2 && text_after(name, nearest->typed));

	if (is_near && (!nearest->name || distance < nearest->distance)) {
		nearest->name = name;
		nearest->distance = distance;
	}
}

char *nearest_question(const struct nearest *nearest, const char *prefix)
{
	return nearest->name ? xasprintf(" (did you mean %s%s?)", prefix, nearest->name)
			     : xstrdup("");
}
