#include "lib/proto/http.h"

#include <string.h>

#include "lib/base/text.h"

static int refuse(struct http_parser *parser, unsigned status, const char *why)
{
	parser->error_status = status;
	parser->error = why;
	return HPE_USER;
}

static int on_target(llhttp_t *llhttp, const char *data, size_t len)
{
	struct http_parser *parser = llhttp->data;

	buffer_append(&parser->target, data, len);
	return HPE_OK;
}

static int on_header_text(llhttp_t *llhttp, const char *data, size_t len)
{
	struct http_parser *parser = llhttp->data;

	/* Trailers would grow without limit and could stand in for a header. */
	if (parser->in_body)
		return parser->is_lenient ? HPE_OK
					  : refuse(parser, 400, "trailers are not accepted");
	buffer_append(&parser->headers, data, len);
	return HPE_OK;
}

static int on_header_text_end(llhttp_t *llhttp)
{
	return on_header_text(llhttp, "", 1);
}

static int on_head_end(llhttp_t *llhttp)
{
	struct http_parser *parser = llhttp->data;

	parser->in_body = true;
	parser->keeps_alive = llhttp_should_keep_alive(llhttp);
	parser->step = HTTP_HEAD_DONE;
	llhttp->upgrade = 0;
	return HPE_PAUSED;
}

static int on_body(llhttp_t *llhttp, const char *data, size_t len)
{
	struct http_parser *parser = llhttp->data;

	/* content_length is what remains of the body or chunk, so this refuses early. */
	if (llhttp->content_length > parser->body_max ||
	    parser->body.len + len > parser->body_max - llhttp->content_length)
		return refuse(parser, 413, "the body is too large");
	buffer_append(&parser->body, data, len);
	return HPE_OK;
}

static int on_message_end(llhttp_t *llhttp)
{
	struct http_parser *parser = llhttp->data;

	parser->step = HTTP_MESSAGE_DONE;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_url = on_target,
	.on_header_field = on_header_text,
	.on_header_field_complete = on_header_text_end,
	.on_header_value = on_header_text,
	.on_header_value_complete = on_header_text_end,
	.on_headers_complete = on_head_end,
	.on_body = on_body,
	.on_message_complete = on_message_end,
};

void http_parser_init(struct http_parser *parser, llhttp_type_t type, size_t body_max)
{
	*parser = (struct http_parser){ .body_max = body_max };
	llhttp_init(&parser->llhttp, type, &callbacks);
	parser->llhttp.data = parser;
}

void http_parser_next(struct http_parser *parser, size_t body_max)
{
	http_parser_free(parser);
	http_parser_init(parser, parser->llhttp.type, body_max);
}

void http_parser_free(struct http_parser *parser)
{
	buffer_free(&parser->target);
	buffer_free(&parser->headers);
	buffer_free(&parser->body);
}

/* Parsers disagree on where such lines end, which is how requests get smuggled. */
static void check_head(struct http_parser *parser, const char *data, size_t len)
{
	parser->head_len += len;
	if (parser->head_len > HTTP_HEAD_MAX)
		refuse(parser, 431, "the request line and headers exceed 16 KiB");
	for (size_t i = 0; i < len && !parser->is_lenient; parser->previous_byte = data[i++]) {
		if ((parser->previous_byte == '\r') != (data[i] == '\n'))
			refuse(parser, 400, "lines must end in CR LF");
		if (parser->previous_byte == '\n' && (data[i] == ' ' || data[i] == '\t'))
			refuse(parser, 400, "folded header lines are not accepted");
	}
}

static void check_complete_head(struct http_parser *parser)
{
	if (parser->llhttp.http_major != 1)
		refuse(parser, 400, "only HTTP/1.0 and HTTP/1.1 are accepted");
	if (http_header(parser, ""))
		refuse(parser, 400, "a header has no name");
	if (http_header(parser, "Transfer-Encoding") && !(parser->llhttp.flags & F_CHUNKED))
		refuse(parser, 400, "Transfer-Encoding must be chunked");
}

enum http_step http_parse(struct http_parser *parser, const char *data, size_t len, size_t *used)
{
	bool in_head = !parser->in_body;

	*used = 0;
	if (parser->error)
		return HTTP_INVALID;
	if (!len)
		data = "";
	parser->step = HTTP_NEEDS_MORE;
	*used = len;

	llhttp_errno_t result = llhttp_execute(&parser->llhttp, data, len);

	if (result == HPE_PAUSED) {
		*used = llhttp_get_error_pos(&parser->llhttp) - data;
		llhttp_resume(&parser->llhttp);
	} else if (result != HPE_OK && !parser->error) {
		refuse(parser, 400, llhttp_get_error_reason(&parser->llhttp) ?: "malformed HTTP");
	}
	if (in_head && !parser->error)
		check_head(parser, data, *used);
	if (parser->step == HTTP_HEAD_DONE && !parser->error)
		check_complete_head(parser);
	return parser->error ? HTTP_INVALID : parser->step;
}

const char *http_method(const struct http_parser *parser)
{
	return llhttp_method_name(parser->llhttp.method);
}

bool http_next_header(const struct http_parser *parser, const char **name, const char **value)
{
	const char *start = buffer_text(&parser->headers), *end = start + parser->headers.len;

	*name = *name ? *value + strlen(*value) + 1 : start;
	return *name < end && (*value = *name + strlen(*name) + 1) < end;
}

const char *http_header(const struct http_parser *parser, const char *name)
{
	for (const char *found = NULL, *value; http_next_header(parser, &found, &value);)
		if (strcasecmp(found, name) == 0)
			return value;
	return NULL;
}

const char *http_reason(unsigned status)
{
	static const struct {
		unsigned status;
		const char *reason;
	} reasons[] = {
		{ 101, "Switching Protocols" },
		{ 200, "OK" },
		{ 201, "Created" },
		{ 202, "Accepted" },
		{ 204, "No Content" },
		{ 206, "Partial Content" },
		{ 301, "Moved Permanently" },
		{ 302, "Found" },
		{ 303, "See Other" },
		{ 304, "Not Modified" },
		{ 307, "Temporary Redirect" },
		{ 308, "Permanent Redirect" },
		{ 400, "Bad Request" },
		{ 401, "Unauthorized" },
		{ 403, "Forbidden" },
		{ 404, "Not Found" },
		{ 405, "Method Not Allowed" },
		{ 409, "Conflict" },
		{ 410, "Gone" },
		{ 413, "Content Too Large" },
		{ 422, "Unprocessable Content" },
		{ 429, "Too Many Requests" },
		{ 431, "Request Header Fields Too Large" },
		{ 500, "Internal Server Error" },
		{ 501, "Not Implemented" },
		{ 502, "Bad Gateway" },
		{ 503, "Service Unavailable" },
		{ 504, "Gateway Timeout" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (reasons[i].status == status)
			return reasons[i].reason;
	return "";
}

bool http_match(const char *pattern, const char *path, char params[][HTTP_PARAM_SIZE])
{
	while (*pattern) {
		if (!text_after(pattern, "{}")) {
			if (*pattern++ != *path++)
				return false;
			continue;
		}
		size_t len = strcspn(path, "/?");

		if (!len || len >= HTTP_PARAM_SIZE)
			return false;
		memcpy(*params, path, len);
		(*params++)[len] = '\0';
		pattern += 2;
		path += len;
	}
	return *path == '\0' || *path == '?';
}
