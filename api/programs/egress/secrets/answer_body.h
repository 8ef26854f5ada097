/*
 * The body of an answer on its way to the guest, without the secrets. What is compressed is passed
 * on decoded. Where the body is a series of messages, each is let go as soon as it is whole.
 */
#pragma once

#include "api/programs/egress/parse/header_list.h"
#include "api/programs/egress/secrets/decoder.h"
#include "api/programs/egress/secrets/needles.h"

enum framing {
	FRAMING_NONE,
	FRAMING_GRPC,
	FRAMING_WEBSOCKET,
};

/* All zeroes passes everything on as it is. */
struct answer_body {
	struct redaction redaction;
	enum framing framing;
	struct decoder *decoder;
	char message_coding[16]; /* of gRPC's messages */
	struct buffer backlog;	 /* what has come and is not worked off yet */
	bool is_behind;		 /* and some of that could be, with no more input */

	uint64_t frame_left; /* of the payload */
	bool frame_is_last;
	uint8_t next_opcode;
};

/* Changes the headers to suit what the guest will get. Gives NULL, or why the body cannot be read.
 */
const char *answer_body_begin(struct answer_body *body, struct needles *needles, unsigned status,
			      struct header_list *headers);
void answer_body_free(struct answer_body *body);

/* Appends a bounded amount to out. While it is behind, call it again with no data. */
bool answer_body_feed(struct answer_body *body, const char *data, size_t len, struct buffer *out);
/* Once it is no longer behind. False if the body was cut short. */
bool answer_body_end(struct answer_body *body, struct buffer *out);
/* Apart from its decoder's. */
size_t answer_body_memory(const struct answer_body *body);
