/* One request in HTTP/2, which is a stream with the guest and another with the server. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "api/programs/egress/exchange.h"

enum side {
	GUEST,
	SERVER,
	SIDES
};

/* What one side sends. */
struct flow {
	struct header_list headers; /* that are being read; in the end, its trailers */
	struct buffer data;	    /* for the other side */
	size_t uncredited;	    /* of its window */
	bool has_head;		    /* a final one */
	bool has_ended;
	bool is_complete; /* and data has all of it */
};

struct stream {
	LIST_ENTRY(stream) link;
	nghttp2_session **sessions; /* by side */
	struct connection *connection;
	struct exchange *exchange; /* NULL until its head has come */
	int32_t ids[SIDES];	   /* 0 while it is not open there */
	struct flow from[SIDES];
	size_t head_bytes; /* which nghttp2 may be holding */
	unsigned interim_heads;
};

/* What nghttp2 has told of it. */
void stream_take_head(struct stream *stream, enum side side, bool is_end);
void stream_take_data(struct stream *stream, enum side side, const uint8_t *data, size_t len);
void stream_take_end(struct stream *stream, enum side side);
void stream_take_close(struct stream *stream, enum side side, uint32_t code);

/* Works off what has waited for room, and gives credit. False if there was nothing to do. */
bool stream_catch_up(struct stream *stream);
size_t stream_memory(const struct stream *stream);
void stream_free(struct stream *stream);
