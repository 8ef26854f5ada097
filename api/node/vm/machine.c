#include "api/node/vm/machine.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "api/model/secrets/own_token.h"
#include "api/node/disks/kit.h"
#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/programs/helper_client.h"
#include "api/node/programs/net_client.h"
#include "lib/net/rtnetlink.h"

/* Generous, because the host may be emulated and busy. */
#define CALL_TIMEOUT_MS 120000
#define SNAPSHOT_TIMEOUT_MS 900000
#define EXIT_TIMEOUT_MS 60000
#define COUNTERS_TIMEOUT_MS 1000
#define RESUME_TRIES 5
#define RESUME_RETRY_MS 50
/* The two watchdogs would wake an idle guest more often than all else. */
#define BOOT_ARGS "console=ttyS0 quiet reboot=k panic=-1 nowatchdog tsc=nowatchdog"
/* QEMU can miss a patch that a kernel makes to its code while another of its CPUs runs. */
#define EMULATED_BOOT_ARGS " maxcpus=1 noreplace-smp SBX_LATE_CPUS=1"
#define GUEST_CID 3
#define EXPLANATION_MAX 600
/* A bucket holds what comes in during this time, so a burst is short. */
#define REFILL_MS 100
#define NETWORK_REFILL_MS 50
/* Buckets count whole frames, of which TCP's data is 96 to 100%. This puts that at the rate. */
#define HEADERS_PERCENT 2
#define INTERFACE "eth0"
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

static int open_own(const struct machine *machine, const char *name, int mode, struct error *err)
{
	autoclose int folder = machine_open_folder(machine, err);

	return folder < 0 ? -1 : storage_open_file(folder, name, mode, err);
}

/* Takes body over. fds may be NULL, and stays the caller's. */
static int call(const struct machine *machine, const char *method, const char *route, json_t *body,
		const struct descriptors *fds, struct error *err)
{
	uint64_t timeout = strstr(route, "/create") ? SNAPSHOT_TIMEOUT_MS : CALL_TIMEOUT_MS;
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

int machine_pause(const struct machine *machine, struct error *err)
{
	return call(machine, "PATCH", "/vm", json_pack("{ss}", "state", "Paused"), NULL, err);
}

/* It asks again, since a guest that is left paused would hang every command. */
int machine_resume(const struct machine *machine, struct error *err)
{
	for (unsigned tries = 1;
	     call(machine, "PATCH", "/vm", json_pack("{ss}", "state", "Resumed"), NULL, err) < 0;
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

uint64_t machine_rate(const struct machine *machine, enum rate rate)
{
	const struct sandbox_spec *spec = machine->spec;
	const uint64_t own[RATE_KINDS] = { spec->bandwidth_mbit * BYTES_PER_MBIT,
					   spec->disk_bytes_per_second, spec->disk_ops_per_second };
	uint64_t share = machine->share[rate];

	return own[rate] && share ? MIN(own[rate], share) : own[rate] ?: share;
}

static uint64_t sum_of(const json_t *counters, const char *type, const char *name)
{
	uint64_t sum = 0;
	json_t *device;
	size_t i;

	json_array_foreach(json_object_get(counters, "devices"), i, device)
		if (text_equal(text_field(device, "type"), type))
			sum += number_field(device, name);
	return sum;
}

/* Or NULL. */
static json_t *fetch_counters(const char *id)
{
	autofree char *path = machine_socket_path(id, "api");
	autoclose int fd = unix_connect(path);
	struct control_reply reply = { 0 };
	json_t *counters = NULL;
	struct error ignored;

	if (fd >= 0 && control_exchange(fd, "GET", "/counters", NULL, NULL,
					clock_deadline(COUNTERS_TIMEOUT_MS), &reply, &ignored) == 0)
		counters = fields_parse(buffer_text(&reply.body), reply.body.len, &ignored);
	buffer_free(&reply.body);
	return counters;
}

uint64_t machine_count_free_page_reports(const struct machine *machine)
{
	autojson json_t *counters = fetch_counters(machine->id);

	return sum_of(counters, "balloon", "reports");
}

void machine_count_holdups(const char *id, uint64_t holdups[RATE_KINDS])
{
	autojson json_t *counters = fetch_counters(id);

	/* vsock counts no waits, so bulk there is taken for one. */
	holdups[RATE_NETWORK_BYTES] =
		sum_of(counters, "net", "rx_throttled") + sum_of(counters, "net", "tx_throttled") +
		(sum_of(counters, "vsock", "rx_bytes") + sum_of(counters, "vsock", "tx_bytes")) /
			(256 * KIB);
	holdups[RATE_DISK_BYTES] = holdups[RATE_DISK_OPS] = sum_of(counters, "blk", "throttled");
}

static json_t *bucket(uint64_t per_second)
{
	uint64_t refill_ms = per_second % (1000 / REFILL_MS) && per_second < MIB ? 1000 : REFILL_MS;

	return json_pack("{sI sI}", "size", (json_int_t)(per_second * refill_ms / 1000),
			 "refill_time", (json_int_t)refill_ms);
}

int machine_limit_disk(const struct machine *machine, struct error *err)
{
	return call(machine, "PATCH", "/drives/root",
		    json_pack("{ss s{so so}}", "drive_id", "root", "rate_limiter", "bandwidth",
			      bucket(machine_rate(machine, RATE_DISK_BYTES)), "ops",
			      bucket(machine_rate(machine, RATE_DISK_OPS))),
		    NULL, err);
}

static json_t *interface_with_limits(const struct machine *machine)
{
	uint64_t per_second =
		machine_rate(machine, RATE_NETWORK_BYTES) * (100 + HEADERS_PERCENT) / 100;
	json_t *limiter = json_pack("{s{sI si}}", "bandwidth", "size",
				    (json_int_t)((per_second * NETWORK_REFILL_MS + 999) / 1000),
				    "refill_time", NETWORK_REFILL_MS);

	return json_pack("{ss sO so}", "iface_id", INTERFACE, "rx_rate_limiter", limiter,
			 "tx_rate_limiter", limiter);
}

int machine_limit_network(const struct machine *machine, struct error *err)
{
	if (machine->spec->lacks_network_device)
		return 0;
	return call(machine, "PATCH", "/network-interfaces/" INTERFACE,
		    interface_with_limits(machine), NULL, err);
}

int machine_limit_both(const struct machine *machine, struct error *err)
{
	return machine_limit_network(machine, err) ?: machine_limit_disk(machine, err);
}

/* The TAP comes in fds, unless only the monitor has it. */
static int attach(struct machine *machine, const struct cidr *resolved, unsigned count,
		  struct fd_list *fds, struct error *err)
{
	struct net_request request = { .operation = NET_ATTACH };
	struct net_reply reply;

	policy_to_request(&machine->spec->network, resolved, count, &request);
	if (net_call(&machine->node->net, &request, machine->id, &reply, fds, err) < 0)
		return -1;
	machine->slot = reply.slot;
	machine->attachments++;
	machine->has_tap = true;
	return 0;
}

int machine_apply_policy(struct machine *machine, const struct cidr *resolved, unsigned count,
			 struct error *err)
{
	__attribute__((cleanup(fd_list_close))) struct fd_list fds = { 0 };

	return machine->spec->lacks_network_device ? 0
						   : attach(machine, resolved, count, &fds, err);
}

void machine_replace_policy(const struct machine *machine)
{
	struct net_request request = { .operation = NET_REPLACE };
	struct net_reply reply;
	struct error ignored;

	policy_to_request(&machine->spec->network, NULL, 0, &request);
	net_call(&machine->node->net, &request, machine->id, &reply, &(struct fd_list){ 0 },
		 &ignored);
}

/* Its policy is in force by then. */
static int open_tap(struct machine *machine, struct error *err)
{
	struct fd_list fds = { 0 };

	if (attach(machine, NULL, 0, &fds, err) < 0)
		return -1;
	return fds.count ? fds.fds[0]
			 : error_set(err, EAGAIN, "get a TAP, which an earlier monitor still has");
}

static int set_instruments(const struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;

	if (json_array_size(spec->pinned_cpus) &&
	    call(machine, "PUT", "/affinity", json_pack("{sO}", "vcpus", spec->pinned_cpus), NULL,
		 err) < 0)
		return -1;
	if (!spec->trace || spec->monitoring_off)
		return 0;

	autoclose int trace = open_own(machine, FILE_TRACE, O_WRONLY | O_CREAT | O_TRUNC, err);
	struct descriptors fds = { { 1, { trace } }, { "trace" } };

	return trace < 0 ? -1 : call(machine, "PUT", "/trace", json_object(), &fds, err);
}

static int open_console(const struct machine *machine, struct error *err)
{
	if (machine->spec->monitoring_off)
		return storage_open_file(AT_FDCWD, "/dev/null", O_WRONLY, err);
	return open_own(machine, FILE_CONSOLE, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, err);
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
	return start_monitor(machine, err) ?: call(machine, "GET", "/jail", NULL, NULL, err);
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

static int spawn(struct machine *machine, struct error *err)
{
	int result =
		(machine->prepared.is_made ? use_prepared_monitor : start_monitor)(machine, err);

	/* Only now, since a kill that came a moment ago has missed this monitor. */
	if (machine->is_killed)
		return fault_set(err, FAULT_CONFLICT, "its start was broken off");
	return result ?: set_instruments(machine, err);
}

static int set_boot_source(const struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;
	const struct kit *kit = &machine->node->host->kit;
	bool holds_cpus_back = machine->node->host->emulated && spec->cpus > 1;
	autofree char *args = xasprintf(BOOT_ARGS "%s %s",
					holds_cpus_back ? EMULATED_BOOT_ARGS : "", spec->boot_args);
	autoclose int own_kernel = -1;

	if (*spec->kernel && (own_kernel = open_own(machine, FILE_KERNEL, O_RDONLY, err)) < 0)
		return -1;

	struct descriptors fds = {
		{ 2, { own_kernel < 0 ? kit->kernel_fd : own_kernel, kit->initramfs_fd } },
		{ "kernel", "initrd" }
	};

	return call(machine, "PUT", "/boot-source", json_pack("{ss}", "boot_args", args), &fds,
		    err);
}

static int add_modules(const struct machine *machine, struct error *err)
{
	autoclose int folder = -1, modules = -1;

	if (*machine->spec->kernel)
		return 0;
	if ((folder = machine_open_folder(machine, err)) < 0 ||
	    kit_link_modules(&machine->node->host->kit, folder, err) < 0 ||
	    (modules = storage_open_file(folder, FILE_MODULES, O_RDONLY, err)) < 0)
		return -1;

	struct descriptors fds = { { 1, { modules } }, { "drive:modules" } };

	return call(machine, "PUT", "/drives/modules",
		    json_pack("{ss sb sb si}", "drive_id", "modules", "is_root_device", false,
			      "is_read_only", true, "num_queues", 1),
		    &fds, err);
}

static int add_interface(const struct machine *machine, int tap, struct error *err)
{
	struct descriptors fds = { { 1, { tap } }, { "net:" INTERFACE } };
	json_t *body = interface_with_limits(machine);

	json_object_set_new(body, "guest_mac", json_string(LINK_MAC));
	return call(machine, "PUT", "/network-interfaces/" INTERFACE, body, &fds, err);
}

static int add_more_disks(const struct machine *machine, struct error *err)
{
	for (unsigned i = 0; i < machine->more_disks.count; i++) {
		autofree char *id = xasprintf("more%u", i), *route = xasprintf("/drives/%s", id);
		struct descriptors fds = { .list = { 1, { machine->more_disks.fds[i] } } };

		snprintf(fds.names[0], sizeof(fds.names[0]), "drive:%s", id);
		if (call(machine, "PUT", route,
			 json_pack("{ss sb}", "drive_id", id, "is_root_device", false), &fds,
			 err) < 0)
			return -1;
	}
	return 0;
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

static int add_vsock(struct machine *machine, struct descriptors *fds, struct error *err)
{
	int listener = listen_for(machine, "vsock", err);

	return listener < 0 ? -1 : descriptors_add(fds, listener, "vsock", err) ?: add_dialer(machine, fds, err);
}

/* What is tunnelled counts against the interface's limits. */
static json_t *vsock_settings(bool has_interface)
{
	return has_interface ? json_pack("{si ss si}", "guest_cid", GUEST_CID, "limited_by",
					 INTERFACE, "limited_port", WIRE_TUNNEL_PORT)
			     : json_pack("{si}", "guest_cid", GUEST_CID);
}

/* tap is -1 for no interface. */
static int configure(const struct machine *machine, int disk, int tap,
		     const struct descriptors *vsock, struct error *err)
{
	struct descriptors disk_fds = { { 1, { disk } }, { "drive:root" } };

	if (call(machine, "PUT", "/machine-config",
		 json_pack("{sI sI}", "vcpu_count", (json_int_t)machine->spec->cpus, "mem_size_mib",
			   (json_int_t)machine->spec->memory_mib),
		 NULL, err) < 0 ||
	    set_boot_source(machine, err) < 0 ||
	    call(machine, "PUT", "/drives/root",
		 json_pack("{ss sb sb ss}", "drive_id", "root", "is_root_device", true,
			   "wait_for_space", true, "cache_type", "Writeback"),
		 &disk_fds, err) < 0 ||
	    add_modules(machine, err) < 0 || add_more_disks(machine, err) < 0 ||
	    (tap >= 0 && add_interface(machine, tap, err) < 0) ||
	    call(machine, "PUT", "/balloon",
		 json_pack("{si sb sb}", "amount_mib", 0, "deflate_on_oom", false,
			   "free_page_reporting", true),
		 NULL, err) < 0 ||
	    call(machine, "PUT", "/vsock", vsock_settings(tap >= 0), vsock, err) < 0)
		return -1;
	return call(machine, "PUT", "/entropy", json_object(), NULL, err);
}

/* Once this returns only the monitor has the vsock listener, so its death shows on that socket. */
static int start_kernel(struct machine *machine, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors vsock = { 0 };
	autoclose int disk = -1, tap = -1;

	if ((disk = open_own(machine, FILE_DISK, O_RDWR, err)) < 0 ||
	    (!machine->spec->lacks_network_device && (tap = open_tap(machine, err)) < 0) ||
	    add_vsock(machine, &vsock, err) < 0 || spawn(machine, err) < 0 ||
	    configure(machine, disk, tap, &vsock, err) < 0)
		return -1;
	return call(machine, "PUT", "/actions", json_pack("{ss}", "action_type", "InstanceStart"),
		    NULL, err);
}

int machine_boot(struct machine *machine, struct error *err)
{
	autoclose int folder = machine_open_folder(machine, err);

	if (folder < 0 || saved_clear_stale(folder, err) < 0 ||
	    saved_set_memory_aside(folder, err) < 0)
		return -1;

	int started = start_kernel(machine, err);

	/* A host that can start no guest at all has not touched the disk. */
	saved_settle_memory(folder, started < 0 && err->code != ETIMEDOUT);
	if (started == 0 && agent_wait_until_up(machine, err) == 0)
		return machine_limit_disk(machine, err);
	machine_explain(machine, err);
	return error_prefix(err, "boot the guest");
}

static int add_own_descriptors(struct machine *machine, struct descriptors *fds, struct error *err)
{
	int fd = open_own(machine, FILE_DISK, O_RDWR, err);

	if (fd < 0 || descriptors_add(fds, fd, "drive:root", err) < 0)
		return -1;
	if (!machine->spec->lacks_network_device &&
	    ((fd = open_tap(machine, err)) < 0 ||
	     descriptors_add(fds, fd, "net:" INTERFACE, err) < 0))
		return -1;
	if ((fd = optional_take(&machine->read_log)) >= 0 &&
	    descriptors_add(fds, fd, "read-log", err) < 0)
		return -1;
	return add_vsock(machine, fds, err);
}

int machine_load(struct machine *machine, int saved_folder, bool resume, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors fds = { 0 };

	if (saved_open(saved_folder, &fds, err) < 0 ||
	    add_own_descriptors(machine, &fds, err) < 0 || spawn(machine, err) < 0)
		return -1;
	return call(machine, "PUT", "/snapshot/load",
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

int machine_write_memory(const struct machine *machine, bool as_layer, int state_fd, int memory_fd,
			 struct error *err)
{
	struct descriptors fds = { { 2, { state_fd, memory_fd } }, { "snapshot", "memory" } };
	json_t *body =
		json_pack("{ss sb}", "snapshot_type", as_layer ? "Layer" : "Full", "sync", false);

	return call(machine, "PUT", "/snapshot/create", body, &fds, err);
}

int machine_write_working_set(const struct machine *machine, int fd, struct error *err)
{
	struct descriptors fds = { { 1, { fd } }, { "working-set" } };

	return call(machine, "PUT", "/snapshot/working-set", json_object(), &fds, err);
}

int machine_renew_dialer(struct machine *machine, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors fds = { 0 };

	if (add_dialer(machine, &fds, err) < 0)
		return -1;
	return fds.list.count ? call(machine, "PATCH", "/vsock", json_object(), &fds, err) : 0;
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
	machine->has_tap = false;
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
	autoclose int fd = open_own(&(struct machine){ .id = id },
				    is_trace ? FILE_TRACE : FILE_CONSOLE, O_RDONLY, &ignored);
	ssize_t len = pread(fd, buffer_reserve(bytes, max), max, offset);

	buffer_commit(bytes, MAX(len, 0));
}

void machine_explain(const struct machine *machine, struct error *err)
{
	struct error ignored;
	autoclose int fd = open_own(machine, FILE_CONSOLE, O_RDONLY, &ignored);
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
