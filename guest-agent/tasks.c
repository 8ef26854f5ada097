#include "guest-agent/tasks.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/prctl.h>

#include "guest-agent/base/home_path.h"
#include "guest-agent/boot/drives.h"
#include "guest-agent/boot/learnt_files.h"
#include "guest-agent/boot/volumes.h"
#include "guest-agent/commands/interpreter.h"
#include "guest-agent/commands/metrics.h"
#include "guest-agent/commands/processes.h"
#include "guest-agent/commands/spawn.h"
#include "guest-agent/files/file_content.h"
#include "guest-agent/files/file_details.h"
#include "guest-agent/files/file_entries.h"
#include "guest-agent/files/file_watch.h"
#include "guest-agent/files/upload_memory.h"
#include "guest-agent/net/ssh.h"
#include "guest-agent/scrub/scrub.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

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
	[WIRE_PRELOAD] = learnt_files_preload,
	[WIRE_GROW_DISK] = drives_grow_root,
	[WIRE_ARCHIVE_DISK] = scrub_archive_disk,
	[WIRE_PACK_SOME] = file_content_pack,
	[WIRE_LIST_TREE] = file_entries_list_tree,
	[WIRE_WATCH] = file_watch,
	[WIRE_INTERPRET] = interpreter_relay,
	[WIRE_CHANGE_FILE] = file_details_change,
};

bool tasks_include(enum wire_type type)
{
	return type < ARRAY_SIZE(tasks) && tasks[type];
}

static char *take_path(const struct worker *worker, enum wire_tag tag, const char *home,
		       struct error *err)
{
	autofree char *given = wire_get_text(&worker->request, tag);

	return home_path_expand(given ?: "", home, err);
}

/* The machine ends with the answer, so that waits for the disk. */
static int perform_in_volume(struct worker *worker, struct error *err)
{
	worker->path = wire_get_text(&worker->request, WIRE_TAG_PATH) ?: xstrdup("");
	worker->new_path = wire_get_text(&worker->request, WIRE_TAG_NEW_PATH) ?: xstrdup("");
	return volumes_enter_own(err)
		       ?: tasks[worker->request.type](worker, err) ?: sync_disks(worker, err);
}

static int perform(struct worker *worker, const struct wire_frame *defaults, struct error *err)
{
	enum wire_type type = worker->request.type;
	struct account account;

	/* These must work even if the image's user does not exist. */
	if (type == WIRE_SYNC || type == WIRE_METRICS || type == WIRE_LIST_PROCESSES ||
	    type == WIRE_AUTHORIZE_KEY || type == WIRE_SCRUB || type == WIRE_PRELOAD ||
	    type == WIRE_GROW_DISK || type == WIRE_ARCHIVE_DISK || type == WIRE_INTERPRET)
		return tasks[type](worker, err);
	if (wire_get_number(&worker->request, WIRE_TAG_IN_VOLUME))
		return perform_in_volume(worker, err);

	/* There a request may do all that root may, and its user only owns what it makes. */
	if (wire_get_number(&worker->request, WIRE_TAG_AS_E2B))
		prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);

	autofree char *user = spawn_user(&worker->request, defaults);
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

pid_t tasks_start(int fd, const struct buffer *received, const struct buffer *unsent,
		  const struct wire_frame *defaults, int workload_cgroup_fd)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	struct upload_memory memory = { 0 };
	struct worker worker = {
		.fd = fd, .defaults = defaults, .memory = &memory, .out = *unsent
	};
	struct error err;

	/* A command's input would not end while a copy of its pipe was open here. */
	close_all_but((int[]){ fd, workload_cgroup_fd }, 2);
	fcntl(fd, F_SETFL, 0);
	spawn_drop_agent_settings();
	/* When memory runs out, it is the last to be killed. */
	write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "-999");
	signal(SIGPIPE, SIG_IGN); /* so that a host that has gone is an error like any other */

	size_t used = wire_parse(received->data, received->len, &worker.request, &err);

	buffer_append(&worker.received, received->data + used, received->len - used);
	if (worker.request.type == WIRE_WRITE_FILE || worker.request.type == WIRE_UNPACK_TREE)
		upload_memory_open(&memory, workload_cgroup_fd);
	if (perform(&worker, defaults, &err) < 0) {
		worker_send_error(&worker, &err);
		_exit(1);
	}
	worker_send_ok(&worker);
	_exit(0);
}
