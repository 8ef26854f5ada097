/* Bytes to text and back. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "lib/base/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline const char *text_or_null(const char *text)
{
	return *text ? text : NULL;
}

/* What follows prefix in text, or NULL. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

/* Both change text in place, and know only ASCII. The second may give a later start. */
char *text_lowered(char *text);
char *text_trimmed(char *text);

/* 1 to max_len ASCII letters, digits and characters of extra. */
bool text_is_name(const char *text, size_t max_len, const char *extra);
/* Decimal digits only: no sign, space or suffix. */
bool text_to_number(const char *text, uint64_t max, uint64_t *value);

/* Appends data with U+FFFD in place of each byte that is not valid UTF-8. */
void text_append_utf8(struct buffer *out, const void *data, size_t len);
/* len, less the first bytes of a character that the end of data cuts through. */
size_t text_whole_characters(const void *data, size_t len);

void base64_encode(struct buffer *out, const void *data, size_t len);
bool base64_decode(struct buffer *out, const char *text, size_t len);
