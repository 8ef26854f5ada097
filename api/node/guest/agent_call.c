#include "api/node/guest/agent_call.h"

#include <poll.h>

#include "api/model/paths.h"
#include "lib/base/fdio.h"
#include "lib/base/printable.h"
#include "lib/proto/control.h"

#define BOOT_TIMEOUT_MS 300000
#define BOOT_POLL_MS 20
#define GREETING_MAX 32

#define MESSAGE_MAX 200
#define TRY_TIMEOUT_MS 10000
#define FREEZE_TIMEOUT_MS 20000
#define SYNC_TIMEOUT_MS 300000
#define RECEIVE_SIZE (64 * KIB)
#define UPLOAD_PIECE_SIZE (256 * KIB)

int agent_connect(const char *id, unsigned port, struct buffer *request, struct error *err)
{
	autofree char *path = xasprintf(PATH_SOCKETS "/%s.vsock", id);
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
		len = read(fd, buffer_reserve(&received, RECEIVE_SIZE), RECEIVE_SIZE);
		if (len <= 0)
			return error_set(err, ECONNRESET, "talk to the sandbox's agent");
		buffer_commit(&received, len);
	}

	if (frame.type == wanted)
		return 0;

	struct wire_field given = wire_get(&frame, WIRE_TAG_MESSAGE);
	autofree char *message = printable_bytes(given.data, MIN(given.len, MESSAGE_MAX));

	return fault_set(err, FAULT_SANDBOX_FAILED, "the sandbox's agent refused: %s", message);
}

static void put_end_of_bytes(struct buffer *out)
{
	size_t frame = wire_begin(out, WIRE_BYTES);

	wire_put_number(out, WIRE_TAG_END, 1);
	wire_end(out, frame);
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
		put_end_of_bytes(&request);
	}
	if (send_by_deadline(fd, request.data, request.len, NULL, deadline) < 0)
		return error_set(err, errno, "write to the sandbox's agent");
	return take_fd(&fd);
}

int agent_exchange(const char *id, enum wire_type type, const struct buffer *fields,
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
	autoclose int fd = agent_exchange(id, type, fields, deadline, err);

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

int agent_try_command(const char *id, struct error *err)
{
	static const char *const argv[] = { "sh", "-c", "echo" };
	autobuffer struct buffer fields = { 0 };

	wire_put_text(&fields, WIRE_TAG_ID, id);
	for (size_t i = 0; i < ARRAY_SIZE(argv); i++)
		wire_put_text(&fields, WIRE_TAG_ARG, argv[i]);
	return call(id, WIRE_EXEC, &fields, clock_deadline(TRY_TIMEOUT_MS), err);
}

int agent_converse(const char *id, enum wire_type type, const struct buffer *fields,
		   const struct buffer *bytes, const struct agent_listener *listener,
		   uint64_t timeout_ms, struct error *err)
{
	uint64_t deadline = clock_deadline(timeout_ms);
	autoclose int fd = send_request(id, type, fields, bytes, deadline, err);
	bool follows_command = type == WIRE_EXEC || type == WIRE_ATTACH;

	return fd < 0 ? -1
		      : await(fd, follows_command ? WIRE_EXIT : WIRE_OK, listener, deadline, err);
}

struct following {
	const struct guest_command *command;
	int status;
};

static int on_command_frame(void *context, const struct wire_frame *frame, struct error *err)
{
	struct following *following = context;
	struct wire_field data = wire_get(frame, WIRE_TAG_DATA);

	if (frame->type == WIRE_EXIT)
		following->status = (uint8_t)wire_get_number(frame, WIRE_TAG_EXIT_CODE);
	if (frame->type != WIRE_OUTPUT || !data.len)
		return 0;
	return following->command->on_output(following->command->context,
					     wire_get_number(frame, WIRE_TAG_STREAM) == 1 ? 1 : 2,
					     data, err);
}

int guest_run(const char *id, const struct guest_command *command, struct error *err)
{
	struct following following = { .command = command };
	autobuffer struct buffer fields = { 0 };
	char command_id[MACHINE_ID_SIZE];

	random_hex(command_id, MACHINE_ID_DIGITS);
	wire_put_text(&fields, WIRE_TAG_ID, command_id);
	for_each_text(argument, command->argv)
		wire_put_text(&fields, WIRE_TAG_ARG, argument);
	wire_put_number(&fields, WIRE_TAG_TIMEOUT_MS, command->timeout_ms);
	return agent_converse(id, WIRE_EXEC, &fields, NULL,
			      &(struct agent_listener){ on_command_frame, &following },
			      command->timeout_ms + AGENT_TIMEOUT_MS, err)
		       ?: following.status;
}

int guest_unpack(const char *id, int archive_fd, const char *path, struct error *err)
{
	autofree char *piece = xcalloc(1, UPLOAD_PIECE_SIZE);
	autobuffer struct buffer out = { 0 };

	wire_put_text(&out, WIRE_TAG_PATH, path);

	autoclose int fd = send_request(id, WIRE_UNPACK_TREE, &out, NULL,
					clock_deadline(AGENT_TIMEOUT_MS), err);

	if (fd < 0)
		return -1;
	for (ssize_t at = 0, len = 1; len; at += len) {
		if ((len = pread(archive_fd, piece, UPLOAD_PIECE_SIZE, at)) < 0)
			return error_set(err, errno, "read an archive");
		buffer_consume(&out, out.len);
		if (len)
			wire_put_bytes(&out, piece, len);
		else
			put_end_of_bytes(&out);
		if (send_by_deadline(fd, out.data, out.len, NULL, clock_deadline(SYNC_TIMEOUT_MS)) <
		    0)
			return error_set(err, errno, "write to the sandbox's agent");
	}
	return await(fd, WIRE_OK, NULL, clock_deadline(SYNC_TIMEOUT_MS), err);
}

int agent_preload(const char *id, const struct buffer *ranges, struct error *err)
{
	return agent_converse(id, WIRE_PRELOAD, NULL, ranges, NULL, SYNC_TIMEOUT_MS, err);
}

int agent_grow_disk(const char *id, uint64_t size, struct error *err)
{
	autobuffer struct buffer fields = { 0 };

	wire_put_number(&fields, WIRE_TAG_SIZE, size);
	return call(id, WIRE_GROW_DISK, &fields, clock_deadline(SYNC_TIMEOUT_MS), err);
}

int agent_ask(const char *id, enum wire_type type, struct error *err)
{
	uint64_t timeout =
		type == WIRE_FREEZE || type == WIRE_THAW ? FREEZE_TIMEOUT_MS : SYNC_TIMEOUT_MS;

	return call(id, type, NULL, clock_deadline(timeout), err);
}
