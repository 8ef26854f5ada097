/* What goes to a command that is running: its standard input, signals, and its terminal's size. */
#include "api/core/guest/agent_request.h"
#include "api/core/guest/command_json.h"
#include "api/node/node.h"

/* A command may take as long as it likes to read, and a client to write. */
static void on_connected(struct agent_request *request)
{
	agent_link_set_timeout(request->link, 0);
}

static void on_body(struct agent_request *request, bool complete)
{
	struct call *call = request->call;
	struct buffer *body = call->body, *frames = &request->frames;

	do {
		size_t frame = wire_begin(frames, WIRE_INPUT), len = MIN(body->len, WIRE_DATA_MAX);

		wire_put_text(frames, WIRE_TAG_ID, text_field(call->input, "command"));
		wire_put(frames, WIRE_TAG_DATA, body->data, len);
		buffer_consume(body, len);
		if (complete && !body->len)
			wire_put_number(frames, WIRE_TAG_END, flag_or(call->input, "close", true));
		wire_end(frames, frame);
	} while (body->len);
	agent_link_send(request->link, frames);
	call_hold_body(call, agent_link_is_congested(request->link));
}

void op_write_command_input(struct call *call)
{
	static const struct agent_request_ops ops = { agent_request_confirm, on_connected,
						      .on_body = on_body };
	struct agent_request *request = xcalloc(1, sizeof(*request));

	request->ops = &ops;
	agent_request_start(request, call);
}

static void send_to_command(struct call *call, enum wire_type type)
{
	static const struct agent_request_ops ops = { .on_frame = agent_request_confirm };
	struct agent_request *request = agent_request_new(&ops, type);

	wire_put_text(&request->frames, WIRE_TAG_ID, text_field(call->input, "command"));
	if (type == WIRE_SIGNAL)
		wire_put_number(&request->frames, WIRE_TAG_SIGNAL,
				number_field(call->input, "signal"));
	else
		terminal_size_put(call->input, &request->frames);
	wire_end(&request->frames, 0);
	agent_request_start(request, call);
}

void op_signal_command(struct call *call)
{
	send_to_command(call, WIRE_SIGNAL);
}

void op_resize_terminal(struct call *call)
{
	send_to_command(call, WIRE_RESIZE);
}
