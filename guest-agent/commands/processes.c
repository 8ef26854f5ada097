#include "guest-agent/commands/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "guest-agent/base/account.h"
#include "guest-agent/commands/metrics.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define PF_KTHREAD 0x00200000

/* Of /proc/PID/stat, counted from the state, which follows the name. */
enum column {
	PARENT = 1,
	FLAGS = 6,
	USER_TICKS = 11,
	SYSTEM_TICKS = 12,
	THREADS = 17,
	RESIDENT_PAGES = 21,
};

static void put_arguments(struct buffer *out, int process_fd)
{
	autoclose int fd = openat(process_fd, "cmdline", O_RDONLY | O_CLOEXEC);
	char args[WIRE_SHOWN_ARGS_MAX] = "";
	ssize_t len = read(fd, args, sizeof(args) - 1);

	for (ssize_t at = 0; at < len; at += strlen(args + at) + 1)
		wire_put_text(out, WIRE_TAG_ARG, args + at);
}

static void put_user(struct buffer *out, int process_fd)
{
	struct account account = { 0 };
	struct error ignored;
	struct stat st = { 0 };

	fstat(process_fd, &st);

	autofree char *number = xasprintf("%u:0", st.st_uid);

	account_find(number, &account, &ignored);
	wire_put_number(out, WIRE_TAG_UID, st.st_uid);
	wire_put_text(out, WIRE_TAG_USER, account.name);
}

/* One that has exited meanwhile is passed over. */
static void report_process(struct worker *worker, int process_fd, uint64_t pid)
{
	autobuffer struct buffer stat = { 0 };
	struct buffer *out = &worker->out;

	if (read_file_at(process_fd, "stat", &stat, 4 * KIB) < 0)
		return;

	/* The name is in brackets, and may hold some itself. */
	const char *name = strchr(buffer_text(&stat), '(');
	const char *name_end = strrchr(buffer_text(&stat), ')');

	if (!name || !name_end || !name_end[1] || metrics_column(name_end + 2, FLAGS) & PF_KTHREAD)
		return;

	const char *columns = name_end + 2;
	uint64_t ticks =
		metrics_column(columns, USER_TICKS) + metrics_column(columns, SYSTEM_TICKS);
	size_t frame = wire_begin(out, WIRE_ITEM);

	wire_put_number(out, WIRE_TAG_PID, pid);
	wire_put_number(out, WIRE_TAG_PARENT_PID, metrics_column(columns, PARENT));
	wire_put(out, WIRE_TAG_NAME, name + 1, name_end - name - 1);
	wire_put_number(out, WIRE_TAG_STATE, *columns);
	wire_put_number(out, WIRE_TAG_THREADS, metrics_column(columns, THREADS));
	wire_put_number(out, WIRE_TAG_CPU_MS, metrics_ticks_to_ms(ticks));
	wire_put_number(out, WIRE_TAG_MEMORY_BYTES,
			metrics_column(columns, RESIDENT_PAGES) * getpagesize());
	put_user(out, process_fd);
	put_arguments(out, process_fd);
	worker_end_frame(worker, frame);
}

int processes_report(struct worker *worker, struct error *err)
{
	DIR *proc = opendir("/proc");
	uint64_t pid, own_pid = getpid();

	if (!proc)
		return error_set(err, errno, "list /proc");
	for (struct dirent *entry; (entry = readdir(proc));) {
		if (!text_to_number(entry->d_name, INT32_MAX, &pid) || pid == own_pid)
			continue;

		autoclose int fd = openat(dirfd(proc), entry->d_name, O_PATH | O_CLOEXEC);

		report_process(worker, fd, pid);
	}
	closedir(proc);
	return 0;
}
