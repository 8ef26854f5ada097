#include "api/sandbox/agent_call.h"

#include <poll.h>

#include "api/auth/inside.h"
#include "api/model/addresses.h"
#include "api/secrets/grant.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/printable.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/proto/control.h"

#define BOOT_TIMEOUT_MS 300000
#define BOOT_POLL_MS 20
#define GREETING_MAX 32
#define CLOCK_SLACK_MS 800
#define MESSAGE_MAX 200
#define TRY_TIMEOUT_MS 10000
#define FREEZE_TIMEOUT_MS 20000
#define SYNC_TIMEOUT_MS 300000
#define SCRUB_TIMEOUT_MS 3600000

int agent_connect(const char *id, unsigned port, struct buffer *request, struct error *err)
{
	autofree char *path = machine_socket_path(id, "vsock");
	int fd = unix_connect(path);

	buffer_printf(request, "CONNECT %u\n", port);
	return fd < 0 ? error_set(err, errno, "connect to the sandbox") : fd;
}

ssize_t agent_parse(const struct buffer *received, bool *greeted, struct wire_frame *frame,
		    struct error *err)
{
	const char *data = buffer_text(received);

	if (!*greeted) {
		const char *newline = memchr(data, '\n', MIN(received->len, GREETING_MAX));

		if (!newline && received->len < GREETING_MAX)
			return 0;
		if (!newline || !text_after(data, "OK "))
			return error_set(err, 0, "the monitor gave a bad vsock greeting");
		*greeted = true;
		*frame = (struct wire_frame){ 0 };
		return newline - data + 1;
	}
	if (received->len < WIRE_HEADER_SIZE)
		return 0;

	ssize_t size = wire_frame_size(data, err);

	if (size > (ssize_t)AGENT_FRAME_MAX)
		error_set(err, 0, "a frame of %zd bytes is too large", size);
	else if (size >= 0 && (size = wire_parse(data, received->len, frame, err)) >= 0)
		return size;
	return error_prefix(err, "bad answer from the sandbox's agent");
}

void agent_put_env(struct buffer *frame, json_t *env)
{
	const char *name;
	json_t *value;

	json_object_foreach(env, name, value) {
		autofree char *pair = xasprintf("%s=%s", name, json_string_value(value));

		wire_put_text(frame, WIRE_TAG_ENV, pair);
	}
}

/* Only a command's exit, and what has a listener, have other frames before them. */
static int await(int fd, enum wire_type wanted, const struct agent_listener *listener,
		 uint64_t deadline, struct error *err)
{
	autobuffer struct buffer received = { 0 };
	struct wire_frame frame;

	for (bool greeted = false;;) {
		bool is_frame = greeted;
		ssize_t len = agent_parse(&received, &greeted, &frame, err);

		if (len < 0 || (len > 0 && is_frame && listener &&
				listener->on_frame(listener->context, &frame, err) < 0))
			return -1;
		if (len > 0 && is_frame &&
		    ((wanted == WIRE_OK && !listener) || frame.type == wanted ||
		     frame.type == WIRE_ERROR))
			break;
		buffer_consume(&received, len);
		if (len > 0)
			continue;
		if (wait_for_fd(fd, POLLIN, deadline) < 0 || !clock_ms_until(deadline))
			return error_set(err, ETIMEDOUT, "wait for the sandbox's agent");
		len = read(fd, buffer_reserve(&received, 4096), 4096);
		if (len <= 0)
			return error_set(err, ECONNRESET, "talk to the sandbox's agent");
		buffer_commit(&received, len);
	}

	if (frame.type == wanted)
		return 0;

	struct wire_field given = wire_get(&frame, WIRE_TAG_MESSAGE);
	autofree char *message = printable_bytes(given.data, MIN(given.len, MESSAGE_MAX));

	error_set(err, 0, "the sandbox's agent refused: %s", message);
	err->code = AGENT_REFUSED;
	return -1;
}

/* fields and bytes may be NULL. Gives the connection. */
static int send_request(const char *id, enum wire_type type, const struct buffer *fields,
			const struct buffer *bytes, uint64_t deadline, struct error *err)
{
	autobuffer struct buffer request = { 0 };
	autoclose int fd = agent_connect(id, WIRE_AGENT_PORT, &request, err);
	size_t frame = wire_begin(&request, type);

	if (fd < 0)
		return -1;
	if (fields)
		buffer_append(&request, fields->data, fields->len);
	wire_end(&request, frame);
	if (bytes) {
		wire_put_bytes(&request, bytes->data, bytes->len);
		frame = wire_begin(&request, WIRE_BYTES);
		wire_put_number(&request, WIRE_TAG_END, 1);
		wire_end(&request, frame);
	}
	if (send_by_deadline(fd, request.data, request.len, NULL, deadline) < 0)
		return error_set(err, errno, "write to the sandbox's agent");
	return take_fd(&fd);
}

/* Gives the connection, which is ready for another request. */
static int exchange(const char *id, enum wire_type type, const struct buffer *fields,
		    uint64_t deadline, struct error *err)
{
	autoclose int fd = send_request(id, type, fields, NULL, deadline, err);

	if (fd < 0 || await(fd, type == WIRE_EXEC ? WIRE_EXIT : WIRE_OK, NULL, deadline, err) < 0)
		return -1;
	return take_fd(&fd);
}

static int call(const char *id, enum wire_type type, const struct buffer *fields, uint64_t deadline,
		struct error *err)
{
	autoclose int fd = exchange(id, type, fields, deadline, err);

	return fd < 0 ? -1 : 0;
}

/* The first try waits for the guest's driver; later ones are reset until the agent listens. */
int agent_wait_until_up(const struct machine *machine, struct error *err)
{
	uint64_t deadline = clock_deadline(BOOT_TIMEOUT_MS);

	while (call(machine->id, WIRE_PING, NULL, deadline, err) < 0) {
		if (wait_for_fd(machine->pidfd, POLLIN, clock_deadline(BOOT_POLL_MS)) == 0)
			return error_set(err, 0, "it stopped before its agent came up");
		if (!clock_ms_until(deadline))
			return error_set(err, 0, "its agent did not come up within 5 minutes");
	}
	return 0;
}

static void put_image_config(struct buffer *fields, const json_t *config)
{
	const char *user = json_string_value(json_object_get(config, "user"));
	const char *directory = json_string_value(json_object_get(config, "workingDir"));
	json_t *variable;
	size_t i;

	json_array_foreach(json_object_get(config, "env"), i, variable)
		wire_put_text(fields, WIRE_TAG_ENV, json_string_value(variable));
	wire_put_text(fields, WIRE_TAG_USER, text_or_null(user ?: ""));
	wire_put_text(fields, WIRE_TAG_CWD, text_or_null(directory ?: ""));
}

static void put_address(struct buffer *fields, enum wire_tag tag, struct cidr address)
{
	if (address.family)
		wire_put(fields, tag, address.bytes, cidr_byte_count(&address));
}

static void put_addresses(struct buffer *fields, const struct machine *machine)
{
	const struct net_facts *facts = &machine->host->net.facts;

	if (!machine->has_tap)
		return;
	put_address(fields, WIRE_TAG_GATEWAY, address_of_gateway(facts));
	put_address(fields, WIRE_TAG_IPV4_ADDRESS, address_of_slot(facts, machine->slot));
	put_address(fields, WIRE_TAG_IPV6_ADDRESS, address_of_id(facts, machine->id));
}

/* Of a name that comes twice, the last counts. */
static void put_environment(struct buffer *fields, const struct sandbox_row *sandbox)
{
	const struct sandbox_spec *spec = &sandbox->spec;
	char token[INSIDE_TOKEN_SIZE];

	if (inside_is_offered(spec)) {
		inside_token(sandbox, token);

		autojson json_t *own = json_pack("{ss ss}", "SANDBOXER_TOKEN", token,
						 "SANDBOXER_SOCKET", WIRE_API_SOCKET);

		agent_put_env(fields, own);
	}
	if (spec->monitoring_off) {
		wire_put_number(fields, WIRE_TAG_UNMONITORED, 1);
		wire_put_text(fields, WIRE_TAG_ENV, "HISTFILE=/dev/null");
		/* For a bash whose start-up files choose a name that the agent cannot know. */
		wire_put_text(fields, WIRE_TAG_ENV, "PROMPT_COMMAND=HISTFILE=/dev/null");
	}
	grant_put(fields, spec->environment.grant);
	agent_put_env(fields, spec->env);
}

/* Gives the connection. */
static int send_start(const struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		      struct error *err)
{
	autobuffer struct buffer fields = { 0 };
	uint8_t entropy[64];

	random_bytes(entropy, sizeof(entropy));
	wire_put(&fields, WIRE_TAG_ENTROPY, entropy, sizeof(entropy));
	wire_put_text(&fields, WIRE_TAG_HOSTNAME, *sandbox->name ? sandbox->name : sandbox->id);
	wire_put_text(&fields, WIRE_TAG_MACHINE_ID, sandbox->machine_id);
	wire_put_number(&fields, WIRE_TAG_NEW_MACHINE, is_new);
	wire_put_number(&fields, WIRE_TAG_INIT, sandbox->spec.init);
	wire_put(&fields, WIRE_TAG_HOST_KEY_SEED, sandbox->ssh_seed, sizeof(sandbox->ssh_seed));
	put_addresses(&fields, machine);
	put_image_config(&fields, sandbox->spec.image_config);
	put_environment(&fields, sandbox);
	wire_put_number(&fields, WIRE_TAG_TIME_NS, clock_wall_ns());
	return exchange(sandbox->id, WIRE_START, &fields, clock_deadline(AGENT_TIMEOUT_MS), err);
}

int agent_start(struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		struct error *err)
{
	uint64_t stale_at = clock_deadline(CLOCK_SLACK_MS);
	autoclose int fd = send_start(machine, sandbox, is_new, err);

	/* On a busy host the time was old when it arrived. Now the guest's pages are there. */
	if (fd >= 0 && !clock_ms_until(stale_at)) {
		close_fd(&fd);
		fd = send_start(machine, sandbox, false, err);
	}
	if (fd < 0)
		return -1;
	if (is_new && sandbox->ephemeral)
		optional_set(&machine->connection, take_fd(&fd));
	return 0;
}

int agent_try_command(const char *id, struct error *err)
{
	static const char *const argv[] = { "sh", "-c", "echo" };
	autobuffer struct buffer fields = { 0 };

	wire_put_text(&fields, WIRE_TAG_ID, id);
	for (size_t i = 0; i < ARRAY_SIZE(argv); i++)
		wire_put_text(&fields, WIRE_TAG_ARG, argv[i]);
	return call(id, WIRE_EXEC, &fields, clock_deadline(TRY_TIMEOUT_MS), err);
}

int agent_scrub(const char *id, const struct buffer *fields, const struct buffer *bytes,
		const struct agent_listener *listener, struct error *err)
{
	uint64_t deadline = clock_deadline(SCRUB_TIMEOUT_MS);
	autoclose int fd = send_request(id, WIRE_SCRUB, fields, bytes, deadline, err);

	return fd < 0 ? -1 : await(fd, WIRE_OK, listener, deadline, err);
}

int agent_ask(const char *id, enum wire_type type, struct error *err)
{
	uint64_t timeout =
		type == WIRE_FREEZE || type == WIRE_THAW ? FREEZE_TIMEOUT_MS : SYNC_TIMEOUT_MS;

	return call(id, type, NULL, clock_deadline(timeout), err);
}
