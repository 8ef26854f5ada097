#include "guest-agent/commands/activity.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "guest-agent/commands/interpreter.h"
#include "guest-agent/commands/metrics.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"

#define TABLE_MAX (16 * MIB)
#define STATE_ESTABLISHED "01"
#define STATE_LISTEN "0A"
/* The command of a ready image, which is a server whatever it listens on. */
#define SERVER_ID "start"

/* As /proc/net/tcp has it: words of 32 bits, each with its last byte first. */
static bool is_loopback(const char *address)
{
	const char *ipv4 = text_after(address, "0000000000000000FFFF0000") ?: address;

	return text_after(address, "00000000000000000000000001000000:") ||
	       (strcspn(ipv4, ":") == 8 && text_after(ipv4 + 6, "7F"));
}

/* Whether it has an outside connection. Adds the listeners as a descriptor's link names them. */
static bool read_sockets(int proc_fd, const char *path, struct buffer *listeners)
{
	autobuffer struct buffer table = { 0 };
	char peer[48], state[4], inode[24];

	read_file_at(proc_fd, path, &table, TABLE_MAX);
	for (char *rest = table.len ? table.data : NULL, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "%*s %*s %47s %3s %*s %*s %*s %*s %*s %23s", peer, state, inode) !=
		    3)
			continue;
		if (text_equal(state, STATE_ESTABLISHED) && !is_loopback(peer))
			return true;
		if (text_equal(state, STATE_LISTEN))
			buffer_printf(listeners, "socket:[%s]", inode);
	}
	return false;
}

static bool process_listens(int proc_fd, const char *pid, const char *listeners)
{
	autofree char *path = xasprintf("%s/fd", pid);
	DIR *folder = fdopendir(openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	bool listens = false;

	for (struct dirent *entry; folder && !listens && (entry = readdir(folder));) {
		char target[40] = "";

		listens =
			readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
			text_after(target, "socket:[") && strstr(listeners, target);
	}
	if (folder)
		closedir(folder);
	return listens;
}

static bool is_server(const struct command *command, const char *listeners)
{
	autofree char *path = xasprintf("%s/cgroup.procs", command->cgroup);
	autobuffer struct buffer pids = { 0 };

	read_file_at(command->workload->cgroup_fd, path, &pids, TABLE_MAX);
	for (char *rest = pids.len ? pids.data : NULL, *pid; (pid = strsep(&rest, "\n")) && *pid;)
		if (process_listens(command->workload->proc_fd, pid, listeners))
			return true;
	return text_equal(command->id, SERVER_ID) || text_after(command->id, INTERPRETER_ID);
}

bool activity_is_busy(const struct commands *commands)
{
	autobuffer struct buffer listeners = { 0 };
	int proc_fd = commands->workload->proc_fd;
	const struct command *command;

	if (read_sockets(proc_fd, "net/tcp", &listeners) ||
	    read_sockets(proc_fd, "net/tcp6", &listeners))
		return true;
	TAILQ_FOREACH(command, &commands->all, link)
		if (command->pid && !is_server(command, buffer_text(&listeners)))
			return true;
	return false;
}

uint64_t activity_cpu_ms(const struct workload *workload)
{
	autobuffer struct buffer counts = { 0 };

	read_file_at(workload->cgroup_fd, "cpu.stat", &counts, 4 * KIB);
	return metrics_column(strstr(buffer_text(&counts), "usage_usec ") ?: "", 1) / 1000;
}
