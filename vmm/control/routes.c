#include "vmm/control/routes.h"

#include <limits.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/proto/http.h"
#include "vmm/config/config_json.h"
#include "vmm/config/left_out.h"
#include "vmm/control/balloon_routes.h"
#include "vmm/control/instruments.h"
#include "vmm/control/load_request.h"
#include "vmm/control/logger.h"
#include "vmm/control/metrics.h"
#include "vmm/control/monitor.h"
#include "vmm/snapshot/snapshot.h"
#include "vmm/snapshot/working_set.h"
#include "vmm/vm/arch.h"
#include "vmm/vm/kvm_stats.h"
#include "vmm/vm/vm_devices.h"

/* The version of Firecracker's API whose dialect this is. */
#define DIALECT_VERSION "1.13.0"

enum phase {
	ANY_TIME,
	BEFORE_START,
	AFTER_START
};

struct route {
	const char *method;
	const char *pattern;
	enum phase phase;
	/* One of these. */
	json_t *(*get)(struct monitor *monitor, struct error *err);
	json_t *(*ask)(struct monitor *monitor, const char *id, struct error *err);
	config_setter *configure;
	int (*act)(struct monitor *monitor, struct control_request *request, struct error *err);
};

static json_t *get_instance(struct monitor *monitor, struct error *err)
{
	const char *state = !monitor->vm	   ? "Not started"
			    : monitor->vm->running ? "Running"
						   : "Paused";

	return json_pack("{ss ss ss ss}", "id", monitor->options->id, "state", state, "vmm_version",
			 SANDBOXER_VERSION, "app_name", "sbx-vmm");
}

static json_t *get_version(struct monitor *monitor, struct error *err)
{
	return json_pack("{ss ss}", "firecracker_version", DIALECT_VERSION, "sandboxer_version",
			 SANDBOXER_VERSION);
}

static json_t *get_machine(struct monitor *monitor, struct error *err)
{
	return machine_to_json(&monitor->config.machine);
}

static json_t *get_config(struct monitor *monitor, struct error *err)
{
	return config_to_json(&monitor->config);
}

static json_t *get_counters(struct monitor *monitor, struct error *err)
{
	return vm_devices_counters(monitor->vm);
}

static json_t *get_kvm_stats(struct monitor *monitor, struct error *err)
{
	return kvm_stats_read(monitor->vm);
}

static json_t *get_jail(struct monitor *monitor, struct error *err)
{
	return json_pack("{so}", "walls", walls_to_json(monitor->host.jail.in_force));
}

static int launch(struct monitor *monitor, struct vm *vm, bool resume, struct error *err)
{
	if (vm_launch(vm, err) < 0) {
		log_line("%s", err->text);
		monitor->doomed = true;
		return -1;
	}
	monitor->vm = vm;
	if (resume)
		vm_resume(vm);
	return 0;
}

static int start_instance(struct monitor *monitor, struct error *err)
{
	if (monitor->vm)
		return error_set(err, 0, "the VM has started already");
	if (!monitor->config.boot.present)
		return error_set(err, 0, "there is no kernel; name one with PUT /boot-source");

	monitor->config.uses_pci = monitor->options->uses_pci;
	monitor->config.has_keyboard = !monitor->options->no_keyboard;

	struct vm *vm = vm_boot(&monitor->host, &monitor->config, err);

	return vm ? launch(monitor, vm, true, err) : -1;
}

static int send_ctrl_alt_del(struct monitor *monitor, struct error *err)
{
	if (!monitor->vm)
		return error_set(err, 0, "SendCtrlAltDel works only after the VM has started");
	return arch_ctrl_alt_del(monitor->vm, err);
}

static int put_action(struct monitor *monitor, struct control_request *request, struct error *err)
{
	static const char *const names[] = { "InstanceStart", "FlushMetrics", "SendCtrlAltDel",
					     NULL };
	static typeof(start_instance) *const actions[] = { start_instance, metrics_flush,
							   send_ctrl_alt_del };
	struct fields f = fields_begin(request->body, err);
	unsigned action = fields_choice(&f, "action_type", names);

	fields_require(&f, "action_type");
	return fields_finish(&f) ?: actions[action](monitor, err);
}

static int patch_drive(struct monitor *monitor, struct control_request *request, struct error *err)
{
	char id[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE] = { 0 };
	struct config_change change = { request->body, .id = id[0], .fds = request->fds };
	struct drive_config changed;

	http_match("/drives/{}", request->path, id);
	if (config_read_drive_patch(&monitor->config, &change, &changed, err) < 0 ||
	    (changed.disk.fd >= 0 &&
	     vm_devices_replace_disk(monitor->vm, changed.id, changed.disk.fd, err) < 0))
		return -1;
	config_commit_drive_patch(&monitor->config, &change, &changed);
	vm_devices_update(monitor->vm);
	return 0;
}

static json_t *take_drive_changes(struct monitor *monitor, const char *id, struct error *err)
{
	return vm_devices_take_changes(monitor->vm, id, err);
}

static int patch_vm(struct monitor *monitor, struct control_request *request, struct error *err)
{
	struct fields f = fields_begin(request->body, err);

	fields_require(&f, "state");

	bool resume =
		fields_choice(&f, "state", (const char *const[]){ "Paused", "Resumed", NULL });

	if (fields_finish(&f) < 0)
		return -1;
	if (!resume)
		return vm_pause(monitor->vm, err);
	vm_resume(monitor->vm);
	return 0;
}

static int patch_vsock(struct monitor *monitor, struct control_request *request, struct error *err)
{
	struct fields f = fields_begin(request->body, err);

	if (fields_finish(&f) < 0)
		return -1;
	if (descriptors_find(request->fds, "vsock-dialer") < 0)
		return error_set(err, 0, "a descriptor named vsock-dialer is required");
	return vm_devices_replace_dialer(monitor->vm,
					 descriptors_take(request->fds, "vsock-dialer"), err);
}

static int create_snapshot(struct monitor *monitor, struct control_request *request,
			   struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	enum snapshot_type type = fields_choice(
		&f, "snapshot_type", (const char *const[]){ "Full", "Layer", "Diff", NULL });
	bool sync = fields_bool(&f, "sync", true);
	int state_fd = descriptors_find(request->fds, "snapshot");
	int memory_fd = descriptors_find(request->fds, "memory");

	fields_string(&f, "snapshot_path", PATH_MAX);
	fields_string(&f, "mem_file_path", PATH_MAX);
	fields_refuse(&f, "version", NO_FOREIGN_SNAPSHOTS);
	if (state_fd < 0)
		fields_fail(&f, "snapshot_path", "is required, or a descriptor named snapshot");
	if (memory_fd < 0)
		fields_fail(&f, "mem_file_path", "is required, or a descriptor named memory");
	if (fields_finish(&f) < 0)
		return -1;
	if (snapshot_create(monitor->vm, type, state_fd, memory_fd, sync, err) < 0)
		return error_prefix(err, "create the snapshot");
	return 0;
}

static int draft_snapshot(struct monitor *monitor, struct control_request *request,
			  struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	int fd = descriptors_find(request->fds, "memory");

	if (fields_finish(&f) < 0)
		return -1;
	if (fd < 0)
		return error_set(err, 0, "a descriptor named memory is required");
	return snapshot_draft(monitor->vm, fd, err) < 0 ? error_prefix(err, "draft the snapshot")
							: 0;
}

static int save_working_set(struct monitor *monitor, struct control_request *request,
			    struct error *err)
{
	struct fields f = fields_begin(request->body, err);
	int fd = descriptors_find(request->fds, "working-set");

	fields_string(&f, "working_set_path", PATH_MAX);
	if (fd < 0)
		fields_fail(&f, "working_set_path",
			    "is required, or a descriptor named working-set");
	if (fields_finish(&f) < 0)
		return -1;
	return working_set_save(monitor->vm, fd, err) < 0
		       ? error_prefix(err, "save the working set")
		       : 0;
}

/* Makes GET /vm/config, and the next snapshot, name what is in use now. */
static int relabel(struct vm_config *config, const struct load_request *load, struct error *err)
{
	for (unsigned i = 0; i < load->override_count; i++) {
		const struct override *override = &load->overrides[i];
		const char *drive_id = text_after(override->name, "drive:");
		const char *interface_id = text_after(override->name, "net:");
		struct drive_config *drive = config_find_drive(config, drive_id ?: "");
		struct interface_config *interface =
			config_find_interface(config, interface_id ?: "");

		if (drive)
			resource_rename(&drive->disk, override->path);
		else if (interface)
			resource_rename(&interface->tap, override->path);
		else if (text_equal(override->name, "vsock") && config->vsock.present)
			resource_rename(&config->vsock.listener, override->path);
		else
			return error_set(err, 0, "it has no %s to override", override->name);
	}
	return 0;
}

static int load_snapshot(struct monitor *monitor, struct control_request *request,
			 struct error *err)
{
	struct load_request load;

	if (load_request_parse(&load, request->body, err) < 0)
		return -1;
	if (descriptors_find(request->fds, "snapshot") < 0)
		return error_set(err, 0,
				 "\"snapshot_path\" is required, or a descriptor named snapshot");
	if (monitor->configured)
		return error_set(
			err, 0,
			"this monitor is configured already; load the snapshot in a new one");

	struct vm *vm = snapshot_load(&monitor->host, &monitor->config, request->fds,
				      load.records_working_set, err);

	monitor->config.machine.tracks_dirty_pages = load.tracks_dirty_pages;
	if (vm && relabel(&monitor->config, &load, err) == 0 &&
	    vm_devices_log_reads(vm, descriptors_take(request->fds, "read-log"), err) == 0)
		return launch(monitor, vm, load.resume, err);
	if (vm)
		vm_destroy(vm);
	config_free(&monitor->config);
	return error_prefix(err, "load the snapshot");
}

static const struct route routes[] = {
	{ "GET", "/", ANY_TIME, .get = get_instance },
	{ "GET", "/version", ANY_TIME, .get = get_version },
	{ "GET", "/machine-config", ANY_TIME, .get = get_machine },
	{ "PUT", "/machine-config", BEFORE_START, .configure = config_put_machine },
	{ "PATCH", "/machine-config", BEFORE_START, .configure = config_patch_machine },
	{ "PUT", "/boot-source", BEFORE_START, .configure = config_put_boot },
	{ "PUT", "/drives/{}", BEFORE_START, .configure = config_put_drive },
	{ "PATCH", "/drives/{}", AFTER_START, .act = patch_drive },
	{ "PUT", "/drives/{}/changes", AFTER_START, .ask = take_drive_changes },
	{ "PUT", "/network-interfaces/{}", BEFORE_START, .configure = config_put_interface },
	{ "PATCH", "/network-interfaces/{}", AFTER_START, .configure = config_patch_interface },
	{ "PUT", "/vsock", BEFORE_START, .configure = config_put_vsock },
	{ "PATCH", "/vsock", AFTER_START, .act = patch_vsock },
	{ "PUT", "/entropy", BEFORE_START, .configure = config_put_entropy },
	{ "PUT", "/balloon", BEFORE_START, .configure = config_put_balloon },
	{ "GET", "/balloon", ANY_TIME, .get = balloon_get_config },
	{ "PATCH", "/balloon", AFTER_START, .configure = config_patch_balloon },
	{ "GET", "/balloon/statistics", AFTER_START, .get = balloon_get_statistics },
	{ "PATCH", "/balloon/statistics", AFTER_START,
	  .configure = config_patch_balloon_statistics },
	{ "PUT", "/logger", BEFORE_START, .act = logger_put },
	{ "PUT", "/metrics", BEFORE_START, .act = metrics_put },
	{ "PUT", "/serial", BEFORE_START, .act = instruments_put_serial },
	{ "PUT", "/actions", ANY_TIME, .act = put_action },
	{ "PATCH", "/vm", AFTER_START, .act = patch_vm },
	{ "GET", "/vm/config", ANY_TIME, .get = get_config },
	{ "GET", "/counters", AFTER_START, .get = get_counters },
	{ "GET", "/kvm-stats", AFTER_START, .get = get_kvm_stats },
	{ "GET", "/jail", ANY_TIME, .get = get_jail },
	{ "PUT", "/trace", BEFORE_START, .act = instruments_put_trace },
	{ "PUT", "/affinity", BEFORE_START, .act = instruments_put_affinity },
	{ "PUT", "/snapshot/draft", AFTER_START, .act = draft_snapshot },
	{ "PUT", "/snapshot/create", AFTER_START, .act = create_snapshot },
	{ "PUT", "/snapshot/working-set", AFTER_START, .act = save_working_set },
	{ "PUT", "/snapshot/load", BEFORE_START, .act = load_snapshot },
};

static const struct {
	const char *prefix, *reason;
} left_out[] = {
	{ "/mmds", NO_METADATA_SERVICE },
	{ "/cpu-config", NO_CPU_TEMPLATES },
	{ "/pmem/", NO_PMEM },
	{ "/hotplug/memory", NO_MEMORY_HOTPLUG },
	{ "/balloon/hinting/", NO_HINTING },
};

static int refuse(const struct control_request *request, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++)
		if (text_after(request->path, left_out[i].prefix))
			return error_set(err, 0, "%s %.200s is not supported: %s", request->method,
					 request->path, left_out[i].reason);
	return error_set(err, 0, "there is no route %s %.200s; see docs/reference/monitor.md",
			 request->method, request->path);
}

json_t *routes_describe(void)
{
	json_t *list = json_pack("[s]", "GET /events"); /* which the server answers itself */

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		json_array_append_new(list,
				      json_sprintf("%s %s", routes[i].method, routes[i].pattern));
	return list;
}

static int follow(const struct route *route, struct monitor *monitor,
		  struct control_request *request, const char *id, struct control_reply *reply,
		  struct error *err)
{
	struct config_change change = { request->body, .id = id, .fds = request->fds };

	if (route->phase != ANY_TIME && (route->phase == AFTER_START) != !!monitor->vm)
		return error_set(err, 0, "%s %s works only %s the VM has started", request->method,
				 request->path, monitor->vm ? "before" : "after");
	if (route->get || route->ask) {
		json_t *answer =
			route->get ? route->get(monitor, err) : route->ask(monitor, id, err);

		if (answer)
			reply_with_json(reply, answer);
		return answer ? 0 : -1;
	}
	if (route->act)
		return route->act(monitor, request, err);
	if (route->configure(&monitor->config, &change, err) < 0)
		return -1;
	monitor->configured = true;
	if (monitor->vm)
		vm_devices_update(monitor->vm);
	return 0;
}

void routes_handle(void *context, struct control_request *request, struct control_reply *reply)
{
	char params[HTTP_PARAMS_MAX][HTTP_PARAM_SIZE] = { 0 };
	const struct route *route = routes;
	struct error err;

	while (route < routes + ARRAY_SIZE(routes) &&
	       !(text_equal(route->method, request->method) &&
		 http_match(route->pattern, request->path, params)))
		route++;

	int result = route == routes + ARRAY_SIZE(routes)
			     ? refuse(request, &err)
			     : follow(route, context, request, params[0], reply, &err);

	logger_note_request(request, result < 0 ? err.text : NULL);
	if (result < 0)
		reply_with_fault(reply, &err);
}
