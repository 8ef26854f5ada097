#include "api/front/e2b/multipart.h"

#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define HEADERS_MAX (16 * KIB)

/* Browsers and fetch escape three characters with a percent sign, and httpx also a backslash. */
static const char *read_quoted(const char *text, struct buffer *value)
{
	static const char *const escapes[][2] = { { "%22", "\"" },
						  { "%0A", "\n" },
						  { "%0D", "\r" },
						  { "\\\\", "\\" },
						  { "\\\"", "\"" } };

	while (*text && *text != '"') {
		size_t i = 0;

		while (i < ARRAY_SIZE(escapes) && !text_after(text, escapes[i][0]))
			i++;
		buffer_append(value, i < ARRAY_SIZE(escapes) ? escapes[i][1] : text, 1);
		text += i < ARRAY_SIZE(escapes) ? strlen(escapes[i][0]) : 1;
	}
	return text;
}

static void read_parameter(const char *header, const char *wanted, struct buffer *value)
{
	for (const char *at = header; (at = strchr(at, ';'));) {
		at += 1 + strspn(at + 1, " \t");

		size_t name_len = strcspn(at, "=;");
		bool is_wanted =
			name_len == strlen(wanted) && strncasecmp(at, wanted, name_len) == 0;

		at += name_len + (at[name_len] == '=');
		if (*at == '"')
			at = read_quoted(at + 1, value);
		else
			buffer_append(value, at, strcspn(at, "; \t"));
		if (is_wanted)
			return;
		buffer_free(value);
	}
}

bool multipart_init(struct multipart *parser, const char *content_type)
{
	autobuffer struct buffer boundary = { 0 };

	*parser = (struct multipart){ 0 };
	read_parameter(content_type, "boundary", &boundary);
	return boundary.len && snprintf(parser->delimiter, sizeof(parser->delimiter), "\r\n--%s",
					boundary.data) < (int)sizeof(parser->delimiter);
}

static enum multipart_piece read_headers(struct multipart *parser, struct buffer *input)
{
	const char *end = memmem(buffer_text(input), MIN(input->len, HEADERS_MAX), "\r\n\r\n", 4);

	if (text_after(buffer_text(input), "--"))
		return MULTIPART_END;
	if (!end)
		return input->len < HEADERS_MAX ? MULTIPART_NEEDS_MORE : MULTIPART_INVALID;

	size_t len = end + 2 - input->data;
	autofree char *headers = xstrndup(input->data, len);
	char *line = strcasestr(headers, "\r\nContent-Disposition:");

	if (strlen(headers) != len || headers[strspn(headers, " \t")] != '\r')
		return MULTIPART_INVALID;
	buffer_free(&parser->filename);
	if (line) {
		line[2 + strcspn(line + 2, "\r\n")] = '\0';
		read_parameter(line, "filename", &parser->filename);
	}
	buffer_consume(input, len + 2);
	parser->place = IN_PART;
	return MULTIPART_PART;
}

enum multipart_piece multipart_next(struct multipart *parser, struct buffer *input)
{
	size_t len = strlen(parser->delimiter);

	if (parser->place == AFTER_DELIMITER)
		return read_headers(parser, input);

	const char *found = memmem(buffer_text(input), input->len, parser->delimiter, len);

	/* The last bytes may be the start of a delimiter. */
	parser->data_len =
		found ? (size_t)(found - input->data) : input->len - MIN(input->len, len - 1);
	if (parser->place == IN_PART && parser->data_len)
		return MULTIPART_DATA;
	buffer_consume(input, parser->data_len + (found ? len : 0));
	if (!found)
		return MULTIPART_NEEDS_MORE;

	bool ends_part = parser->place == IN_PART;

	parser->place = AFTER_DELIMITER;
	return ends_part ? MULTIPART_PART_END : read_headers(parser, input);
}

void multipart_free(struct multipart *parser)
{
	buffer_free(&parser->filename);
}
