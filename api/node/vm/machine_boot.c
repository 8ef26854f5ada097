/* Configuring a new monitor, and booting a kernel in it. */
#include <fcntl.h>

#include "api/node/disks/kit.h"
#include "api/node/disks/saved.h"
#include "api/node/disks/storage.h"
#include "api/node/guest/agent_call.h"
#include "api/node/parts.h"
#include "api/node/vm/machine_parts.h"
#include "api/node/vm/volume_drives.h"
#include "lib/net/rtnetlink.h"

/* The two watchdogs would wake an idle guest more often than all else. */
#define BOOT_ARGS "console=ttyS0 quiet reboot=k panic=-1 nowatchdog tsc=nowatchdog"
/* QEMU can miss a patch that a kernel makes to its code while another of its CPUs runs. */
#define EMULATED_BOOT_ARGS " maxcpus=1 noreplace-smp SBX_LATE_CPUS=1"
#define GUEST_CID 3

static int set_boot_source(const struct machine *machine, struct error *err)
{
	const struct sandbox_spec *spec = machine->spec;
	const struct kit *kit = &machine->node->host->kit;
	bool holds_cpus_back = machine->node->host->emulated && spec->cpus > 1;
	autofree char *args = xasprintf(BOOT_ARGS "%s %s",
					holds_cpus_back ? EMULATED_BOOT_ARGS : "", spec->boot_args);
	autoclose int own_kernel = -1;

	if (*spec->kernel &&
	    (own_kernel = machine_open_file(machine, FILE_KERNEL, O_RDONLY, err)) < 0)
		return -1;

	struct descriptors fds = {
		{ 2, { own_kernel < 0 ? kit->kernel_fd : own_kernel, kit->initramfs_fd } },
		{ "kernel", "initrd" }
	};

	return machine_call(machine, "PUT", "/boot-source", json_pack("{ss}", "boot_args", args),
			    &fds, err);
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

	return machine_call(machine, "PUT", "/drives/modules",
			    json_pack("{ss sb sb si}", "drive_id", "modules", "is_root_device",
				      false, "is_read_only", true, "num_queues", 1),
			    &fds, err);
}

static int add_interface(const struct machine *machine, int tap, struct error *err)
{
	struct descriptors fds = { { 1, { tap } }, { "net:" MACHINE_INTERFACE } };
	json_t *body = machine_describe_interface(machine);

	json_object_set_new(body, "guest_mac", json_string(LINK_MAC));
	return machine_call(machine, "PUT", "/network-interfaces/" MACHINE_INTERFACE, body, &fds,
			    err);
}

static int add_more_disks(const struct machine *machine, struct error *err)
{
	for (unsigned i = 0; i < machine->more_disks.count; i++) {
		autofree char *id = xasprintf("more%u", i), *route = xasprintf("/drives/%s", id);
		struct descriptors fds = { .list = { 1, { machine->more_disks.fds[i] } } };

		snprintf(fds.names[0], sizeof(fds.names[0]), "drive:%s", id);
		if (machine_call(machine, "PUT", route,
				 json_pack("{ss sb}", "drive_id", id, "is_root_device", false),
				 &fds, err) < 0)
			return -1;
	}
	return 0;
}

static int add_volumes(const struct machine *machine, const struct descriptors *volumes,
		       struct error *err)
{
	for (size_t i = 0; i < volumes->list.count; i++) {
		autofree char *id = xasprintf(VOLUME_DRIVE, i),
			      *route = xasprintf("/drives/%s", id);
		const json_t *volume = json_array_get(machine->spec->volumes, i);
		struct descriptors fds = { .list = { 1, { volumes->list.fds[i] } } };

		copy_text(fds.names[0], volumes->names[i]);
		if (machine_call(machine, "PUT", route,
				 json_pack("{ss sb sb sb}", "drive_id", id, "is_root_device", false,
					   "wait_for_space", true, "is_read_only",
					   flag_or(volume, "readOnly", false)),
				 &fds, err) < 0)
			return -1;
	}
	return 0;
}

/* What is tunnelled counts against the interface's limits. */
static json_t *vsock_settings(bool has_interface)
{
	return has_interface ? json_pack("{si ss si}", "guest_cid", GUEST_CID, "limited_by",
					 MACHINE_INTERFACE, "limited_port", WIRE_TUNNEL_PORT)
			     : json_pack("{si}", "guest_cid", GUEST_CID);
}

/* No VMGenID: the start message reseeds a copy sooner, while its commands are still frozen. */
static json_t *describe_machine(const struct machine *machine)
{
	return json_pack("{sI sI sb ss}", "vcpu_count", (json_int_t)machine->spec->cpus,
			 "mem_size_mib", (json_int_t)machine->spec->memory_mib, "vmgenid", false,
			 "cpu_baseline", cpu_baseline_names[machine->node->settings->cpu_baseline]);
}

/* tap is -1 for no interface. */
static int configure(const struct machine *machine, int disk, int tap,
		     const struct descriptors *vsock, const struct descriptors *volumes,
		     struct error *err)
{
	struct descriptors disk_fds = { { 1, { disk } }, { "drive:root" } };

	if (machine_call(machine, "PUT", "/machine-config", describe_machine(machine), NULL, err) <
		    0 ||
	    set_boot_source(machine, err) < 0 ||
	    machine_call(machine, "PUT", "/drives/root",
			 json_pack("{ss sb sb ss}", "drive_id", "root", "is_root_device", true,
				   "wait_for_space", true, "cache_type", "Writeback"),
			 &disk_fds, err) < 0 ||
	    add_modules(machine, err) < 0 || add_more_disks(machine, err) < 0 ||
	    add_volumes(machine, volumes, err) < 0 ||
	    (tap >= 0 && add_interface(machine, tap, err) < 0) ||
	    machine_call(machine, "PUT", "/balloon",
			 json_pack("{si sb sb}", "amount_mib", 0, "deflate_on_oom", false,
				   "free_page_reporting", true),
			 NULL, err) < 0 ||
	    machine_call(machine, "PUT", "/vsock", vsock_settings(tap >= 0), vsock, err) < 0)
		return -1;
	return machine_call(machine, "PUT", "/entropy", json_object(), NULL, err);
}

/* Once this returns only the monitor has the vsock listener, so its death shows on that socket. */
static int start_kernel(struct machine *machine, struct error *err)
{
	__attribute__((cleanup(descriptors_close))) struct descriptors vsock = { 0 },
								       volumes = { 0 };
	autoclose int disk = -1, tap = -1;

	if ((disk = machine_open_file(machine, FILE_DISK, O_RDWR, err)) < 0 ||
	    volume_drives_open(machine, &volumes, err) < 0 ||
	    (!machine->spec->lacks_network_device && (tap = machine_open_tap(machine, err)) < 0) ||
	    machine_add_vsock(machine, &vsock, err) < 0 || machine_spawn(machine, err) < 0 ||
	    configure(machine, disk, tap, &vsock, &volumes, err) < 0)
		return -1;
	return machine_call(machine, "PUT", "/actions",
			    json_pack("{ss}", "action_type", "InstanceStart"), NULL, err);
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
