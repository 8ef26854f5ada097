#include "api/programs/egress/http2_stream.h"

#include "api/model/json_values.h"

#define STATUS_HEAD_TOO_LARGE 431
#define INTERIM_HEADS_MAX 16
/* Of a buffer that is empty. */
#define KEPT_MAX (256 * KIB)

static enum side other(enum side side)
{
	return side == GUEST ? SERVER : GUEST;
}

/* The caller frees them. nghttp2 copies what they point to. */
static nghttp2_nv *to_pairs(const struct header_list *headers)
{
	nghttp2_nv *pairs = xcalloc(headers->count + 1, sizeof(*pairs)), *pair = pairs;

	for_each_header(header, headers)
		*pair++ = (nghttp2_nv){ (uint8_t *)header->name, (uint8_t *)header->value,
					strlen(header->name), strlen(header->value),
					header->is_sensitive ? NGHTTP2_NV_FLAG_NO_INDEX : 0 };
	return pairs;
}

static void reset(struct stream *stream, enum side side, uint32_t code)
{
	if (stream->ids[side])
		nghttp2_submit_rst_stream(stream->sessions[side], 0, stream->ids[side], code);
}

/* The bytes stay in the flow until the frame is written. */
static ssize_t offer_data(nghttp2_session *session, int32_t id, uint8_t *unused, size_t max,
			  uint32_t *flags, nghttp2_data_source *source, void *context)
{
	struct flow *flow = source->ptr;
	size_t len = MIN(max, flow->data.len);

	if (!len && !flow->is_complete)
		return NGHTTP2_ERR_DEFERRED;
	*flags = NGHTTP2_DATA_FLAG_NO_COPY;
	if (!flow->is_complete || len < flow->data.len)
		return len;
	*flags |= NGHTTP2_DATA_FLAG_EOF;
	if (flow->headers.count) {
		autofree nghttp2_nv *pairs = to_pairs(&flow->headers);

		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		if (nghttp2_submit_trailer(session, id, pairs, flow->headers.count) < 0)
			return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	}
	return len;
}

static void wake_reader(struct stream *stream, enum side from)
{
	if (stream->ids[other(from)])
		nghttp2_session_resume_data(stream->sessions[other(from)],
					    stream->ids[other(from)]);
}

static void send_answer_head(struct stream *stream, bool is_end)
{
	struct flow *flow = &stream->from[SERVER];
	autofree nghttp2_nv *pairs = to_pairs(&flow->headers);

	flow->has_head = true;
	if (nghttp2_submit_response(
		    stream->sessions[GUEST], stream->ids[GUEST], pairs, flow->headers.count,
		    is_end ? NULL : &(nghttp2_data_provider){ { .ptr = flow }, offer_data }) < 0)
		reset(stream, GUEST, NGHTTP2_INTERNAL_ERROR);
	headers_free(&flow->headers);
}

/* For an exchange that is refused or has failed. Once a head has gone, only a reset can say so. */
static void break_off(struct stream *stream)
{
	struct flow *flow = &stream->from[SERVER];

	reset(stream, SERVER, NGHTTP2_CANCEL);
	if (flow->has_head || !stream->ids[GUEST]) {
		reset(stream, GUEST, NGHTTP2_INTERNAL_ERROR);
		return;
	}

	autofree char *status = xasprintf("%u", stream->exchange->status);

	headers_free(&flow->headers);
	headers_set(&flow->headers, ":status", status);

	autofree char *body = exchange_explain(stream->exchange, &flow->headers);

	buffer_append(&flow->data, body, strlen(body));
	flow->has_ended = flow->is_complete = true;
	send_answer_head(stream, false);
}

static void fail(struct stream *stream, const char *reason)
{
	exchange_fail(stream->exchange, reason);
	break_off(stream);
}

static bool is_live(const struct stream *stream)
{
	return stream->exchange && exchange_is_allowed(stream->exchange);
}

static void send_request(struct stream *stream, bool is_end)
{
	struct flow *flow = &stream->from[GUEST];
	autofree nghttp2_nv *pairs = to_pairs(&flow->headers);
	int32_t id =
		stream->connection->server.has_ended
			? -1
			: nghttp2_submit_request(
				  stream->sessions[SERVER], NULL, pairs, flow->headers.count,
				  is_end ? NULL
					 : &(nghttp2_data_provider){ { .ptr = flow }, offer_data },
				  stream);

	stream->ids[SERVER] = MAX(id, 0);
	if (id < 0)
		stream_take_close(stream, SERVER, NGHTTP2_REFUSED_STREAM);
}

static void take_request(struct stream *stream, bool is_end)
{
	struct header_list *headers = &stream->from[GUEST].headers;

	stream->from[GUEST].has_head = true;
	stream->head_bytes = headers->bytes;
	if (headers->is_too_large)
		stream->exchange = exchange_begin_unread(stream->connection, STATUS_HEAD_TOO_LARGE,
							 "its head exceeds 64 KiB or 256 headers");
	else
		stream->exchange =
			exchange_begin(stream->connection, headers_get(headers, ":method") ?: "",
				       headers_get(headers, ":path") ?: "", headers);
	if (is_live(stream))
		send_request(stream, is_end);
	else
		break_off(stream);
	headers_free(headers);
}

static void take_answer(struct stream *stream, bool is_end)
{
	struct header_list *headers = &stream->from[SERVER].headers;
	unsigned status = strtoul(headers_get(headers, ":status") ?: "0", NULL, 10);

	if (!exchange_take_head(stream->exchange, status, headers)) {
		break_off(stream);
	} else if (status >= 200) {
		send_answer_head(stream, is_end);
	} else if (++stream->interim_heads > INTERIM_HEADS_MAX) {
		fail(stream, "the server sent too many interim answers");
	} else {
		autofree nghttp2_nv *pairs = to_pairs(headers);

		nghttp2_submit_headers(stream->sessions[GUEST], 0, stream->ids[GUEST], NULL, pairs,
				       headers->count, NULL);
		headers_free(headers);
	}
}

/* A request's trailers are dropped: they would be headers that nobody has judged. */
void stream_take_head(struct stream *stream, enum side side, bool is_end)
{
	struct flow *flow = &stream->from[side];

	if (side == GUEST && !flow->has_head)
		take_request(stream, is_end);
	else if (side == GUEST || !is_live(stream) || !stream->ids[GUEST])
		headers_free(&flow->headers);
	else if (!flow->has_head)
		take_answer(stream, is_end);
	else if (!exchange_take_trailers(stream->exchange, &flow->headers))
		break_off(stream);
}

static void put_answer_data(struct stream *stream, const uint8_t *data, size_t len)
{
	stream->exchange->received += len;
	if (!answer_body_feed(&stream->exchange->body, (const char *)data, len,
			      &stream->from[SERVER].data))
		fail(stream,
		     "the server's answer was broken, or could not be searched for secrets");
}

void stream_take_data(struct stream *stream, enum side side, const uint8_t *data, size_t len)
{
	stream->from[side].uncredited += len;
	if (!is_live(stream) || !stream->ids[other(side)])
		return;
	if (side == GUEST) {
		stream->exchange->sent += len;
		buffer_append(&stream->from[GUEST].data, data, len);
	} else {
		put_answer_data(stream, data, len);
	}
	wake_reader(stream, side);
}

void stream_take_end(struct stream *stream, enum side side)
{
	stream->from[side].has_ended = true;
	if (side == SERVER)
		return; /* its body may have more to give */
	stream->from[GUEST].is_complete = true;
	wake_reader(stream, GUEST);
}

void stream_take_close(struct stream *stream, enum side side, uint32_t code)
{
	const char *trouble = text_or_null(stream->connection->trouble);

	stream->ids[side] = 0;
	buffer_free(&stream->from[other(side)].data);
	if (side == GUEST) {
		reset(stream, SERVER, NGHTTP2_CANCEL);
	} else if (is_live(stream) && stream->ids[GUEST] && !stream->from[SERVER].has_ended) {
		exchange_fail(stream->exchange, trouble ?: "the server broke off its answer");
		if (trouble)
			break_off(stream);
		else
			reset(stream, GUEST, code ?: NGHTTP2_INTERNAL_ERROR);
	}
}

static bool finish_answer(struct stream *stream)
{
	struct flow *flow = &stream->from[SERVER];

	if (!is_live(stream) || !stream->ids[GUEST] || flow->is_complete ||
	    flow->data.len >= LEG_HIGH)
		return false;
	if (stream->exchange->body.is_behind)
		put_answer_data(stream, NULL, 0);
	else if (!flow->has_ended)
		return false;
	else if (!(flow->is_complete = answer_body_end(&stream->exchange->body, &flow->data)))
		fail(stream, "the server's answer was cut short");
	wake_reader(stream, SERVER);
	return true;
}

/* A side may send more on it once the other has taken most of what it has sent. */
static bool give_credit(struct stream *stream, enum side side)
{
	struct flow *flow = &stream->from[side];
	bool is_behind = side == SERVER && is_live(stream) && stream->exchange->body.is_behind;

	if (!flow->uncredited ||
	    (stream->ids[other(side)] && (flow->data.len >= LEG_HIGH || is_behind)))
		return false;
	if (stream->ids[side])
		nghttp2_session_consume_stream(stream->sessions[side], stream->ids[side],
					       flow->uncredited);
	flow->uncredited = 0;
	return true;
}

bool stream_catch_up(struct stream *stream)
{
	bool has_changed = finish_answer(stream);

	for (enum side side = GUEST; side < SIDES; side++)
		if (!stream->from[side].data.len && stream->from[side].data.capacity > KEPT_MAX)
			buffer_free(&stream->from[side].data);
	has_changed |= give_credit(stream, GUEST);
	return give_credit(stream, SERVER) || has_changed;
}

size_t stream_memory(const struct stream *stream)
{
	size_t total = stream->head_bytes +
		       (stream->exchange ? answer_body_memory(&stream->exchange->body) : 0);

	for (enum side side = GUEST; side < SIDES; side++)
		total += stream->from[side].data.capacity + stream->from[side].headers.bytes;
	return total;
}

void stream_free(struct stream *stream)
{
	if (stream->exchange)
		exchange_end(stream->exchange);
	for (enum side side = GUEST; side < SIDES; side++) {
		headers_free(&stream->from[side].headers);
		buffer_free(&stream->from[side].data);
	}
	free(stream);
}
