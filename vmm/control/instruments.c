#include "vmm/control/instruments.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

#define TRACE_LIMIT_DEFAULT (64 * MIB)

int take_output(struct fields *f, const char *path_field, struct descriptors *fds, const char *name,
		int *fd)
{
	autoclose int given = descriptors_take(fds, name);

	if (fields_string(f, path_field, PATH_MAX) && given < 0)
		fields_fail(f, path_field, "needs --api-sock, or a descriptor named %s", name);
	if (fields_finish(f) < 0)
		return -1;
	if (given < 0)
		return 0;
	if (fcntl(given, F_SETFL, O_APPEND | O_NONBLOCK) < 0)
		return error_set(f->err, errno, "set up the descriptor %s", name);
	close_fd(fd);
	*fd = take_fd(&given);
	return 0;
}

int instruments_put_serial(struct monitor *monitor, struct control_request *request,
			   struct error *err)
{
	struct fields f = fields_begin(request->body, err);

	fields_refuse(&f, "rate_limiter", "the console drops what its reader cannot take");
	return take_output(&f, "serial_out_path", request->fds, "serial",
			   &monitor->host.console_output_fd);
}

int instruments_put_trace(struct monitor *monitor, struct control_request *request,
			  struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	uint64_t limit = fields_number(&f, "limit_bytes", 1, 1024 * GIB, TRACE_LIMIT_DEFAULT);
	autoclose int fd = descriptors_take(request->fds, "trace");

	fields_string(&f, "trace_path", PATH_MAX);
	/* A vCPU writes to it, and must never wait for a reader. */
	if (file_size(fd) < 0)
		fields_fail(&f, "trace_path",
			    "must be a regular file, or a descriptor named trace");
	if (fields_finish(&f) < 0)
		return -1;
	if (fcntl(fd, F_SETFL, O_APPEND) < 0)
		return error_set(err, errno, "set up the trace file");
	close_fd(&monitor->host.trace_fd);
	monitor->host.trace_fd = take_fd(&fd);
	monitor->host.trace_limit = limit;
	return 0;
}

int instruments_put_affinity(struct monitor *monitor, struct control_request *request,
			     struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	json_t *list = fields_array(&f, "vcpus", VCPUS_MAX), *item;
	unsigned cpus[VCPUS_MAX] = { 0 };
	cpu_set_t allowed = { 0 };
	size_t i;

	fields_require(&f, "vcpus");
	sched_getaffinity(0, sizeof(allowed), &allowed);
	json_array_foreach(list, i, item) {
		json_int_t cpu = json_is_integer(item) ? json_integer_value(item) : -1;

		if (cpu < 0 || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed))
			fields_fail(&f, "vcpus",
				    "must list CPUs that this host has and lets us use");
		cpus[i] = cpu;
	}
	if (fields_finish(&f) < 0)
		return -1;
	memcpy(monitor->host.pinned_cpus, cpus, sizeof(cpus));
	monitor->host.pinned_count = json_array_size(list);
	return 0;
}
