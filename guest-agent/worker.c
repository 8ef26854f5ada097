#include "guest-agent/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "guest-agent/file_content.h"
#include "guest-agent/file_entries.h"
#include "guest-agent/home_path.h"
#include "guest-agent/metrics.h"
#include "guest-agent/processes.h"
#include "guest-agent/scrub.h"
#include "guest-agent/spawn.h"
#include "guest-agent/ssh.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define TRANSFER_SIZE (128 * KIB)

/* Only the second call tells of a write that has failed. */
static int sync_disks(struct worker *worker, struct error *err)
{
	autoclose int root = open("/", O_RDONLY | O_CLOEXEC);

	sync();
	return syncfs(root) < 0 ? error_set(err, errno, "write the disk") : 0;
}

static worker_task *const tasks[] = {
	[WIRE_SYNC] = sync_disks,
	[WIRE_READ_FILE] = file_content_read,
	[WIRE_WRITE_FILE] = file_content_write,
	[WIRE_PACK_TREE] = file_content_pack,
	[WIRE_UNPACK_TREE] = file_content_unpack,
	[WIRE_LIST_FILES] = file_entries_list,
	[WIRE_STAT_FILE] = file_entries_stat,
	[WIRE_MOVE_FILE] = file_entries_move,
	[WIRE_REMOVE_FILE] = file_entries_remove,
	[WIRE_MAKE_DIRECTORY] = file_entries_make_directory,
	[WIRE_METRICS] = metrics_report,
	[WIRE_LIST_PROCESSES] = processes_report,
	[WIRE_AUTHORIZE_KEY] = ssh_authorize_key,
	[WIRE_SCRUB] = scrub_disk,
};

bool worker_serves(enum wire_type type)
{
	return type < ARRAY_SIZE(tasks) && tasks[type];
}

static void flush(struct worker *worker)
{
	if (write_full(worker->fd, worker->out.data, worker->out.len) < 0)
		_exit(1);
	buffer_consume(&worker->out, worker->out.len);
}

void worker_end_frame(struct worker *worker, size_t frame)
{
	wire_end(&worker->out, frame);
	if (worker->out.len >= TRANSFER_SIZE)
		flush(worker);
}

void worker_send_bytes(struct worker *worker, const char *data, size_t len)
{
	wire_put_bytes(&worker->out, data, len);
	flush(worker);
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

static void send_error(struct worker *worker, const struct error *err)
{
	size_t frame = wire_begin(&worker->out, WIRE_ERROR);

	wire_put_number(&worker->out, WIRE_TAG_REASON, reason_for(err->code));
	wire_put_number(&worker->out, WIRE_TAG_ERRNO, err->code);
	wire_put_text(&worker->out, WIRE_TAG_MESSAGE, err->text);
	wire_end(&worker->out, frame);
	flush(worker);
	/* Closing on bytes that the host is still sending could destroy the answer. */
	while (receive_more(worker))
		buffer_consume(&worker->received, worker->received.len);
}

static char *take_path(const struct worker *worker, enum wire_tag tag, const char *home,
		       struct error *err)
{
	autofree char *given = wire_get_text(&worker->request, tag);

	return home_path_expand(given ?: "", home, err);
}

static int perform(struct worker *worker, const struct wire_frame *defaults, struct error *err)
{
	enum wire_type type = worker->request.type;
	struct account account;

	/* These must work even if the image's user does not exist. */
	if (type == WIRE_SYNC || type == WIRE_METRICS || type == WIRE_LIST_PROCESSES ||
	    type == WIRE_AUTHORIZE_KEY || type == WIRE_SCRUB)
		return tasks[type](worker, err);

	autofree char *user = spawn_setting(&worker->request, defaults, WIRE_TAG_USER);
	autofree char *home = home_path_variable(defaults);

	if (account_find(user, &account, err) < 0 ||
	    !(worker->path = take_path(worker, WIRE_TAG_PATH, home ?: account.home, err)) ||
	    !(worker->new_path = take_path(worker, WIRE_TAG_NEW_PATH, home ?: account.home, err)) ||
	    account_become(&account, err) < 0)
		return -1;
	if (home_path_enter_default(&account, defaults) < 0 && chdir("/") < 0)
		return error_set(err, errno, "change to the root directory");
	return tasks[type](worker, err);
}

pid_t worker_start(int fd, const struct buffer *received, const struct buffer *unsent,
		   const struct wire_frame *defaults)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	struct worker worker = { .fd = fd, .out = *unsent };
	struct error err;

	/* A command's input would not end while a copy of its pipe was open here. */
	close_all_but(&fd, 1);
	fcntl(fd, F_SETFL, 0);
	spawn_drop_agent_settings();
	/* When memory runs out, it is the last to be killed. */
	write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "-999");
	signal(SIGPIPE, SIG_IGN); /* so that a host that has gone is an error like any other */

	size_t used = wire_parse(received->data, received->len, &worker.request, &err);

	buffer_append(&worker.received, received->data + used, received->len - used);
	if (perform(&worker, defaults, &err) < 0) {
		send_error(&worker, &err);
		_exit(1);
	}
	wire_end(&worker.out, wire_begin(&worker.out, WIRE_OK));
	flush(&worker);
	_exit(0);
}
