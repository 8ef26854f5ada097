/* A request's body into a sandbox, as one file or as a tree. Only the guest parses the archive. */
#include "api/routes/file_request.h"
#include "lib/base/alloc.h"

struct upload {
	struct agent_request call;
	bool complete;
};

static void on_frame(struct agent_request *call, const struct wire_frame *frame)
{
	if (container_of(call, struct upload, call)->complete)
		agent_request_confirm(call, frame);
	else
		agent_request_fail_on_nonsense(call);
}

/* The end is explicit, so a client that leaves half way replaces nothing. */
static void on_body(struct agent_request *call, bool complete)
{
	struct buffer *body = &call->exchange->request.body;

	wire_put_bytes(&call->frames, body->data, body->len);
	buffer_consume(body, body->len);
	if (complete) {
		size_t frame = wire_begin(&call->frames, WIRE_BYTES);

		wire_put_number(&call->frames, WIRE_TAG_END, 1);
		wire_end(&call->frames, frame);
		container_of(call, struct upload, call)->complete = true;
	}
	agent_link_send(call->link, &call->frames);
	exchange_hold_body(call->exchange, agent_link_is_congested(call->link));
	file_request_renew_timeout(call);
}

static void start_upload(struct request *request, enum wire_type type)
{
	static const struct agent_request_ops ops = { on_frame, file_request_renew_timeout,
						      .on_body = on_body };
	struct upload *upload = xcalloc(1, sizeof(*upload));
	struct file_request file;

	upload->call.ops = &ops;
	file_request_begin(&file, request, &upload->call, type);
	file_request_put_path(&file, "path", WIRE_TAG_PATH);
	if (type == WIRE_WRITE_FILE)
		file_request_put_mode(&file);
	exchange_allow_slow_body(request->exchange);
	file_request_start(&file);
}

void route_write_file(struct request *request)
{
	start_upload(request, WIRE_WRITE_FILE);
}

void route_put_archive(struct request *request)
{
	start_upload(request, WIRE_UNPACK_TREE);
}
