/* A request's body into a sandbox, as one file or as a tree. Only the guest parses the archive. */
#include "api/core/guest/file_request.h"
#include "api/node/node.h"

struct upload {
	struct agent_request request;
	bool complete;
};

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	if (container_of(request, struct upload, request)->complete)
		agent_request_confirm(request, frame);
	else
		agent_request_fail_on_nonsense(request);
}

/* The end is explicit, so a client that leaves half way replaces nothing. */
static void on_body(struct agent_request *request, bool complete)
{
	struct buffer *body = request->call->body;

	wire_put_bytes(&request->frames, body->data, body->len);
	buffer_consume(body, body->len);
	if (complete) {
		size_t frame = wire_begin(&request->frames, WIRE_BYTES);

		wire_put_number(&request->frames, WIRE_TAG_END, 1);
		wire_end(&request->frames, frame);
		container_of(request, struct upload, request)->complete = true;
	}
	agent_link_send(request->link, &request->frames);
	call_hold_body(request->call, agent_link_is_congested(request->link));
	file_request_renew_timeout(request);
}

static void start_upload(struct call *call, enum wire_type type)
{
	static const struct agent_request_ops ops = { on_frame, file_request_renew_timeout,
						      .on_body = on_body };
	struct upload *upload = xcalloc(1, sizeof(*upload));
	upload->request.ops = &ops;
	wire_begin(&upload->request.frames, type);
	file_request_start(&upload->request, call);
}

void op_write_file(struct call *call)
{
	start_upload(call, WIRE_WRITE_FILE);
}

void op_put_archive(struct call *call)
{
	start_upload(call, WIRE_UNPACK_TREE);
}
