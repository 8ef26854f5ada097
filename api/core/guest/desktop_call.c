#include "api/core/guest/desktop_call.h"

#include "api/core/guest/command_json.h"
#include "api/node/node.h"
#include "lib/base/printable.h"

#define PROGRAM "sandboxer-desktop"
#define TIMEOUT_MS 300000
#define OUTPUT_MAX (32 * MIB)
#define COMPLAINT_MAX 300
#define EXIT_BAD_INPUT 2
#define EXIT_NOT_FOUND 127

static bool on_output(struct desktop_call *desktop, const struct wire_frame *frame)
{
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);
	struct buffer *complaint = &desktop->complaint;
	struct call *call = desktop->request.call;

	desktop->output_len += data.len;
	if (desktop->output_len > OUTPUT_MAX)
		return false;
	if (wire_get_number(frame, WIRE_TAG_STREAM) != 1) {
		buffer_append(complaint, data.data, MIN(data.len, COMPLAINT_MAX - complaint->len));
	} else if (desktop->output_type) {
		call_write(call, desktop->output_type, data.data, data.len);
		agent_link_hold(desktop->request.link, call_is_congested(call));
	}
	return true;
}

static bool on_exited(struct desktop_call *desktop, const struct wire_frame *frame)
{
	autojson json_t *ending = command_exit_to_json(frame);
	int status = json_integer_value(json_object_get(ending, "exitCode"));
	const char *text = buffer_text(&desktop->complaint);
	autofree char *complaint = printable_bytes(text, strcspn(text, "\n"));
	struct call *call = desktop->request.call;

	if (!ending)
		return false;
	if (status == EXIT_NOT_FOUND)
		call_refuse(call, FAULT_CONFLICT,
			    "this sandbox's image has no desktop; build the image \"desktop\", and "
			    "create a sandbox with that as its \"image\"");
	else if (status == EXIT_BAD_INPUT)
		call_refuse(call, FAULT_INVALID, "the desktop refused: %s", complaint);
	else if (status)
		call_refuse(call, FAULT_SANDBOX_FAILED, PROGRAM " exited with %d: %s", status,
			    complaint);
	else
		desktop->on_done(call, &desktop->request.sandbox);
	agent_request_end(&desktop->request);
	return true;
}

static void on_frame(struct agent_request *request, const struct wire_frame *frame)
{
	struct desktop_call *desktop = container_of(request, struct desktop_call, request);

	if (!desktop->started && frame->type == WIRE_OK) {
		desktop->started = true;
		agent_link_set_timeout(request->link, TIMEOUT_MS + AGENT_TIMEOUT_MS);
	} else if (!desktop->started ||
		   !((frame->type == WIRE_OUTPUT && on_output(desktop, frame)) ||
		     (frame->type == WIRE_EXIT && on_exited(desktop, frame)))) {
		agent_request_fail_on_nonsense(request);
	}
}

static void on_free(struct agent_request *request)
{
	buffer_free(&container_of(request, struct desktop_call, request)->complaint);
}

void desktop_call_start(struct call *call, struct desktop_call wanted,
			const char *const arguments[], const char *input)
{
	struct desktop_call *desktop = memcpy(xcalloc(1, sizeof(wanted)), &wanted, sizeof(wanted));
	static const struct agent_request_ops ops = { .on_frame = on_frame, .on_free = on_free };
	struct buffer *frames = &desktop->request.frames;
	size_t frame = wire_begin(frames, WIRE_EXEC);
	char id[MACHINE_ID_SIZE];

	random_hex(id, MACHINE_ID_DIGITS);
	wire_put_text(frames, WIRE_TAG_ID, id);
	wire_put_text(frames, WIRE_TAG_ARG, PROGRAM);
	while (*arguments)
		wire_put_text(frames, WIRE_TAG_ARG, *arguments++);
	if (input)
		wire_put(frames, WIRE_TAG_DATA, input, strlen(input));
	wire_put_number(frames, WIRE_TAG_TIMEOUT_MS, TIMEOUT_MS);
	wire_end(frames, frame);
	desktop->request.ops = &ops;
	agent_request_start(&desktop->request, call);
}
