#include "api/node/vm/machine.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/model/secrets/own_token.h"
#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/programs/egress_client.h"
#include "api/node/programs/helper_client.h"
#include "api/node/programs/net_client.h"
#include "api/node/vm/machine_parts.h"
#include "api/node/vm/volume_drives.h"

/* Generous, because the host may be emulated and busy. */
#define CALL_TIMEOUT_MS 120000
#define SNAPSHOT_TIMEOUT_MS 900000
#define EXIT_TIMEOUT_MS 60000
#define RESUME_TRIES 5
#define RESUME_RETRY_MS 50
#define EXPLANATION_MAX 600
#define MONITOR_EXIT_PANIC 3

static char *machine_socket_path(const char *id, const char *kind)
{
	return xasprintf(PATH_SOCKETS "/%s.%s", id, kind);
}

static int listen_for(const struct machine *machine, const char *kind, struct error *err)
{
	autofree char *path = machine_socket_path(machine->id, kind);

	unlink(path);

	int fd = unix_listen(path);

	return fd < 0 ? error_set(err, errno, "create the socket %s", path) : fd;
}

int machine_create_folder(const struct machine *machine, struct error *err)
{
	return machine->prepared.is_made ? machine_open_folder(machine, err)
					 : storage_create_folder(PATH_SANDBOXES, machine->id, err);
}

int machine_open_folder(const struct machine *machine, struct error *err)
{
	return storage_open_folder(PATH_SANDBOXES, machine->id, err);
}

int machine_open_file(const struct machine *machine, const char *name, int mode, struct error *err)
{
	autoclose int folder = machine_open_folder(machine, err);

	return folder < 0 ? -1 : storage_open_file(folder, name, mode, err);
}

int machine_call(const struct machine *machine, const char *method, const char *route, json_t *body,
		 const struct descriptors *fds, struct error *err)
{
	bool writes_memory = strstr(route, "/create") || strstr(route, "/draft");
	uint64_t timeout = writes_memory ? SNAPSHOT_TIMEOUT_MS : CALL_TIMEOUT_MS;
	autofree char *path = machine_socket_path(machine->id, "api");
	autoclose int fd = unix_connect(path);
	autojson json_t *owned = body;
	struct control_reply reply = { 0 };

	if (fd < 0)
		return error_set(err, errno, "connect to the monitor");

	int result = control_exchange(fd, method, route, owned, fds, clock_deadline(timeout),
				      &reply, err)
			     ?: control_reply_check(&reply, err);

	buffer_free(&reply.body);

	return result;
}

json_t *machine_ask(const char *id, const char *method, const char *route, uint64_t timeout_ms,
		    struct error *err)
{
	autofree char *path = machine_socket_path(id, "api");
	autoclose int fd = unix_connect(path);
	struct control_reply reply = { 0 };
	json_t *answer = NULL;
	if (fd < 0)
		error_set(err, errno, "connect to the monitor");
	else if (control_exchange(fd, method, route, NULL, NULL, clock_deadline(timeout_ms), &reply,
				  err) == 0 &&
		 control_reply_check(&reply, err) == 0)
		answer = fields_parse(buffer_text(&reply.body), reply.body.len, err);
	buffer_free(&reply.body);
	return answer;
}

int machine_pause(const struct machine *machine, struct error *err)
{
	return machine_call(machine, "PATCH", "/vm", json_pack("{ss}", "state", "Paused"), NULL,
			    err);
}

/* It asks again, since a guest that is left paused would hang every command. */
int machine_resume(const struct machine *machine, struct error *err)
{
	for (unsigned tries = 1; machine_call(machine, "PATCH", "/vm",
					      json_pack("{ss}", "state", "Resumed"), NULL, err) < 0;
	     tries++)
		if (tries == RESUME_TRIES || err->code == ETIMEDOUT ||
		    wait_for_fd(machine->pidfd, POLLIN, clock_deadline(RESUME_RETRY_MS)) == 0)
			return -1;
	return 0;
}

int machine_go_on(const struct machine *machine, bool paused, struct error *err)
{
	if (paused)
		return machine_pause(machine, err);
	return machine_resume(machine, err) ?: agent_ask(machine->id, WIRE_THAW, err);
}

/* The TAP comes in fds, unless only the monitor has it. */
static int attach(struct machine *machine, const struct sandbox_spec *spec,
		  const struct net_rule *resolved, unsigned count, struct fd_list *fds,
		  struct error *err)
{
	struct firewall_needs needs = node_firewall_needs(machine->node, spec);
	struct net_request request = { .operation = NET_ATTACH };
	struct net_reply reply;

	firewall_plan(&needs, resolved, count, &request);
	if (net_call(&machine->node->net, &request, machine->id, &reply, fds, err) < 0)
		return -1;
	machine->slot = reply.slot;
	machine->attachments++;
	machine->has_tap = true;
	return 0;
}

int machine_apply_policy(struct machine *machine, const struct sandbox_spec *spec,
			 const struct net_rule *resolved, unsigned count, struct error *err)
{
	__attribute__((cleanup(fd_list_close))) struct fd_list fds = { 0 };

	return spec->lacks_network_device ? 0 : attach(machine, spec, resolved, count, &fds, err);
}

void machine_replace_policy(const struct machine *machine)
{
	struct firewall_needs needs = node_firewall_needs(machine->node, machine->spec);
	struct net_request request = { .operation = NET_REPLACE };
	struct net_reply reply;
	struct error ignored;

	firewall_plan(&needs, NULL, 0, &request);
	net_call(&machine->node->net, &request, machine->id, &reply, &(struct fd_list){ 0 },
		 &ignored);
}

int machine_open_tap(struct machine *machine, struct error *err)
{
	struct fd_list fds = { 0 };

	if (attach(machine, machine->spec, NULL, 0, &fds, err) < 0)
		return -1;
	return fds.count ? fds.fds[0]
			 : error_set(err, EAGAIN, "get a TAP, which an earlier monitor still has");
}

static int set_instruments(const struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;

	if (json_array_size(spec->pinned_cpus) &&
	    machine_call(machine, "PUT", "/affinity", json_pack("{sO}", "vcpus", spec->pinned_cpus),
			 NULL, err) < 0)
		return -1;
	if (!spec->trace || spec->monitoring_off)
		return 0;

	autoclose int trace =
		machine_open_file(machine, FILE_TRACE, O_WRONLY | O_CREAT | O_TRUNC, err);
	struct descriptors fds = { { 1, { trace } }, { "trace" } };

	return trace < 0 ? -1 : machine_call(machine, "PUT", "/trace", json_object(), &fds, err);
}

static int open_console(const struct machine *machine, struct error *err)
{
	if (machine->spec->monitoring_off)
		return storage_open_file(AT_FDCWD, "/dev/null", O_WRONLY, err);
	return machine_open_file(machine, FILE_CONSOLE, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND,
				 err);
}

/* Requests can be sent at once: they wait in the listener until the monitor is up. */
static int start_monitor(struct machine *machine, struct error *err)
{
	autoclose int listener = -1, log = -1;

	if ((listener = listen_for(machine, "api", err)) < 0 ||
	    (log = open_console(machine, err)) < 0)
		return -1;
	machine->pidfd = helper_start(&machine->node->helper, machine->id, machine->spec->cpus,
				      machine->spec->memory_mib, listener, log, err);
	close_fd(&listener); /* or a request to a monitor that has died would wait there */
	return machine->pidfd < 0 ? -1 : 0;
}

int machine_prepare(struct machine *machine, struct error *err)
{
	return start_monitor(machine, err)
		       ?: machine_call(machine, "GET", "/jail", NULL, NULL, err);
}

void machine_set_aside(struct machine *machine, bool is_started)
{
	machine->prepared = (struct preparation){ true,
						  is_started,
						  atomic_exchange(&machine->pidfd, -1),
						  machine->spec->cpus,
						  machine->slot,
						  machine->spec->memory_mib,
						  machine->dialer };
	optional_take(&machine->dialer);
}

void machine_take_prepared(struct machine *machine)
{
	machine->pidfd = machine->prepared.pidfd;
	if (machine->prepared.is_started) {
		optional_set(&machine->dialer, optional_take(&machine->prepared.dialer));
		machine->slot = machine->prepared.slot;
		machine->attachments++;
		machine->has_tap = !machine->spec->lacks_network_device;
	}
	machine->prepared = (struct preparation){ 0 };
}

static int use_prepared_monitor(struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;
	bool fits = machine->prepared.cpus == spec->cpus &&
		    machine->prepared.memory_mib == spec->memory_mib;

	machine_take_prepared(machine);
	return fits ? 0
		    : helper_resize(&machine->node->helper, machine->id, spec->cpus,
				    spec->memory_mib, err);
}

int machine_spawn(struct machine *machine, struct error *err)
{
	int result =
		(machine->prepared.is_made ? use_prepared_monitor : start_monitor)(machine, err);

	/* Only now, since a kill that came a moment ago has missed this monitor. */
	if (machine->is_killed)
		return fault_set(err, FAULT_CONFLICT, "its start was broken off");
	return result ?: set_instruments(machine, err);
}

/* Without one, the guest can reach nothing on the host. */
static int add_dialer(struct machine *machine, struct descriptors *fds, struct error *err)
{
	int pair[2];

	if (!own_token_is_offered(machine->spec))
		return 0;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return error_set(err, errno, "create a socket pair");
	optional_set(&machine->dialer, pair[0]);
	return descriptors_add(fds, pair[1], "vsock-dialer", err);
}

int machine_add_vsock(struct machine *machine, struct descriptors *fds, struct error *err)
{
	int listener = listen_for(machine, "vsock", err);

	return listener < 0 ? -1 : descriptors_add(fds, listener, "vsock", err) ?: add_dialer(machine, fds, err);
}

static int add_own_descriptors(struct machine *machine, struct descriptors *fds, struct error *err)
{
	int fd = machine_open_file(machine, FILE_DISK, O_RDWR, err);

	if (fd < 0 || descriptors_add(fds, fd, "drive:root", err) < 0 ||
	    volume_drives_open(machine, fds, err) < 0)
		return -1;
	if (!machine->spec->lacks_network_device &&
	    ((fd = machine_open_tap(machine, err)) < 0 ||
	     descriptors_add(fds, fd, "net:" MACHINE_INTERFACE, err) < 0))
		return -1;
	if ((fd = optional_take(&machine->read_log)) >= 0 &&
	    descriptors_add(fds, fd, "read-log", err) < 0)
		return -1;
	return machine_add_vsock(machine, fds, err);
}

int machine_load(struct machine *machine, int saved_folder, bool resume, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors fds = { 0 };

	if (saved_open(saved_folder, &fds, err) < 0 ||
	    add_own_descriptors(machine, &fds, err) < 0 || machine_spawn(machine, err) < 0)
		return -1;
	return machine_call(machine, "PUT", "/snapshot/load",
			    json_pack("{sb sb}", "resume_vm", resume, "record_working_set",
				      machine->records_working_set),
			    &fds, err);
}

int machine_find(struct machine *machine, struct error *err)
{
	if (machine->pidfd < 0)
		machine->pidfd = helper_find(&machine->node->helper, machine->id, err);
	return machine->pidfd < 0 ? -1 : 0;
}

struct change_map *machine_take_disk_changes(const struct machine *machine, uint64_t disk_size,
					     struct error *err)
{
	autojson json_t *answer =
		machine_ask(machine->id, "PUT", "/drives/root/changes", CALL_TIMEOUT_MS, err);

	if (!answer)
		return NULL;
	const char *text = text_field(answer, "changed");
	struct change_map *map = change_map_new(disk_size);
	autobuffer struct buffer bits = { 0 };

	if ((uint64_t)number_field(answer, "piece_size") == map->piece_size &&
	    base64_decode(&bits, text, strlen(text)) && bits.len == sizeof(map->bits)) {
		memcpy(map->bits, bits.data, bits.len);
		return map;
	}
	error_set(err, 0, "the monitor gave a bad map of the disk");
	free(map);
	return NULL;
}

int machine_draft_memory(const struct machine *machine, int memory_fd, struct error *err)
{
	struct descriptors fds = { { 1, { memory_fd } }, { "memory" } };

	return machine_call(machine, "PUT", "/snapshot/draft", json_object(), &fds, err);
}

int machine_write_memory(const struct machine *machine, bool as_layer, int state_fd, int memory_fd,
			 struct error *err)
{
	struct descriptors fds = { { 2, { state_fd, memory_fd } }, { "snapshot", "memory" } };
	json_t *body =
		json_pack("{ss sb}", "snapshot_type", as_layer ? "Layer" : "Full", "sync", false);

	return machine_call(machine, "PUT", "/snapshot/create", body, &fds, err);
}

int machine_write_working_set(const struct machine *machine, int fd, struct error *err)
{
	struct descriptors fds = { { 1, { fd } }, { "working-set" } };

	return machine_call(machine, "PUT", "/snapshot/working-set", json_object(), &fds, err);
}

int machine_renew_dialer(struct machine *machine, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors fds = { 0 };

	if (add_dialer(machine, &fds, err) < 0)
		return -1;
	return fds.list.count ? machine_call(machine, "PATCH", "/vsock", json_object(), &fds, err)
			      : 0;
}

struct killing {
	struct job job;
	struct helper *helper;
	char id[MACHINE_ID_SIZE];
};

static int send_kill(struct job *job, struct error *err)
{
	struct killing *killing = container_of(job, struct killing, job);
	autoclose int pidfd = helper_kill(killing->helper, killing->id, err);

	return pidfd;
}

static void on_kill_sent(struct job *job, const struct error *failure)
{
	free(container_of(job, struct killing, job));
}

void machine_kill(struct machine *machine)
{
	if (atomic_exchange(&machine->is_killed, true))
		return;
	struct killing *killing = xcalloc(1, sizeof(*killing));

	*killing = (struct killing){ { send_kill, .done = on_kill_sent },
				     .helper = &machine->node->helper };
	memcpy(killing->id, machine->id, MACHINE_ID_SIZE);
	job_start(&killing->job);
}

void machine_leave(struct machine *machine)
{
	int pidfd = atomic_exchange(&machine->pidfd, -1);

	close_fd(&pidfd);
}

int machine_end(struct machine *machine)
{
	struct helper *helper = &machine->node->helper;
	autofree char *api = machine_socket_path(machine->id, "api");
	autofree char *vsock = machine_socket_path(machine->id, "vsock");
	int wait_status = HELPER_STATUS_UNKNOWN;
	struct error ignored;

	if (machine->prepared.is_made)
		machine_take_prepared(machine);
	machine_leave(machine);
	optional_set(&machine->connection, -1);
	optional_set(&machine->dialer, -1);

	autoclose int pidfd = helper_kill(helper, machine->id, &ignored);
	bool is_gone = pidfd < 0 ? ignored.code == ESRCH
				 : wait_for_fd(pidfd, POLLIN, clock_deadline(EXIT_TIMEOUT_MS)) == 0;

	if (is_gone && pidfd >= 0)
		helper_reap(helper, machine->id, &wait_status, &ignored);
	if (atomic_exchange(&machine->has_tap, false))
		egress_client_forget(machine);
	/* Its TAP goes to another sandbox only once nothing can read it any more. */
	if (is_gone)
		net_ask(&machine->node->net, NET_RELEASE, machine->id, &(struct net_reply){ 0 },
			&ignored);
	unlink(api);
	unlink(vsock);

	autoclose int folder = machine_open_folder(machine, &ignored);

	saved_unlink(folder, FILE_MAPPED);
	unlinkat(folder, FILE_RESUMED, 0);
	return wait_status;
}

int machine_collect(struct machine *machine, struct error *err)
{
	int status = machine_end(machine);

	if (status == 0)
		return 0;
	if (status == HELPER_STATUS_UNKNOWN)
		error_set(err, 0, "its monitor exited");
	else if (WIFSIGNALED(status))
		error_set(err, 0, "its monitor was killed by signal %d", WTERMSIG(status));
	else if (WEXITSTATUS(status) == MONITOR_EXIT_PANIC)
		error_set(err, 0, "its kernel panicked");
	else
		error_set(err, 0, "its monitor failed");
	machine_explain(machine, err);
	return -1;
}

void machine_read_log(const char *id, bool is_trace, int64_t offset, size_t max,
		      struct buffer *bytes)
{
	struct error ignored;
	autoclose int fd =
		machine_open_file(&(struct machine){ .id = id },
				  is_trace ? FILE_TRACE : FILE_CONSOLE, O_RDONLY, &ignored);
	ssize_t len = pread(fd, buffer_reserve(bytes, max), max, offset);

	buffer_commit(bytes, MAX(len, 0));
}

void machine_explain(const struct machine *machine, struct error *err)
{
	struct error ignored;
	autoclose int fd = machine_open_file(machine, FILE_CONSOLE, O_RDONLY, &ignored);
	int64_t size = file_size(fd);
	char tail[EXPLANATION_MAX];
	size_t len = MIN(MAX(size, 0), EXPLANATION_MAX), kept = 0;

	if (pread_full(fd, tail, len, size - len) < 0)
		return;
	for (size_t i = 0; i < len; i++)
		if (tail[i] == '\n' || (tail[i] >= ' ' && tail[i] <= '~'))
			tail[kept++] = tail[i];
	while (kept && tail[kept - 1] == '\n')
		kept--;
	if (kept)
		error_remedy(err, "its console ends with:\n%.*s", (int)kept, tail);
}
