/* An agent that answers anything. The first step's action chooses what the daemon has asked it. */
#include <sys/socket.h>

#include "api/node/guest/agent_call.h"
#include "lib/base/alloc.h"
#include "tests/fuzz/daemon/bench.h"

#define FIELD_MAX (40 * KIB)
#define TAGS_READ 64
#define UNSENT_MAX (128 * KIB)

enum action {
	ADD_RAW,   /* the step's bytes */
	PUT_BYTES, /* a field with the tag which: the step's bytes, then number of the byte value */
	PUT_NUMBER, /* value, with the tag which */
	ADD_FRAME,  /* of the type which, with the fields so far */
	SEND,	    /* what was added, but for the last number bytes */
	HANG_UP,
	ACTIONS
};

#define REQUEST(line, headers, body) line BENCH_HEAD_END headers "\n\n" body

static const char *const requests[] = {
	REQUEST("POST " BENCH_SANDBOX "/exec", "", "{\"argv\":[\"a\"]}"),
	REQUEST("POST " BENCH_SANDBOX "/exec", "\r\nAccept: application/x-ndjson",
		"{\"argv\":[\"a\"]}"),
	REQUEST("GET " BENCH_SANDBOX "/commands/c/output?encoding=base64", "", ""),
	REQUEST("POST " BENCH_SANDBOX "/commands/c/stdin", "", "input"),
	REQUEST("POST " BENCH_SANDBOX "/commands/c/signal", "", "{\"signal\":9}"),
	REQUEST("GET " BENCH_SANDBOX "/commands", "", ""),
	REQUEST("GET " BENCH_SANDBOX "/files?path=a", "", ""),
	REQUEST("GET " BENCH_SANDBOX "/files/stat?path=a", "", ""),
	REQUEST("GET " BENCH_SANDBOX "/metrics", "", ""),
	REQUEST("GET " BENCH_SANDBOX "/processes", "", ""),
	NULL, /* the blocking call that jobs use */
};

struct agent {
	struct bench *bench;
	struct buffer fields, unsent;
};

/* On a copy with no slack after it, where the sanitizer sees a read that is one byte too long. */
static void read_every_field(const void *data, size_t len)
{
	autofree char *copy = memcpy(xcalloc(1, len), data, len);
	struct wire_frame frame;
	struct wire_field field;
	struct error err;
	ssize_t size = wire_parse(copy, len, &frame, &err);

	require(size <= (ssize_t)len);
	for (unsigned tag = 0; size > 0 && tag < TAGS_READ; tag++) {
		for (size_t cursor = 0; wire_next(&frame, tag, &cursor, &field);)
			require(field.data >= copy && field.data + field.len <= copy + size);
		free(wire_get_text(&frame, tag));
		wire_get_number(&frame, tag);
	}
}

static void put_bytes(struct agent *agent, struct step step, const uint8_t *bytes)
{
	size_t len = step.len + step.number % FIELD_MAX;
	autofree char *data = memset(xcalloc(1, len), (uint8_t)step.value, len);

	memcpy(data, bytes, step.len);
	if (agent->fields.len < FIELD_MAX)
		wire_put(&agent->fields, step.which, data, len);
}

static void add_frame(struct agent *agent, uint8_t type)
{
	size_t frame = wire_begin(&agent->unsent, type);

	buffer_append(&agent->unsent, agent->fields.data, agent->fields.len);
	wire_end(&agent->unsent, frame);
	read_every_field(agent->unsent.data + frame, agent->unsent.len - frame);
	buffer_free(&agent->fields);
}

static void take_step(struct agent *agent, struct step step, const uint8_t *bytes)
{
	size_t len = agent->unsent.len - MIN(step.number, agent->unsent.len);

	switch (step.action % ACTIONS) {
	case ADD_RAW:
		read_every_field(bytes, step.len);
		buffer_append(&agent->unsent, bytes, step.len);
		break;
	case PUT_BYTES:
		put_bytes(agent, step, bytes);
		break;
	case PUT_NUMBER:
		wire_put_number(&agent->fields, step.which, step.value);
		break;
	case ADD_FRAME:
		add_frame(agent, step.which);
		break;
	case SEND:
		if (agent->bench->agent_fd < 0 || !len)
			break;
		bench_send_as_agent(agent->bench, agent->unsent.data, len);
		buffer_consume(&agent->unsent, len);
		break;
	case HANG_UP:
		shutdown(agent->bench->agent_fd, SHUT_RDWR);
	}
}

static void run(struct input *input)
{
	struct step step;
	struct error err;

	if (!input_next_step(input, &step))
		return;

	const char *request = requests[step.action % ARRAY_SIZE(requests)];
	struct agent agent = { bench_begin() };

	if (request) {
		bench_send(agent.bench,
			   (struct input){ (const uint8_t *)request, strlen(request) });
		require(agent.bench->agent_fd >= 0);
	}
	for (const uint8_t *bytes;
	     agent.unsent.len < UNSENT_MAX && (bytes = input_next_step(input, &step));)
		take_step(&agent, step, bytes);
	if (request) {
		/* Whatever the agent has done, the client gets one whole answer. */
		close_fd(&agent.bench->agent_fd);
		bench_settle(agent.bench);
		require(agent.bench->client.answers == 1);
	} else {
		agent.bench->agent_script = &agent.unsent;
		agent_ask(BENCH_SANDBOX_ID, WIRE_SYNC, &err);
	}
	bench_end(agent.bench);
	buffer_free(&agent.fields);
	buffer_free(&agent.unsent);
}

static void seed_greeting(unsigned request)
{
	seed_step(request);
	seed_step_with("OK 1\n", 5, ADD_RAW);
}

static void make_seeds(void)
{
	autobuffer struct buffer refusal = { 0 };
	size_t frame = wire_begin(&refusal, WIRE_ERROR);

	wire_put_text(&refusal, WIRE_TAG_MESSAGE, "no");
	wire_put_number(&refusal, WIRE_TAG_REASON, WIRE_NOT_FOUND);
	wire_end(&refusal, frame);
	for (unsigned request = 0; request < ARRAY_SIZE(requests); request++) {
		seed_greeting(request);
		seed_step(ADD_FRAME, .which = WIRE_OK);
		seed_step(PUT_NUMBER, .which = WIRE_TAG_STREAM, .value = 1);
		seed_step(PUT_NUMBER, .which = WIRE_TAG_OFFSET);
		seed_step_with("\303\251", 2, PUT_BYTES, .which = WIRE_TAG_DATA, .number = 10);
		seed_step(ADD_FRAME, .which = WIRE_OUTPUT);
		seed_step(SEND, .number = 3);
		seed_step(PUT_NUMBER, .which = WIRE_TAG_EXIT_CODE, .value = 137);
		seed_step(PUT_NUMBER, .which = WIRE_TAG_SIGNAL, .value = 9);
		seed_step(ADD_FRAME, .which = WIRE_EXIT);
		seed_step(SEND);
		seed_finish();

		seed_greeting(request);
		for (unsigned tag = WIRE_TAG_TIME_NS; tag <= WIRE_TAG_SENT_BYTES; tag++)
			if (tag == WIRE_TAG_ID || tag == WIRE_TAG_ARG || tag == WIRE_TAG_NAME)
				seed_step_with("a", 1, PUT_BYTES, .which = tag);
			else if (tag >= WIRE_TAG_PID)
				seed_step(PUT_NUMBER, .which = tag, .value = 1);
		seed_step(ADD_FRAME, .which = WIRE_ITEM);
		seed_step(ADD_FRAME, .which = WIRE_OK);
		seed_step(SEND);
		seed_finish();

		seed_greeting(request);
		seed_step_with(refusal.data, refusal.len, ADD_RAW);
		seed_step(SEND);
		seed_finish();
	}
}

FUZZ_TARGET("agent", run, make_seeds, bench_set_up)
