/* What goes to a command that is running: its standard input, signals, and its terminal's size. */
#include "api/routes/agent_request.h"
#include "api/routes/terminal_size.h"
#include "lib/base/alloc.h"

struct input {
	struct agent_request call;
	char command_id[HTTP_PARAM_SIZE];
	bool closes;
};

/* A command may take as long as it likes to read, and a client to write. */
static void on_connected(struct agent_request *call)
{
	agent_link_set_timeout(call->link, 0);
}

static void on_body(struct agent_request *call, bool complete)
{
	struct input *input = container_of(call, struct input, call);
	struct buffer *body = &call->exchange->request.body;

	do {
		size_t frame = wire_begin(&call->frames, WIRE_INPUT);
		size_t len = MIN(body->len, WIRE_DATA_MAX);

		wire_put_text(&call->frames, WIRE_TAG_ID, input->command_id);
		wire_put(&call->frames, WIRE_TAG_DATA, body->data, len);
		buffer_consume(body, len);
		if (complete && !body->len)
			wire_put_number(&call->frames, WIRE_TAG_END, input->closes);
		wire_end(&call->frames, frame);
	} while (body->len);
	agent_link_send(call->link, &call->frames);
	exchange_hold_body(call->exchange, agent_link_is_congested(call->link));
}

void route_stdin(struct request *request)
{
	static const struct agent_request_ops ops = { agent_request_confirm, on_connected,
						      .on_body = on_body };
	struct error err;
	struct fields f = fields_begin(request->query, &err);
	bool closes = fields_bool(&f, "close", true);

	if (!request_fields_ok(request, &f))
		return;

	struct input *input = xcalloc(1, sizeof(*input));

	input->call.ops = &ops;
	input->closes = closes;
	memcpy(input->command_id, request->params[1], sizeof(input->command_id));
	exchange_allow_slow_body(request->exchange);
	agent_request_start(&input->call, request);
}

void route_signal(struct request *request)
{
	static const struct agent_request_ops ops = { .on_frame = agent_request_confirm };
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	uint64_t signal = fields_number(&f, "signal", 1, 64, 0);

	fields_require(&f, "signal");
	if (!request_fields_ok(request, &f))
		return;

	struct agent_request *call = xcalloc(1, sizeof(*call));
	size_t frame = wire_begin(&call->frames, WIRE_SIGNAL);

	call->ops = &ops;
	wire_put_text(&call->frames, WIRE_TAG_ID, request->params[1]);
	wire_put_number(&call->frames, WIRE_TAG_SIGNAL, signal);
	wire_end(&call->frames, frame);
	agent_request_start(call, request);
}

void route_resize(struct request *request)
{
	static const struct agent_request_ops ops = { .on_frame = agent_request_confirm };
	struct agent_request *call = xcalloc(1, sizeof(*call));
	size_t frame = wire_begin(&call->frames, WIRE_RESIZE);
	struct error err;
	struct fields f = fields_begin(request->body, &err);

	call->ops = &ops;
	fields_require(&f, "columns");
	fields_require(&f, "rows");
	wire_put_text(&call->frames, WIRE_TAG_ID, request->params[1]);
	terminal_size_put(&f, &call->frames);
	wire_end(&call->frames, frame);
	agent_request_start_if_valid(call, request, &f);
}
