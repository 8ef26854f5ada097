#include "api/programs/egress/secrets/answer_body.h"

#include <stdio.h>

#include "api/programs/egress/secrets/frames.h"
#include "lib/base/text.h"

#define STEP (64 * KIB)
/* Above this, knowing the length is worth more to a client than an exact placeholder. */
#define RESHAPED_MAX MIB
#define STATUS_SWITCHING 101
#define STATUS_PARTIAL 206

static bool is_coded(const char *coding)
{
	return coding && *coding && strcasecmp(coding, "identity") != 0;
}

static bool has_grpc_frames(const char *type)
{
	return (strcasestr(type, "application/grpc") == type && !strcasestr(type, "-text")) ||
	       strcasestr(type, "application/connect+") == type;
}

/* Any other format may hold lengths and offsets of its own. */
static bool is_text(const char *type)
{
	return !*type || strcasestr(type, "text/") == type || strcasestr(type, "json") ||
	       strcasestr(type, "xml") || strcasestr(type, "urlencoded");
}

static bool begin_messages(struct answer_body *body, struct header_list *headers)
{
	const char *coding = headers_get(headers, "grpc-encoding")
				     ?: headers_get(headers, "connect-content-encoding");

	body->framing = FRAMING_GRPC;
	if (is_coded(coding)) {
		snprintf(body->message_coding, sizeof(body->message_coding), "%s", coding);
		headers_remove(headers, "content-length");
	}
	return !body->decoder;
}

const char *answer_body_begin(struct answer_body *body, struct needles *needles, unsigned status,
			      struct header_list *headers)
{
	const char *type = headers_get(headers, "content-type") ?: "";
	const char *coding = headers_get(headers, "content-encoding");
	uint64_t length = 0;

	body->redaction.needles = needles_keep(needles);
	if (status == STATUS_SWITCHING) {
		body->framing = FRAMING_WEBSOCKET;
		return headers_get(headers, "sec-websocket-extensions")
			       ? "it uses a WebSocket extension that was not offered"
			       : NULL;
	}
	text_to_number(headers_get(headers, "content-length") ?: "", UINT64_MAX, &length);
	body->redaction.keeps_length = needles_keep_length(needles) || !is_text(type) ||
				       has_grpc_frames(type) || status == STATUS_PARTIAL ||
				       (length > RESHAPED_MAX && !is_coded(coding));
	if (headers_count(headers, "content-encoding") > 1 ||
	    (is_coded(coding) && !(body->decoder = decoder_new(coding))) ||
	    (has_grpc_frames(type) && !begin_messages(body, headers)))
		return "it is compressed in a way that cannot be searched for secrets";
	if (body->decoder)
		headers_remove(headers, "content-encoding");
	if (body->decoder || !body->redaction.keeps_length)
		headers_remove(headers, "content-length");
	return NULL;
}

void answer_body_free(struct answer_body *body)
{
	needles_release(body->redaction.needles);
	buffer_free(&body->redaction.held);
	buffer_free(&body->backlog);
	decoder_free(body->decoder);
	*body = (struct answer_body){ 0 };
}

static bool decode(struct answer_body *body, struct buffer *out)
{
	autobuffer struct buffer plain = { 0 };

	if (!decoder_run(body->decoder, &body->backlog, STEP, &plain))
		return false;
	body->is_behind = plain.len == STEP;
	return redaction_feed(&body->redaction, plain.data, plain.len, false, out);
}

static bool take_frames(struct answer_body *body, struct buffer *out)
{
	size_t start = out->len;
	int taken = 1;

	while (taken > 0 && out->len - start < STEP)
		taken = (body->framing == FRAMING_GRPC ? frames_take_grpc
						       : frames_take_websocket)(body, out);
	body->is_behind = taken > 0;
	return taken >= 0;
}

bool answer_body_feed(struct answer_body *body, const char *data, size_t len, struct buffer *out)
{
	if (!body->decoder && !body->framing)
		return redaction_feed(&body->redaction, data, len, false, out);
	buffer_append(&body->backlog, data, len);
	if (len && (body->is_behind || out->len >= STEP))
		return body->is_behind = true;
	return body->decoder ? decode(body, out) : take_frames(body, out);
}

/* What is held of a body that was cut short may be most of a secret. */
bool answer_body_end(struct answer_body *body, struct buffer *out)
{
	if (body->backlog.len || body->frame_left ||
	    (body->decoder && !decoder_is_complete(body->decoder)))
		return false;
	return body->framing || redaction_feed(&body->redaction, NULL, 0, true, out);
}

size_t answer_body_memory(const struct answer_body *body)
{
	return body->backlog.capacity;
}
