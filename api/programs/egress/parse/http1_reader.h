/* Reads one HTTP/1 message at a time, by llhttp. */
#pragma once

#include <llhttp.h>

#include "api/programs/egress/parse/header_list.h"

/* Both give -1 to end the reading. The first gives 1 for an answer that has no body. */
struct http1_reader_ops {
	int (*on_head)(void *context);
	int (*on_body)(void *context, const char *data, size_t len);
};

struct http1_reader {
	llhttp_t parser;
	const struct http1_reader_ops *ops;
	void *context;
	struct buffer first; /* a request's target, or an answer's reason */
	struct buffer name, value;
	struct header_list headers, trailers;
	bool has_head, is_complete, is_too_large;
};

void http1_reader_init(struct http1_reader *reader, llhttp_type_t type,
		       const struct http1_reader_ops *ops, void *context);
/* For the next message. */
void http1_reader_reset(struct http1_reader *reader);
void http1_reader_free(struct http1_reader *reader);

/* Consumes input, up to the end of the message. False if that is malformed or was ended. */
bool http1_reader_feed(struct http1_reader *reader, struct buffer *input);
/* No more comes. False unless that completes the message. */
bool http1_reader_end(struct http1_reader *reader);
const char *http1_reader_problem(const struct http1_reader *reader);

bool http1_reader_is_chunked(const struct http1_reader *reader);
bool http1_reader_is_version_1_1(const struct http1_reader *reader);
