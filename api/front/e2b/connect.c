#include "api/front/e2b/connect.h"

#include <endian.h>

#define STREAM_TYPE "application/connect+json"
#define ENVELOPE_SIZE 5
#define FLAG_END 2
#define SILENCE_SECONDS_MAX 50

json_t *connect_receive(struct request *request)
{
	struct buffer *body = &request->body;
	uint32_t len = 0;

	if (!request_await_bytes(request, ENVELOPE_SIZE) || !body->len)
		return NULL;
	if (body->len >= ENVELOPE_SIZE)
		memcpy(&len, body->data + 1, sizeof(len));
	len = be32toh(len);
	if (*body->data) {
		request_refuse(request, 400,
			       "a message must be JSON in an envelope, and not compressed");
	} else if (len > MESSAGE_MAX) {
		request_refuse(request, 400, "a message has at most 16 MiB; send it in pieces");
	} else if (!request_await_bytes(request, ENVELOPE_SIZE + len) ||
		   body->len < ENVELOPE_SIZE + len) {
		request_refuse(request, 400, "the body ends within a message");
	} else {
		buffer_consume(body, ENVELOPE_SIZE);

		json_t *message = take_json(body, len);

		if (!message)
			request_refuse(request, 400, "a message must be JSON");
		return message;
	}
	return NULL;
}

static bool send_envelope(struct request *request, uint8_t flags, json_t *message)
{
	autobuffer struct buffer text = write_json(message), whole = { 0 };

	buffer_append(&whole, &flags, 1);
	buffer_append(&whole, &(uint32_t){ htobe32(text.len) }, sizeof(uint32_t));
	buffer_append(&whole, text.data, text.len);
	request_begin(request, STREAM_TYPE);
	return request_send(request, whole.data, whole.len);
}

bool connect_send(struct request *request, json_t *message)
{
	return send_envelope(request, 0, message);
}

static const char *code_of(const struct refusal *refusal)
{
	switch (refusal->status) {
	case 400:
	case 413:
		return "invalid_argument";
	case 401:
		return "unauthenticated";
	case 403:
		return "permission_denied";
	case 404:
		return "not_found";
	case 409:
		return refusal->guest_errno == EEXIST ? "already_exists" : "failed_precondition";
	case 429:
	case 503:
		return "resource_exhausted";
	case 502:
		return "unavailable";
	case 504:
		return "deadline_exceeded";
	default:
		return "internal";
	}
}

static json_t *error_of(const struct refusal *refusal)
{
	return json_pack("{ss so}", "code", code_of(refusal), "message",
			 json_from_text(refusal->message));
}

void connect_end(struct request *request)
{
	send_envelope(request, FLAG_END,
		      json_pack("{so*}", "error",
				request->refusal.status ? error_of(&request->refusal) : NULL));
	request_finish(request, true);
}

void connect_refuse(struct request *request)
{
	request_answer(request, request->refusal.status, error_of(&request->refusal));
}

uint64_t connect_next_sign_of_life(const struct request *request)
{
	uint64_t seconds = 0;

	text_to_number(text_field(request->headers, "keepalive-ping-interval"), SILENCE_SECONDS_MAX,
		       &seconds);
	return clock_deadline((seconds ?: SILENCE_SECONDS_MAX) * 1000);
}

json_t *connect_user(const struct request *request)
{
	const char *encoded =
		text_after(text_field(request->headers, "authorization"), "Basic ") ?: "";
	autobuffer struct buffer login = { 0 };

	base64_decode(&login, encoded, strlen(encoded));

	/* The password is empty, so any other colon is before a group. */
	size_t len = login.len - (login.len && login.data[login.len - 1] == ':');

	return len ? json_from_bytes(login.data, len) : NULL;
}
