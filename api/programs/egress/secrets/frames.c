#include "api/programs/egress/secrets/frames.h"

#define GRPC_HEADER_SIZE 5
#define GRPC_COMPRESSED 1
/* Of gRPC-Web's trailers, and of Connect's. */
#define GRPC_END_FLAGS 0x82
/* What gRPC's own clients take by default. */
#define GRPC_COMPRESSED_MAX (4 * MIB)
#define DECODING_STEP (64 * KIB)

/* RFC 6455, section 5.2 */
#define WS_FINAL 0x80
#define WS_RESERVED 0x70
#define WS_CONTROL 0x08
#define WS_OPCODE 0x0f
#define WS_TEXT 1
#define WS_MASKED 0x80
#define WS_SHORT_MAX 125
#define WS_LEN_16 126
#define WS_LEN_64 127

static uint64_t read_number(const char *bytes, size_t size)
{
	uint64_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | (uint8_t)bytes[i];
	return number;
}

static void put_number(struct buffer *out, uint64_t number, size_t size)
{
	while (size--)
		buffer_append(out, &(uint8_t){ number >> 8 * size }, 1);
}

/* As much of the frame as has come. */
static bool take_payload(struct answer_body *body, struct buffer *out)
{
	size_t len = MIN(body->frame_left, body->backlog.len);

	body->frame_left -= len;

	bool is_done = redaction_feed(&body->redaction, body->backlog.data, len,
				      body->frame_is_last && !body->frame_left, out);

	buffer_consume(&body->backlog, len);
	return is_done;
}

static bool decompress(const char *coding, struct buffer *input, struct buffer *plain)
{
	struct decoder *decoder = decoder_new(coding);
	bool is_sound = decoder;

	for (size_t wanted = 0; is_sound && plain->len == wanted; wanted += DECODING_STEP)
		is_sound = decoder_run(decoder, input, DECODING_STEP, plain) &&
			   plain->len <= GRPC_COMPRESSED_MAX;
	is_sound = is_sound && decoder_is_complete(decoder);
	decoder_free(decoder);
	return is_sound;
}

/* Any message may come uncompressed, whatever the stream's coding is. */
static int take_compressed(struct answer_body *body, uint8_t flags, size_t len, struct buffer *out)
{
	autobuffer struct buffer input = { 0 }, plain = { 0 };

	if (len > GRPC_COMPRESSED_MAX)
		return -1;
	if (body->backlog.len < GRPC_HEADER_SIZE + len)
		return 0;
	buffer_append(&input, body->backlog.data + GRPC_HEADER_SIZE, len);
	buffer_consume(&body->backlog, GRPC_HEADER_SIZE + len);
	if (!decompress(body->message_coding, &input, &plain))
		return -1;
	put_number(out, flags & ~GRPC_COMPRESSED, 1);
	put_number(out, plain.len, 4);
	return redaction_feed(&body->redaction, plain.data, plain.len, true, out) ? 1 : -1;
}

static bool are_flags(uint8_t byte)
{
	return !(byte & ~(GRPC_COMPRESSED | GRPC_END_FLAGS));
}

/* A body may only claim to be gRPC. So its headers are searched too, and it must go on as such. */
int frames_take_grpc(struct answer_body *body, struct buffer *out)
{
	struct buffer *backlog = &body->backlog;

	if (body->frame_left && backlog->len) {
		if (backlog->len > body->frame_left && !are_flags(backlog->data[body->frame_left]))
			return -1;
		return take_payload(body, out) ? 1 : -1;
	}
	if (backlog->len < GRPC_HEADER_SIZE)
		return 0;

	uint8_t flags = *backlog->data;
	size_t len = read_number(backlog->data + 1, 4);

	if (!are_flags(flags))
		return -1;
	if (flags & GRPC_COMPRESSED)
		return take_compressed(body, flags, len, out);
	body->frame_left = GRPC_HEADER_SIZE + len;
	body->frame_is_last = true;
	return 1;
}

static void put_frame(struct buffer *out, uint8_t first, const struct buffer *payload)
{
	size_t size = payload->len > UINT16_MAX ? 8 : payload->len > WS_SHORT_MAX ? 2 : 0;

	put_number(out, first, 1);
	put_number(out, size == 8 ? WS_LEN_64 : size ? WS_LEN_16 : payload->len, 1);
	put_number(out, payload->len, size);
	buffer_append(out, payload->data, payload->len);
}

/* A message is cut into fragments anew, wherever some of it has to be held back. */
static int take_fragment(struct answer_body *body, struct buffer *out)
{
	autobuffer struct buffer payload = { 0 };

	if (!take_payload(body, &payload))
		return -1;

	bool is_final = body->frame_is_last && !body->frame_left;

	if (payload.len || is_final) {
		put_frame(out, (is_final ? WS_FINAL : 0) | body->next_opcode, &payload);
		body->next_opcode = 0;
	}
	return 1;
}

/* It may come between a message's fragments. */
static int take_control(struct answer_body *body, uint8_t first, size_t len, struct buffer *out)
{
	struct redaction own = { body->redaction.needles, .keeps_length = true };
	autobuffer struct buffer payload = { 0 };

	if (len > WS_SHORT_MAX)
		return -1;
	if (body->backlog.len < 2 + len)
		return 0;

	bool is_done = redaction_feed(&own, body->backlog.data + 2, len, true, &payload);

	buffer_consume(&body->backlog, 2 + len);
	buffer_free(&own.held);
	put_frame(out, first, &payload);
	return is_done ? 1 : -1;
}

int frames_take_websocket(struct answer_body *body, struct buffer *out)
{
	if (body->frame_left && body->backlog.len)
		return take_fragment(body, out);
	if (body->backlog.len < 2)
		return 0;

	uint8_t first = body->backlog.data[0], second = body->backlog.data[1];
	size_t size = second == WS_LEN_64 ? 8 : second == WS_LEN_16 ? 2 : 0;

	if (first & WS_RESERVED || second & WS_MASKED)
		return -1;
	if (first & WS_CONTROL)
		return take_control(body, first, second, out);
	if (body->backlog.len < 2 + size)
		return 0;
	body->frame_left = size ? read_number(body->backlog.data + 2, size) : second;
	body->frame_is_last = first & WS_FINAL;
	buffer_consume(&body->backlog, 2 + size);
	if (first & WS_OPCODE) {
		body->next_opcode = first & WS_OPCODE;
		body->redaction.keeps_length = body->next_opcode != WS_TEXT;
	}
	return body->frame_left ? 1 : take_fragment(body, out);
}
