#include "lib/base/printable.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

/* 0 if there is no printable character at bytes. */
static size_t printable_length(const uint8_t *bytes, size_t available)
{
	autobuffer struct buffer valid = { 0 };
	size_t len = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	/* Terminals obey U+0080 to U+009F too. */
	if (len > available || (bytes[0] == 0xc2 && bytes[1] < 0xa0))
		return 0;
	text_append_utf8(&valid, bytes, len);
	return valid.len == len ? len : 0;
}

/* A carriage return alone would let text overwrite what stands before it. */
static size_t layout_length(const char *data, size_t available)
{
	if (*data == '\r')
		return available > 1 && data[1] == '\n' ? 2 : 0;
	return *data == '\n' || *data == '\t';
}

static char *escape(const char *data, size_t len, bool keeps_layout)
{
	autobuffer struct buffer out = { 0 };

	for (size_t at = 0; at < len;) {
		size_t step = printable_length((const uint8_t *)data + at, len - at)
				      ?: keeps_layout ? layout_length(data + at, len - at)
						      : 0;

		if (step)
			buffer_append(&out, data + at, step);
		else
			buffer_printf(&out, "\\x%02x", (uint8_t)data[at]);
		at += step ?: 1;
	}
	return xstrdup(buffer_text(&out));
}

char *printable_bytes(const char *data, size_t len)
{
	return escape(data, len, false);
}

char *printable_lines(const char *data, size_t len)
{
	return escape(data, len, true);
}

char *printable_text(const char *text)
{
	return printable_bytes(text, strlen(text));
}
