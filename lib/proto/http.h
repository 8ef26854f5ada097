/* HTTP/1.1 messages, parsed by llhttp, with our limits and the checks that its 8.1 lacks. */
#pragma once

#include <llhttp.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

#define HTTP_HEAD_MAX (16 * KIB)

enum http_step {
	HTTP_NEEDS_MORE,
	HTTP_HEAD_DONE, /* call again, even with no more bytes */
	HTTP_MESSAGE_DONE,
	HTTP_INVALID,
};

struct http_parser {
	struct buffer target;  /* of a request: path and query */
	struct buffer headers; /* name NUL value NUL ... */
	struct buffer body;    /* the owner may consume it as it arrives */
	size_t body_max;
	bool keeps_alive;
	/* For an answer whose head is written afresh: bare LF ends a line, and trailers are
	 * skipped. */
	bool is_lenient;
	/* After HTTP_INVALID: the status to answer with, and why. */
	unsigned error_status;
	const char *error;

	llhttp_t llhttp;
	enum http_step step;
	size_t head_len;
	bool in_body;
	char previous_byte;
};

void http_parser_init(struct http_parser *parser, llhttp_type_t type, size_t body_max);
/* Forgets the finished message, ready for the next on the same connection. */
void http_parser_next(struct http_parser *parser, size_t body_max);
void http_parser_free(struct http_parser *parser);
enum http_step http_parse(struct http_parser *parser, const char *data, size_t len, size_t *used);

const char *http_method(const struct http_parser *parser);
const char *http_header(const struct http_parser *parser, const char *name);
/* Goes through them all: *name starts as NULL. */
bool http_next_header(const struct http_parser *parser, const char **name, const char **value);
const char *http_reason(unsigned status);

/*
 * Matches a path against a pattern such as "/drives/{}", and copies what stands for each "{}"
 * into params. A longer one does not match.
 */
#define HTTP_PARAMS_MAX 2
#define HTTP_PARAM_SIZE 1024
bool http_match(const char *pattern, const char *path, char params[][HTTP_PARAM_SIZE]);
