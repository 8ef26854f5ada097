/* Relays HTTP/2, by nghttp2: as a server to the guest, and as a client to the server. */
#include "api/programs/egress/http2_stream.h"
#include "lib/base/alloc.h"

#define FRAME_HEADER_SIZE 9
#define STREAMS_MAX 256
/* The guest is near. A server may be far, and needs more in flight. */
#define GUEST_WINDOW (256 * KIB)
#define SERVER_WINDOW MIB
#define CONNECTION_WINDOW (16 * MIB)
/* Of frames that wait for a peer which does not read. */
#define QUEUED_FRAMES_MAX 4096
/* A few bytes can stand for a large head, so a step reads slices until it has seen this much. */
#define SLICE (16 * KIB)
#define HEADER_BYTES_AT_ONCE (256 * KIB)

struct http2;

/* What nghttp2 hands to its callbacks. */
struct end {
	struct http2 *http;
	enum side side;
	struct leg *leg;
};

struct http2 {
	struct connection *connection;
	nghttp2_session *sessions[SIDES];
	struct end ends[SIDES];
	LIST_HEAD(, stream) streams;
	size_t header_bytes; /* in this step */
	bool has_servers_limit, has_lost_server, is_closing;
};

static struct stream *find_stream(nghttp2_session *session, int32_t id)
{
	return nghttp2_session_get_stream_user_data(session, id);
}

/* The guest finishes what it has begun, and opens another connection for the rest. */
static void begin_closing(struct http2 *http)
{
	nghttp2_session *session = http->sessions[GUEST];

	if (!http->is_closing)
		nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
				      NGHTTP2_NO_ERROR, NULL, 0);
	http->is_closing = true;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct end *end = context;
	struct http2 *http = end->http;

	if (end->side != GUEST || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;

	struct stream *stream = xcalloc(1, sizeof(*stream));

	*stream = (struct stream){ .sessions = http->sessions,
				   http->connection,
				   .ids[GUEST] = frame->hd.stream_id };
	LIST_INSERT_HEAD(&http->streams, stream, link);
	return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, stream);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
		     void *context)
{
	struct stream *stream = find_stream(session, frame->hd.stream_id);
	enum side side = ((struct end *)context)->side;

	/* After an answer of ours, the list is that answer's trailers. */
	if (!stream || frame->hd.type != NGHTTP2_HEADERS || stream->from[side].has_ended)
		return 0;

	struct header_list *headers = &stream->from[side].headers;

	((struct end *)context)->http->header_bytes += name_len + value_len;
	headers_add(headers, (const char *)name, name_len, (const char *)value, value_len);
	return headers->bytes > 2 * HEADERS_BYTES_MAX ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

/* Beyond it, a client opens another connection, where a request here would wait. */
static void pass_on_stream_limit(struct http2 *http)
{
	uint32_t limit = nghttp2_session_get_remote_settings(
		http->sessions[SERVER], NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
	nghttp2_settings_entry setting = { NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limit };

	if (limit < STREAMS_MAX && !http->has_servers_limit)
		nghttp2_submit_settings(http->sessions[GUEST], 0, &setting, 1);
	http->has_servers_limit = true;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	struct end *end = context;
	struct stream *stream = find_stream(session, frame->hd.stream_id);
	bool is_end = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

	if (frame->hd.type == NGHTTP2_GOAWAY && end->side == SERVER)
		begin_closing(end->http);
	if (frame->hd.type == NGHTTP2_SETTINGS && end->side == SERVER)
		pass_on_stream_limit(end->http);
	if (stream && frame->hd.type == NGHTTP2_HEADERS)
		stream_take_head(stream, end->side, is_end);
	if (stream && is_end &&
	    (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
		stream_take_end(stream, end->side);
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
		   size_t len, void *context)
{
	struct stream *stream = find_stream(session, id);

	if (stream)
		stream_take_data(stream, ((struct end *)context)->side, data, len);
	/* At once, so that no stream that is held up can hold up the others. */
	return nghttp2_session_consume_connection(session, len);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
	struct stream *stream = find_stream(session, id);

	if (!stream)
		return 0;
	nghttp2_session_set_stream_user_data(session, id, NULL);
	stream_take_close(stream, ((struct end *)context)->side, code);
	return 0;
}

static ssize_t write_bytes(nghttp2_session *session, const uint8_t *data, size_t len, int flags,
			   void *context)
{
	struct leg *leg = ((struct end *)context)->leg;

	if (leg_is_congested(leg))
		return NGHTTP2_ERR_WOULDBLOCK;
	buffer_append(&leg->out, data, len);
	return len;
}

static int write_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header,
		      size_t len, nghttp2_data_source *source, void *context)
{
	struct leg *leg = ((struct end *)context)->leg;
	struct flow *flow = source->ptr;

	if (leg_is_congested(leg))
		return NGHTTP2_ERR_WOULDBLOCK;
	if (len > flow->data.len)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	buffer_append(&leg->out, header, FRAME_HEADER_SIZE);
	buffer_append(&leg->out, flow->data.data, len);
	buffer_consume(&flow->data, len);
	return 0;
}

static void open_session(struct http2 *http, enum side side, struct leg *leg)
{
	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
		  side == GUEST ? GUEST_WINDOW : SERVER_WINDOW },
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, 2 * HEADERS_BYTES_MAX },
		{ side == GUEST ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS
				: NGHTTP2_SETTINGS_ENABLE_PUSH,
		  side == GUEST ? STREAMS_MAX : 0 },
	};
	nghttp2_session **session = &http->sessions[side];
	nghttp2_session_callbacks *callbacks;
	nghttp2_option *options;

	http->ends[side] = (struct end){ http, side, leg };
	if (nghttp2_session_callbacks_new(&callbacks) < 0 || nghttp2_option_new(&options) < 0)
		abort();
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	nghttp2_session_callbacks_set_send_callback(callbacks, write_bytes);
	nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
	nghttp2_option_set_no_auto_window_update(options, 1);
	nghttp2_option_set_no_closed_streams(options, 1);
	nghttp2_option_set_max_send_header_block_length(options, 8 * HEADERS_BYTES_MAX);
	if ((side == GUEST ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
		    session, callbacks, &http->ends[side], options) < 0 ||
	    nghttp2_submit_settings(*session, 0, settings, ARRAY_SIZE(settings)) < 0 ||
	    nghttp2_session_set_local_window_size(*session, 0, 0, CONNECTION_WINDOW) < 0)
		abort();
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_option_del(options);
}

static void *open_relay(struct connection *connection)
{
	struct http2 *http = xcalloc(1, sizeof(*http));

	http->connection = connection;
	open_session(http, GUEST, &connection->guest);
	open_session(http, SERVER, &connection->server);
	return http;
}

/* Its session is not used again, since that still points to streams which may then be freed. */
static void lose_server(struct http2 *http)
{
	struct stream *stream;

	http->has_lost_server = http->connection->server.has_ended = true;
	LIST_FOREACH(stream, &http->streams, link)
		if (stream->ids[SERVER])
			stream_take_close(stream, SERVER, NGHTTP2_INTERNAL_ERROR);
}

static bool is_spent(nghttp2_session *session)
{
	return !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session);
}

static void give_up(struct http2 *http, enum side side)
{
	if (side == SERVER)
		lose_server(http);
	else
		connection_cut(http->connection, NULL, NULL);
}

static bool is_usable(const struct http2 *http, enum side side)
{
	return http->connection->stage == GUEST_RELAYED &&
	       (side == GUEST || !http->has_lost_server);
}

static bool is_flooded(const struct http2 *http)
{
	return nghttp2_session_get_outbound_queue_size(http->sessions[GUEST]) > QUEUED_FRAMES_MAX ||
	       (!http->has_lost_server && nghttp2_session_get_outbound_queue_size(
						  http->sessions[SERVER]) > QUEUED_FRAMES_MAX);
}

static bool receive(struct http2 *http, enum side side)
{
	struct leg *leg = http->ends[side].leg;

	if (!is_usable(http, side) || (!leg->in.len && !leg->has_ended))
		return false;
	if (!leg->in.len && side == GUEST)
		connection_finish(http->connection);
	else if (!leg->in.len)
		lose_server(http);
	for (http->header_bytes = 0;
	     leg->in.len && is_usable(http, side) && http->header_bytes < HEADER_BYTES_AT_ONCE;) {
		size_t len = MIN(leg->in.len, SLICE);

		if (nghttp2_session_mem_recv(http->sessions[side], (uint8_t *)leg->in.data, len) <
		    0)
			give_up(http, side);
		else if (is_flooded(http))
			connection_cut(http->connection, "refused",
				       "it sent frames faster than it read");
		buffer_consume(&leg->in, len);
	}
	return true;
}

static bool transmit(struct http2 *http, enum side side)
{
	struct leg *leg = http->ends[side].leg;
	size_t before = leg->out.len;

	if (!is_usable(http, side))
		return false;
	if (nghttp2_session_send(http->sessions[side]) < 0)
		give_up(http, side);
	else if (!is_spent(http->sessions[side]))
		return leg->out.len != before;
	else if (side == SERVER)
		lose_server(http);
	else
		connection_finish(http->connection);
	return true;
}

static bool tend_streams(struct http2 *http)
{
	bool has_changed = false;

	for (struct stream *next, *stream = LIST_FIRST(&http->streams); stream; stream = next) {
		next = LIST_NEXT(stream, link);
		has_changed |= stream_catch_up(stream);
		if (stream->ids[GUEST] || stream->ids[SERVER])
			continue;
		LIST_REMOVE(stream, link);
		stream_free(stream);
	}
	return has_changed;
}

static bool step(void *relay)
{
	struct http2 *http = relay;
	bool has_changed = receive(http, SERVER);

	has_changed |= receive(http, GUEST);
	/* One that is in trouble from its start still answers a request, to say why. */
	if (http->has_lost_server && (!*http->connection->trouble || !LIST_EMPTY(&http->streams)))
		begin_closing(http);
	has_changed |= tend_streams(http);
	has_changed |= transmit(http, SERVER);
	return transmit(http, GUEST) || has_changed;
}

static size_t memory(const void *relay)
{
	const struct stream *stream;
	size_t total = 0;

	LIST_FOREACH(stream, &((const struct http2 *)relay)->streams, link)
		total += stream_memory(stream);
	return total;
}

static void close_relay(void *relay)
{
	struct http2 *http = relay;

	nghttp2_session_del(http->sessions[GUEST]);
	nghttp2_session_del(http->sessions[SERVER]);
	for (struct stream *next, *stream = LIST_FIRST(&http->streams); stream; stream = next) {
		next = LIST_NEXT(stream, link);
		stream_free(stream);
	}
	free(http);
}

const struct relay_ops http2_relay = { open_relay, step, memory, close_relay };
