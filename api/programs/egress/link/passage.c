#include "api/programs/egress/link/passage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PIPE_BYTES (256 * KIB)
#define FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK)

/* All connections share it, so it is empty again before passage_move returns. */
static int shared_pipe[2];

int passage_init(struct error *err)
{
	if (pipe2(shared_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_set(err, errno, "create a pipe");
	fcntl(shared_pipe[0], F_SETPIPE_SZ, PIPE_BYTES); /* a smaller one works too */
	return 0;
}

static void empty_pipe(struct leg *to, size_t len)
{
	ssize_t passed = splice(shared_pipe[0], NULL, to->fd, NULL, len, FLAGS);

	len -= MAX(passed, 0);
	while (len) {
		ssize_t taken = read(shared_pipe[0], buffer_reserve(&to->out, len), len);

		if (taken <= 0) /* or another sandbox would get them */
			abort();
		buffer_commit(&to->out, taken);
		len -= taken;
	}
}

bool passage_move(struct leg *from, struct leg *to, uint64_t *count)
{
	bool has_changed = leg_flush(to);

	if (from->has_ended)
		return (!from->has_failed && leg_shut(to)) || has_changed;
	if (to->out.len || to->is_shut || !from->may_read)
		return has_changed;

	ssize_t len = splice(from->fd, NULL, shared_pipe[1], NULL, PIPE_BYTES, FLAGS);

	if (len < 0 && errno == EAGAIN) {
		from->may_read = false;
		return has_changed;
	}
	from->has_ended = len <= 0;
	from->has_failed |= len < 0;
	if (len > 0) {
		*count += len;
		empty_pipe(to, len);
	}
	return true;
}
