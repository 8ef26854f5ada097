#include "api/http/websocket.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include "api/http/headers.h"

/* RFC 6455, section 1.3. */
#define HANDSHAKE_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define KEY_LENGTH 24
#define OUTPUT_HIGH (128 * KIB)
#define MESSAGE_MAX (16 * MIB)
#define STALL_SECONDS 300

struct websocket {
	struct bufferevent *client, *stream;
	wslay_event_context_ptr frames;
	bool in_data_frame;
	void (*on_end)(void *context);
	void *context;
};

static size_t unsent(struct bufferevent *socket)
{
	return evbuffer_get_length(bufferevent_get_output(socket));
}

static ssize_t receive_bytes(wslay_event_context_ptr frames, uint8_t *data, size_t len, int flags,
			     void *context)
{
	size_t count = bufferevent_read(((struct websocket *)context)->client, data, len);

	if (!count)
		wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
	return count ? (ssize_t)count : -1;
}

static ssize_t send_bytes(wslay_event_context_ptr frames, const uint8_t *data, size_t len,
			  int flags, void *context)
{
	bufferevent_write(((struct websocket *)context)->client, data, len);
	return len;
}

static void on_frame_start(wslay_event_context_ptr frames,
			   const struct wslay_event_on_frame_recv_start_arg *frame, void *context)
{
	((struct websocket *)context)->in_data_frame = !wslay_is_ctrl_frame(frame->opcode);
}

static void on_frame_chunk(wslay_event_context_ptr frames,
			   const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *context)
{
	struct websocket *websocket = context;

	if (websocket->in_data_frame)
		bufferevent_write(websocket->stream, chunk->data, chunk->data_length);
}

static void set_reading(struct bufferevent *socket, bool reads)
{
	(reads ? bufferevent_enable : bufferevent_disable)(socket, EV_READ);
}

static void pump(struct bufferevent *socket, void *context)
{
	struct websocket *websocket = context;
	struct evbuffer *input = bufferevent_get_input(websocket->stream);
	wslay_event_context_ptr frames = websocket->frames;
	size_t len = evbuffer_get_length(input);

	if (len)
		wslay_event_queue_msg(frames,
				      &(struct wslay_event_msg){ WSLAY_BINARY_FRAME,
								 evbuffer_pullup(input, -1), len });
	evbuffer_drain(input, len);

	bool failed = wslay_event_recv(frames) < 0 || wslay_event_send(frames) < 0;
	bool is_closing = wslay_event_get_close_sent(frames);
	bool client_has_room = !is_closing && unsent(websocket->client) < OUTPUT_HIGH;

	if (failed || (is_closing && !unsent(websocket->client))) {
		websocket->on_end(websocket->context);
		return;
	}
	set_reading(websocket->stream, client_has_room);
	/* A ping is answered, so a client that does not read must not be read either. */
	set_reading(websocket->client, client_has_room && unsent(websocket->stream) < OUTPUT_HIGH);
}

static void on_event(struct bufferevent *socket, short what, void *context)
{
	struct websocket *websocket = context;

	if (socket == websocket->client) {
		websocket->on_end(websocket->context);
		return;
	}
	wslay_event_queue_close(websocket->frames, WSLAY_CODE_GOING_AWAY, NULL, 0);
	pump(socket, websocket);
}

bool websocket_is_asked_for(const struct exchange *exchange)
{
	const struct http_parser *request = &exchange->request;

	return head_asks_for_websocket(request) &&
	       text_equal(http_header(request, "Sec-WebSocket-Version") ?: "", "13") &&
	       strlen(http_header(request, "Sec-WebSocket-Key") ?: "") == KEY_LENGTH;
}

static struct bufferevent *shake_hands(struct exchange *exchange, const char *protocol)
{
	autofree char *challenge = xasprintf("%s" HANDSHAKE_GUID,
					     http_header(&exchange->request, "Sec-WebSocket-Key"));
	autobuffer struct buffer headers = { 0 };
	uint8_t digest[SHA_DIGEST_LENGTH];

	SHA1((const uint8_t *)challenge, strlen(challenge), digest);
	buffer_printf(&headers, "Connection: Upgrade\r\nUpgrade: websocket\r\n"
				"Sec-WebSocket-Accept: ");
	base64_encode(&headers, digest, sizeof(digest));
	buffer_printf(&headers, "\r\nSec-WebSocket-Protocol: %s\r\n", protocol);
	return exchange_switch_protocols(exchange, headers.data);
}

struct websocket *websocket_accept(struct exchange *exchange, const char *protocol,
				   struct bufferevent *stream, void (*on_end)(void *context),
				   void *context)
{
	static const struct wslay_event_callbacks callbacks = {
		.recv_callback = receive_bytes,
		.send_callback = send_bytes,
		.on_frame_recv_start_callback = on_frame_start,
		.on_frame_recv_chunk_callback = on_frame_chunk,
	};
	struct websocket *websocket = xcalloc(1, sizeof(*websocket));
	struct bufferevent *sockets[] = { shake_hands(exchange, protocol), stream };

	*websocket = (struct websocket){ sockets[0], stream, .on_end = on_end, .context = context };
	if (wslay_event_context_server_init(&websocket->frames, &callbacks, websocket) != 0)
		abort();
	wslay_event_config_set_no_buffering(websocket->frames, true);
	wslay_event_config_set_max_recv_msg_length(websocket->frames, MESSAGE_MAX);
	/* The first pump comes once the handshake is out. */
	for (size_t i = 0; i < ARRAY_SIZE(sockets); i++) {
		bufferevent_setcb(sockets[i], pump, pump, on_event, websocket);
		bufferevent_set_timeouts(sockets[i], NULL,
					 &(struct timeval){ .tv_sec = STALL_SECONDS });
	}
	return websocket;
}

void websocket_free(struct websocket *websocket)
{
	wslay_event_context_free(websocket->frames);
	bufferevent_free(websocket->client);
	bufferevent_free(websocket->stream);
	free(websocket);
}
