#include "guest-agent/base/worker.h"

#include <sys/socket.h>

#include "lib/archive/path_pattern.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define TRANSFER_SIZE (128 * KIB)

void worker_flush(struct worker *worker)
{
	if (write_full(worker->fd, worker->out.data, worker->out.len) < 0)
		_exit(1);
	buffer_consume(&worker->out, worker->out.len);
}

void worker_end_frame(struct worker *worker, size_t frame)
{
	wire_end(&worker->out, frame);
	if (worker->out.len >= TRANSFER_SIZE)
		worker_flush(worker);
}

void worker_send_bytes(struct worker *worker, const char *data, size_t len)
{
	wire_put_bytes(&worker->out, data, len);
	worker_flush(worker);
}

static bool receive_more(struct worker *worker)
{
	struct buffer *received = &worker->received;
	ssize_t len = read(worker->fd, buffer_reserve(received, TRANSFER_SIZE), TRANSFER_SIZE);

	buffer_commit(received, MAX(len, 0));
	return len > 0;
}

int worker_receive_bytes(struct worker *worker, struct wire_field *bytes, struct error *err)
{
	struct buffer *received = &worker->received;
	struct wire_frame frame;
	ssize_t used;

	buffer_consume(received, worker->received_used);
	while (!(used = wire_parse(received->data, received->len, &frame, err)))
		if (!receive_more(worker))
			return error_set(err, ECONNRESET, "receive from the host");
	if (used < 0)
		return -1;
	if (frame.type != WIRE_BYTES)
		return error_set(err, 0, "only BYTES may follow this request");
	worker->received_used = used;
	*bytes = wire_get(&frame, WIRE_TAG_DATA);
	return !wire_get_number(&frame, WIRE_TAG_END);
}

static enum wire_reason reason_for(int code)
{
	switch (code) {
	case 0:
	case EINVAL:
	case ENAMETOOLONG:
		return WIRE_INVALID;
	case ENOENT:
		return WIRE_NOT_FOUND;
	case EIO:
		return WIRE_FAILED;
	case ENOMEM:
	case EMFILE:
	case ENFILE:
		return WIRE_BUSY;
	default:
		return WIRE_CONFLICT;
	}
}

void worker_send_error(struct worker *worker, const struct error *err)
{
	size_t frame = wire_begin(&worker->out, WIRE_ERROR);

	wire_put_number(&worker->out, WIRE_TAG_REASON, reason_for(err->code));
	wire_put_number(&worker->out, WIRE_TAG_ERRNO, err->code);
	wire_put_text(&worker->out, WIRE_TAG_MESSAGE, err->text);
	wire_end(&worker->out, frame);
	worker_flush(worker);
	/* Closing on bytes that the host is still sending could destroy the answer. */
	while (receive_more(worker))
		buffer_consume(&worker->received, worker->received.len);
}

void worker_send_ok(struct worker *worker)
{
	wire_end(&worker->out, wire_begin(&worker->out, WIRE_OK));
	worker_flush(worker);
}

bool worker_excludes(void *context, const char *name, bool is_folder)
{
	const struct worker *worker = context;
	struct wire_field field;

	for (size_t cursor = 0; wire_next(&worker->request, WIRE_TAG_EXCLUDE, &cursor, &field);) {
		autofree char *pattern = xstrndup(field.data, field.len);

		if (path_pattern_excludes(pattern, name, is_folder))
			return true;
	}
	return false;
}
