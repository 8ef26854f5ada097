#include <event2/buffer.h>

#include "api/base/loop.h"
#include "api/node/guest/agent_call.h"
#include "lib/base/printable.h"

#define ANSWER_MAX 512
#define WRITE_MAX (256 * KIB)

struct bufferevent *tunnel_open(const char *id, uint16_t port, struct error *err)
{
	autobuffer struct buffer request = { 0 };
	int fd = agent_connect(id, WIRE_TUNNEL_PORT, &request, err);

	if (fd < 0)
		return NULL;

	struct bufferevent *tunnel = bufferevent_socket_new(loop_base(), fd, BEV_OPT_CLOSE_ON_FREE);
	size_t frame =
		wire_begin(&request, port == TUNNEL_TO_SSH ? WIRE_CONNECT_SSH : WIRE_CONNECT);

	wire_put_number(&request, WIRE_TAG_PORT, port);
	wire_end(&request, frame);
	bufferevent_write(tunnel, request.data, request.len);
	bufferevent_set_max_single_write(tunnel, WRITE_MAX);
	bufferevent_enable(tunnel, EV_READ);
	return tunnel;
}

int tunnel_take_answer(struct bufferevent *tunnel, struct error *err)
{
	struct evbuffer *input = bufferevent_get_input(tunnel);
	autobuffer struct buffer received = { 0 };
	struct wire_frame frame = { 0 };
	size_t len =
		MAX(evbuffer_copyout(input, buffer_reserve(&received, ANSWER_MAX), ANSWER_MAX), 0);
	bool greeted = false;

	buffer_commit(&received, len);

	ssize_t line = agent_parse(&received, &greeted, &frame, err), answer = line;

	if (line > 0) {
		buffer_consume(&received, line);
		answer = agent_parse(&received, &greeted, &frame, err);
	}
	if (answer == 0 && len == ANSWER_MAX)
		return error_set(err, 0, "the sandbox's agent gave an answer that is too long");
	if (answer <= 0)
		return answer;
	evbuffer_drain(input, line + answer);
	if (frame.type == WIRE_OK)
		return 1;

	struct wire_field given = wire_get(&frame, WIRE_TAG_MESSAGE);
	autofree char *message = printable_bytes(given.data, given.len);

	return error_set(err, 0, "%s", message);
}
