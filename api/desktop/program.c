#include "api/desktop/program.h"

#include "api/routes/command_json.h"
#include "api/sandbox/agent_call.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/random.h"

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
	struct exchange *exchange = desktop->call.exchange;

	desktop->output_len += data.len;
	if (desktop->output_len > OUTPUT_MAX)
		return false;
	if (wire_get_number(frame, WIRE_TAG_STREAM) != 1) {
		buffer_append(complaint, data.data, MIN(data.len, COMPLAINT_MAX - complaint->len));
	} else if (desktop->output_type) {
		answer_bytes(exchange, desktop->output_type, data.data, data.len);
		agent_link_hold(desktop->call.link, exchange_is_congested(exchange));
	}
	return true;
}

static bool on_exited(struct desktop_call *desktop, const struct wire_frame *frame)
{
	autojson json_t *ending = command_exit_to_json(frame);
	int status = json_integer_value(json_object_get(ending, "exitCode"));
	const char *text = buffer_text(&desktop->complaint);
	autofree char *complaint = printable_bytes(text, strcspn(text, "\n"));
	struct exchange *exchange = desktop->call.exchange;

	if (!ending)
		return false;
	if (status == EXIT_NOT_FOUND)
		answer_error(exchange, 409,
			     "this sandbox's image has no desktop; build one with 'sbx image build "
			     "desktop', and start from it with 'sbx new --image desktop'");
	else if (status == EXIT_BAD_INPUT)
		answer_error(exchange, 400, "the desktop refused: %s", complaint);
	else if (status)
		answer_error(exchange, 502, PROGRAM " exited with %d: %s", status, complaint);
	else
		desktop->on_done(desktop);
	agent_request_end(&desktop->call);
	return true;
}

static void on_frame(struct agent_request *call, const struct wire_frame *frame)
{
	struct desktop_call *desktop = container_of(call, struct desktop_call, call);

	if (!desktop->started && frame->type == WIRE_OK) {
		desktop->started = true;
		agent_link_set_timeout(call->link, TIMEOUT_MS + AGENT_TIMEOUT_MS);
	} else if (!desktop->started ||
		   !((frame->type == WIRE_OUTPUT && on_output(desktop, frame)) ||
		     (frame->type == WIRE_EXIT && on_exited(desktop, frame)))) {
		agent_request_fail_on_nonsense(call);
	}
}

static void on_free(struct agent_request *call)
{
	buffer_free(&container_of(call, struct desktop_call, call)->complaint);
}

void desktop_call_start(struct desktop_call *desktop, struct request *request,
			const char *const arguments[], const char *input)
{
	static const struct agent_request_ops ops = { .on_frame = on_frame, .on_free = on_free };
	struct buffer *frames = &desktop->call.frames;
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
	desktop->call.ops = &ops;
	agent_request_start(&desktop->call, request);
}
