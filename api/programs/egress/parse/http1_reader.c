#include "api/programs/egress/parse/http1_reader.h"

#include <string.h>

static int collect(struct http1_reader *reader, struct buffer *text, const char *data, size_t len)
{
	size_t total = reader->first.len + reader->name.len + reader->value.len +
		       reader->headers.bytes + reader->trailers.bytes + len;

	/* What is written out again must not be able to end a line. */
	if ((reader->is_too_large = total > HEADERS_BYTES_MAX) || memchr(data, '\r', len) ||
	    memchr(data, '\n', len) || memchr(data, '\0', len))
		return -1;
	buffer_append(text, data, len);
	return 0;
}

static int on_first(llhttp_t *parser, const char *data, size_t len)
{
	struct http1_reader *reader = parser->data;

	return collect(reader, &reader->first, data, len);
}

static int on_name(llhttp_t *parser, const char *data, size_t len)
{
	struct http1_reader *reader = parser->data;

	return memchr(data, ' ', len) ? -1 : collect(reader, &reader->name, data, len);
}

static int on_value(llhttp_t *parser, const char *data, size_t len)
{
	struct http1_reader *reader = parser->data;

	return collect(reader, &reader->value, data, len);
}

static int on_header_end(llhttp_t *parser)
{
	struct http1_reader *reader = parser->data;
	struct header_list *list = reader->has_head ? &reader->trailers : &reader->headers;
	const char *value = buffer_text(&reader->value);
	size_t len = reader->value.len;

	while (len && (value[len - 1] == ' ' || value[len - 1] == '\t'))
		len--;
	if (!reader->name.len)
		return -1;
	headers_add(list, reader->name.data, reader->name.len, value, len);
	buffer_consume(&reader->name, reader->name.len);
	buffer_consume(&reader->value, reader->value.len);
	reader->is_too_large = list->is_too_large;
	return list->is_too_large ? -1 : 0;
}

/* No other coding is passed on, so both ends see the same framing and we see the content. */
static bool has_plain_framing(const struct http1_reader *reader)
{
	const char *coding = headers_get(&reader->headers, "transfer-encoding");

	return !coding || (headers_count(&reader->headers, "transfer-encoding") == 1 &&
			   strcasecmp(coding, "chunked") == 0 && http1_reader_is_chunked(reader) &&
			   http1_reader_is_version_1_1(reader) &&
			   !headers_get(&reader->headers, "content-length"));
}

static int on_head_end(llhttp_t *parser)
{
	struct http1_reader *reader = parser->data;

	if (parser->http_major != 1 || !has_plain_framing(reader))
		return -1;
	reader->has_head = true;
	/* Or it would take a request's body for the start of another protocol. */
	parser->upgrade &= parser->type == HTTP_RESPONSE;
	return reader->ops->on_head(reader->context);
}

static int on_body(llhttp_t *parser, const char *data, size_t len)
{
	struct http1_reader *reader = parser->data;

	return reader->ops->on_body(reader->context, data, len);
}

static int on_message_end(llhttp_t *parser)
{
	((struct http1_reader *)parser->data)->is_complete = true;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_url = on_first,
	.on_status = on_first,
	.on_header_field = on_name,
	.on_header_value = on_value,
	.on_header_value_complete = on_header_end,
	.on_headers_complete = on_head_end,
	.on_body = on_body,
	.on_message_complete = on_message_end,
};

void http1_reader_init(struct http1_reader *reader, llhttp_type_t type,
		       const struct http1_reader_ops *ops, void *context)
{
	*reader = (struct http1_reader){ .ops = ops, context };
	llhttp_init(&reader->parser, type, &callbacks);
	reader->parser.data = reader;
}

void http1_reader_reset(struct http1_reader *reader)
{
	http1_reader_free(reader);
	http1_reader_init(reader, reader->parser.type, reader->ops, reader->context);
}

void http1_reader_free(struct http1_reader *reader)
{
	buffer_free(&reader->first);
	buffer_free(&reader->name);
	buffer_free(&reader->value);
	headers_free(&reader->headers);
	headers_free(&reader->trailers);
}

bool http1_reader_feed(struct http1_reader *reader, struct buffer *input)
{
	llhttp_errno_t result = llhttp_execute(&reader->parser, input->data, input->len);

	buffer_consume(input,
		       result == HPE_PAUSED
			       ? (size_t)(llhttp_get_error_pos(&reader->parser) - input->data)
			       : input->len);
	return result == HPE_OK || result == HPE_PAUSED;
}

bool http1_reader_end(struct http1_reader *reader)
{
	llhttp_finish(&reader->parser);
	return reader->is_complete;
}

const char *http1_reader_problem(const struct http1_reader *reader)
{
	return reader->is_too_large ? "its head exceeds 64 KiB or 256 headers"
				    : "it is malformed, or could be read in two ways";
}

bool http1_reader_is_chunked(const struct http1_reader *reader)
{
	return reader->parser.flags & F_CHUNKED;
}

bool http1_reader_is_version_1_1(const struct http1_reader *reader)
{
	return reader->parser.http_minor >= 1;
}
