#include "guest-agent/commands/room.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "guest-agent/commands/metrics.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define THREADS_MAX "/proc/sys/kernel/threads-max"
#define PID_MAX "/proc/sys/kernel/pid_max"
#define RESERVED_BLOCKS "/sys/fs/ext4/vda/reserved_clusters"
#define FULL_DISK_BLOCKS 64
#define PID_MAX_LIMIT (UINT64_C(4) << 20)
/* A task can keep its own number in use, and those of its group and its session. */
#define PIDS_PER_TASK 3
/* For the agent's workers and the kernel's threads. */
#define RESERVED_TASKS 2048
/* For the agent, and for what the kernel charges to no cgroup, which grows with the machine. */
#define RESERVED_MEMORY (12 * MIB)
#define RESERVED_MEMORY_SHARE 64

static uint64_t read_number(int dir_fd, const char *path)
{
	autobuffer struct buffer text = { 0 };

	read_file_at(dir_fd, path, &text, KIB);
	return metrics_column(buffer_text(&text), 0);
}

static int write_number(int dir_fd, const char *path, uint64_t number)
{
	autofree char *text = xasprintf("%" PRIu64, number);

	return write_text_at(dir_fd, path, text);
}

uint64_t room_free_memory(void)
{
	struct sysinfo info = { 0 };

	sysinfo(&info);
	return (uint64_t)info.freeram * info.mem_unit;
}

/* The workload gets what the kernel would have allowed, and the kernel then allows more. */
static void reserve_tasks(int cgroup_fd)
{
	uint64_t tasks = MIN(read_number(AT_FDCWD, THREADS_MAX),
			     (PID_MAX_LIMIT - RESERVED_TASKS) / PIDS_PER_TASK);
	uint64_t pids = tasks * PIDS_PER_TASK + RESERVED_TASKS;

	if (!tasks || write_number(cgroup_fd, "pids.max", tasks) < 0)
		return;
	write_number(AT_FDCWD, THREADS_MAX, tasks + RESERVED_TASKS);
	if (pids > read_number(AT_FDCWD, PID_MAX))
		write_number(AT_FDCWD, PID_MAX, pids);
}

/* No kill frees the files of a tmpfs, so without a limit they could end in a panic. */
static void reserve_memory(int cgroup_fd, uint64_t free_memory)
{
	uint64_t reserved = RESERVED_MEMORY + free_memory / RESERVED_MEMORY_SHARE +
			    read_number(AT_FDCWD, "/proc/sys/vm/min_free_kbytes") * KIB;

	write_number(cgroup_fd, "memory.max", free_memory - MIN(reserved, free_memory / 2));
}

void room_reserve(struct room *room, int cgroup_fd, uint64_t free_memory)
{
	write_text_at(cgroup_fd, "../cgroup.subtree_control", "+pids");
	write_text_at(cgroup_fd, "../cgroup.subtree_control", "+memory");
	reserve_tasks(cgroup_fd);
	reserve_memory(cgroup_fd, free_memory);
	/* All users share this limit. Open files count as memory, which has one of its own. */
	write_number(AT_FDCWD, "/proc/sys/fs/file-max", INT64_MAX);
	*room = (struct room){ cgroup_fd,
			       openat(cgroup_fd, "memory.events", O_RDONLY | O_CLOEXEC) };
}

uint64_t room_borrow_disk(void)
{
	struct statvfs disk;

	if (statvfs("/", &disk) < 0 || disk.f_bavail > FULL_DISK_BLOCKS)
		return 0;

	uint64_t reserved = read_number(AT_FDCWD, RESERVED_BLOCKS);

	return write_number(AT_FDCWD, RESERVED_BLOCKS, reserved / 2) == 0 ? reserved : 0;
}

void room_return_disk(uint64_t borrowed)
{
	if (borrowed)
		write_number(AT_FDCWD, RESERVED_BLOCKS, borrowed);
}

uint64_t room_memory_limit(const struct room *room)
{
	return read_number(room->cgroup_fd, "memory.max") ?: room_free_memory();
}

uint64_t room_memory_left(int cgroup_fd)
{
	static const char *const caches[] = { "\nactive_file ", "\ninactive_file ",
					      "\nslab_reclaimable " };
	uint64_t available = read_number(cgroup_fd, "memory.max");
	autobuffer struct buffer counts = { 0 };

	if (!available || read_file_at(cgroup_fd, "memory.stat", &counts, 64 * KIB) < 0)
		return UINT64_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
		const char *line = strstr(buffer_text(&counts), caches[i]);

		available += line ? metrics_column(line + 1, 1) : 0;
	}

	uint64_t used = read_number(cgroup_fd, "memory.current");

	return available - MIN(used, available);
}

uint64_t room_memory_kills(const struct room *room)
{
	char events[256] = "";

	if (pread(room->memory_events_fd, events, sizeof(events) - 1, 0) < 0)
		return 0;
	return metrics_column(strstr(events, "oom_kill ") ?: "", 1);
}

int room_explain(const struct room *room, int code, struct error *err)
{
	uint64_t tasks = read_number(room->cgroup_fd, "pids.max");
	uint64_t kernels = read_number(AT_FDCWD, THREADS_MAX);

	if (code == EAGAIN)
		error_set(err, 0,
			  "the sandbox has reached its limit of %" PRIu64
			  " processes and threads, which grows with its memory",
			  MIN(tasks ?: kernels, kernels));
	else if (code == ENOMEM)
		error_set(err, 0, "the sandbox has no memory for another process");
	else if (code == EMFILE || code == ENFILE)
		error_set(err, 0, "the sandbox has reached its limit of open files");
	else if (code == ENOSPC)
		error_set(err, 0, "the sandbox has reached its limit of %" PRIu64 " terminals",
			  read_number(AT_FDCWD, "/proc/sys/kernel/pty/max"));
	else
		return error_set(err, code, "start a process");
	err->code = EAGAIN;
	return error_remedy(err, "end a command and its descendants with the signal KILL, or "
				 "all of them with a stop that keeps no memory");
}
