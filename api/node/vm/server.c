#include "api/node/vm/server.h"

#include <poll.h>

#include "api/node/guest/agent_call.h"
#include "lib/base/fdio.h"
#include "lib/base/printable.h"

#define READY_MS 300000
#define POLL_MS 100
#define QUOTED_MAX 400
/* A command that still runs has no end of its output to wait for. */
#define OUTPUT_WAIT_MS 2000
#define UNTIL_READY "until sh -c \"$0\"; do sleep 0.1 2>/dev/null || sleep 1; done"
#define STILL_RUNS (-2)

/* Takes argv over. */
static void put_service(struct buffer *fields, const char *id, json_t *argv, uint64_t timeout_ms)
{
	autojson json_t *owned = argv;
	autobuffer struct buffer frame = { 0 };

	wire_begin(&frame, WIRE_EXEC);
	wire_put_text(&frame, WIRE_TAG_ID, id);
	for_each_text(argument, owned)
		wire_put_text(&frame, WIRE_TAG_ARG, argument);
	wire_put_number(&frame, WIRE_TAG_TIMEOUT_MS, timeout_ms);
	wire_end(&frame, 0);
	wire_put(fields, WIRE_TAG_SERVICE, frame.data, frame.len);
}

void server_put(struct buffer *fields, const struct sandbox_spec *spec)
{
	const json_t *settings = spec->image_config;

	if (spec_has_server(spec)) {
		put_service(fields, "start",
			    json_pack("[sss]", "sh", "-c", text_field(settings, "start")), 0);
		put_service(
			fields, "ready",
			json_pack("[ssss]", "sh", "-c", UNTIL_READY, text_field(settings, "ready")),
			READY_MS);
	}
	if (spec->runs_main)
		put_service(fields, "main", spec_main_command(spec), 0);
}

struct inquiry {
	int status;
	bool is_forgotten; /* as a command is at its end, with monitoring off */
	struct buffer output;
};

static int on_frame(void *context, const struct wire_frame *frame, struct error *err)
{
	struct inquiry *inquiry = context;
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (frame->type == WIRE_ITEM && !wire_get_number(frame, WIRE_TAG_PID))
		inquiry->status = (uint8_t)wire_get_number(frame, WIRE_TAG_EXIT_CODE);
	inquiry->is_forgotten = frame->type == WIRE_ERROR &&
				wire_get_number(frame, WIRE_TAG_REASON) == WIRE_NOT_FOUND;
	buffer_append(&inquiry->output, data.data ?: "", data.len);
	buffer_consume(&inquiry->output,
		       inquiry->output.len - MIN(inquiry->output.len, QUOTED_MAX));
	return 0;
}

static int inquire(const struct machine *machine, enum wire_type type, const char *command,
		   struct inquiry *inquiry, struct error *err)
{
	autobuffer struct buffer fields = { 0 };

	wire_put_text(&fields, WIRE_TAG_ID, command);
	return agent_converse(machine->id, type, &fields, NULL,
			      &(struct agent_listener){ on_frame, inquiry },
			      type == WIRE_ATTACH ? OUTPUT_WAIT_MS : AGENT_TIMEOUT_MS, err);
}

/* Gives its exit status, STILL_RUNS or -1. */
static int status_of(const struct machine *machine, const char *command, struct error *err)
{
	struct inquiry inquiry = { .status = STILL_RUNS };
	int result = inquire(machine, WIRE_LIST_COMMANDS, command, &inquiry, err);

	buffer_free(&inquiry.output);
	return inquiry.is_forgotten ? 0 : result ?: inquiry.status;
}

static int add_output(const struct machine *machine, const char *command, struct error *err)
{
	struct inquiry inquiry = { 0 };

	inquire(machine, WIRE_ATTACH, command, &inquiry, &(struct error){ 0 });

	autobuffer struct buffer output = inquiry.output;
	autofree char *text = printable_lines(buffer_text(&output), output.len);

	return *text ? error_remedy(err, "the output of \"%s\" ends with:\n%s", command,
				    text_trimmed(text))
		     : -1;
}

int server_await(const struct machine *machine, struct error *err)
{
	uint64_t deadline = clock_deadline(READY_MS);
	int ready = 0, start = 0;

	while (spec_has_server(machine->spec) &&
	       (ready = status_of(machine, "ready", err)) == STILL_RUNS &&
	       clock_ms_until(deadline) &&
	       ((start = status_of(machine, "start", err)) == STILL_RUNS || start == 0))
		wait_for_fd(machine->pidfd, POLLIN, clock_deadline(POLL_MS));
	if (ready == 0 || ready == -1 || start == -1)
		return ready ? -1 : 0;
	if (start > 0)
		error_set(err, 0, "the image's start command exited with %d", start);
	else if (ready == STILL_RUNS || ready == EXIT_TIMED_OUT)
		error_set(err, 0, "the image's ready command did not succeed within 5 minutes");
	else
		error_set(err, 0, "the image's ready command could not be run, with status %d",
			  ready);
	err->code = FAULT_SANDBOX_FAILED;
	add_output(machine, "start", err);
	return start > 0 ? -1 : add_output(machine, "ready", err);
}
