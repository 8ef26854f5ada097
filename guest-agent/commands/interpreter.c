#include "guest-agent/commands/interpreter.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"

#define PROGRAM "/usr/local/lib/sandboxer/interpreter"
#define SOCKET_NAME "\0sandboxer-interpreter"
#define START_SECONDS 60
#define RETRY_US 20000

static int open_connection(int flags)
{
	static const struct sockaddr_un address = { AF_UNIX, SOCKET_NAME };
	autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	socklen_t len = offsetof(struct sockaddr_un, sun_path) + sizeof(SOCKET_NAME) - 1;

	return connect(fd, (const struct sockaddr *)&address, len) < 0 ? -1 : take_fd(&fd);
}

/* Trying the socket would cost the interpreter a turn. Of two that start, the second ends at once.
 */
static bool listens(void)
{
	autobuffer struct buffer table = { 0 };

	read_file_at(AT_FDCWD, "/proc/net/unix", &table, MIB);
	return strstr(buffer_text(&table), " @sandboxer-interpreter\n");
}

void interpreter_ensure(struct commands *commands, const struct wire_frame *defaults)
{
	if (listens() || access(PROGRAM, X_OK) < 0)
		return;

	autofree char *id = xasprintf(INTERPRETER_ID "%" PRIu64, commands->started);
	autobuffer struct buffer fields = { 0 };

	wire_put_text(&fields, WIRE_TAG_ARG, PROGRAM);
	wire_put_text(&fields, WIRE_TAG_USER, "0");
	commands_start(commands, id, &(struct wire_frame){ WIRE_EXEC, fields.data, fields.len },
		       defaults, &(struct error){ 0 });
}

static int await_connection(struct error *err)
{
	uint64_t deadline = clock_deadline(START_SECONDS * UINT64_C(1000));
	int fd;

	while ((fd = open_connection(0)) < 0) {
		if (access(PROGRAM, X_OK) < 0)
			return error_set(err, 0,
					 "this sandbox's image has no code interpreter; use the "
					 "image \"interpreter\", or one that is built from it");
		if (!clock_ms_until(deadline))
			return error_set(err, 0,
					 "the code interpreter did not start; run " PROGRAM
					 " to see why");
		usleep(RETRY_US);
	}
	return fd;
}

int interpreter_relay(struct worker *worker, struct error *err)
{
	struct wire_field field, request = wire_get(&worker->request, WIRE_TAG_DATA);
	autoclose int fd = await_connection(err);
	autobuffer struct buffer sent = { 0 };
	char data[WIRE_DATA_MAX];
	ssize_t len;

	if (fd < 0)
		return -1;
	buffer_append(&sent, request.data, request.len);
	for (size_t cursor = 0; wire_next(worker->defaults, WIRE_TAG_ENV, &cursor, &field);) {
		buffer_append(&sent, "", 1);
		buffer_append(&sent, field.data, field.len);
	}
	buffer_append(&sent, "\0", 2);
	if (write_full(fd, sent.data, sent.len) < 0)
		return error_set(err, errno, "reach the code interpreter");
	while ((len = read(fd, data, sizeof(data))) > 0) {
		worker_send_bytes(worker, data, len);
		worker_flush(worker);
	}
	return 0;
}
