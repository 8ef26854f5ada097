#include "vmm/config/config.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>

#include "devices/virtio/virtio.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "vmm/base/tap.h"
#include "vmm/config/config_json.h"
#include "vmm/config/left_out.h"

#define NO_RESOURCE ((struct resource){ .fd = -1 })

static void resource_free(struct resource *resource)
{
	free(resource->path);
	close_fd(&resource->fd);
	*resource = NO_RESOURCE;
}

void resource_rename(struct resource *resource, const char *path)
{
	if (!path)
		return;
	free(resource->path);
	resource->path = xstrdup(path);
}

/* Takes the named descriptor, if one came. With none, the same path as before keeps the old. */
static void resource_set(struct resource *resource, const char *path, struct descriptors *fds,
			 const char *name)
{
	int fd = descriptors_take(fds, name);

	if (fd < 0 && path && resource->path && text_equal(path, resource->path))
		return;
	resource_free(resource);
	resource_rename(resource, path);
	resource->fd = fd;
}

/* The descriptor that resource_set would leave in place, or -1 and an error. */
static int resource_peek(const struct resource *old, const char *field, const char *path,
			 const struct descriptors *fds, const char *name, struct error *err)
{
	int fd = descriptors_find(fds, name);

	if (fd >= 0)
		return fd;
	if (old && old->fd >= 0 && path && old->path && text_equal(path, old->path))
		return old->fd;
	return error_set(err, 0,
			 "nothing was opened for %s: give \"%s\" to a monitor that has "
			 "--api-sock, or attach a descriptor named %s",
			 name, field, name);
}

void config_init(struct vm_config *config)
{
	*config = (struct vm_config){
		.machine = { .vcpu_count = 1, .memory_mib = 128, .has_vmgenid = true },
		.boot = { .kernel = NO_RESOURCE, .initrd = NO_RESOURCE },
		.vsock = { .listener = NO_RESOURCE, .dialer = NO_RESOURCE },
	};
}

void config_free(struct vm_config *config)
{
	resource_free(&config->boot.kernel);
	resource_free(&config->boot.initrd);
	free(config->boot.args);
	for (unsigned i = 0; i < config->drive_count; i++)
		resource_free(&config->drives[i].disk);
	for (unsigned i = 0; i < config->interface_count; i++)
		resource_free(&config->interfaces[i].tap);
	resource_free(&config->vsock.listener);
	resource_free(&config->vsock.dialer);
	config_init(config);
}

static int set_machine(struct vm_config *config, struct machine_config machine, struct fields *f)
{
	machine.vcpu_count = fields_number(f, "vcpu_count", 1, VCPUS_MAX, machine.vcpu_count);
	machine.memory_mib =
		fields_number(f, "mem_size_mib", 1, MEMORY_MIB_MAX, machine.memory_mib);
	machine.smt = fields_bool(f, "smt", machine.smt);
	machine.tracks_dirty_pages =
		fields_bool(f, "track_dirty_pages", machine.tracks_dirty_pages);
	machine.has_vmgenid = fields_bool(f, "vmgenid", machine.has_vmgenid);
	if (fields_string(f, "cpu_baseline", ID_MAX))
		machine.baseline = fields_choice(f, "cpu_baseline", cpu_baseline_names);
	if (machine.memory_mib * BALLOON_PAGES_PER_MIB < config->balloon.target_pages)
		fields_fail(f, "mem_size_mib", "must be at least the balloon's \"amount_mib\"");
	if (!text_equal(fields_string(f, "cpu_template", ID_MAX) ?: "None", "None"))
		fields_refuse(f, "cpu_template", NO_CPU_TEMPLATES);
	fields_choice(f, "huge_pages", (const char *const[]){ "None", NULL });
	if (machine.smt && machine.vcpu_count > 1 && machine.vcpu_count % 2)
		fields_fail(f, "vcpu_count", "must be 1 or even when \"smt\" is on");
	if (fields_finish(f) < 0)
		return -1;
	config->machine = machine;
	return 0;
}

int config_put_machine(struct vm_config *config, const struct config_change *change,
		       struct error *err)
{
	struct fields f = fields_begin(change->body, err);

	fields_require(&f, "vcpu_count");
	fields_require(&f, "mem_size_mib");
	/* A saved machine has only the devices that its snapshot names. */
	return set_machine(config, (struct machine_config){ .has_vmgenid = !change->restoring },
			   &f);
}

int config_patch_machine(struct vm_config *config, const struct config_change *change,
			 struct error *err)
{
	struct fields f = fields_begin(change->body, err);

	return set_machine(config, config->machine, &f);
}

int config_put_boot(struct vm_config *config, const struct config_change *change, struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	const char *kernel = fields_string(&f, "kernel_image_path", PATH_MAX);
	const char *initrd = fields_string(&f, "initrd_path", PATH_MAX);
	const char *args = fields_string(&f, "boot_args", BOOT_ARGS_MAX);
	struct boot_config *boot = &config->boot;

	if (fields_finish(&f) < 0)
		return -1;
	if (!change->restoring &&
	    (resource_peek(NULL, "kernel_image_path", kernel, change->fds, "kernel", err) < 0 ||
	     (initrd &&
	      resource_peek(NULL, "initrd_path", initrd, change->fds, "initrd", err) < 0)))
		return -1;
	resource_set(&boot->kernel, kernel, change->fds, "kernel");
	resource_set(&boot->initrd, initrd, change->fds, "initrd");
	free(boot->args);
	boot->args = args ? xstrdup(args) : NULL;
	boot->present = true;
	return 0;
}

static void read_id(struct fields *f, const char *field, const char *from_url, char id[ID_MAX + 1])
{
	fields_require(f, field);
	snprintf(id, ID_MAX + 1, "%s", fields_string(f, field, ID_MAX) ?: "");
	if (!text_is_name(id, ID_MAX, "_-"))
		fields_fail(f, field, "must be letters, digits, '_' and '-'");
	if (from_url && !text_equal(id, from_url))
		fields_fail(f, field, "must match the id in the URL");
}

struct drive_config *config_find_drive(struct vm_config *config, const char *id)
{
	for (unsigned i = 0; i < config->drive_count; i++)
		if (text_equal(config->drives[i].id, id))
			return &config->drives[i];
	return NULL;
}

static int prepare_disk(int fd, const struct drive_config *drive, struct error *err)
{
	int flags = fcntl(fd, F_GETFL);

	if (file_size(fd) < 0)
		return error_set(err, 0, "it is neither a regular file nor a block device");
	if ((flags & O_ACCMODE) != O_RDWR && !(drive->read_only && (flags & O_ACCMODE) == O_RDONLY))
		return error_set(err, 0, "it is not open for writing; set \"is_read_only\"");
	/* This also clears O_NONBLOCK, under which the ring would not wait for the disk. */
	if (fcntl(fd, F_SETFL, drive->direct ? O_DIRECT : 0) < 0)
		return error_set(err, errno, "turn on O_DIRECT");
	return 0;
}

static int store_drive(struct vm_config *config, struct drive_config *drive, const char *path,
		       struct descriptors *fds, struct error *err)
{
	struct drive_config *first = config->drives, *slot = config_find_drive(config, drive->id);
	autofree char *name = xasprintf("drive:%s", drive->id);
	int fd = resource_peek(NULL, "path_on_host", path, fds, name, err);

	if (fd < 0)
		return -1;
	if (!slot && config->drive_count == DRIVES_MAX)
		return error_set(err, 0, "a VM takes at most %d drives", DRIVES_MAX);
	if (drive->is_root && config->drive_count && first->is_root && slot != first)
		return error_set(err, 0, "drive %s is the root device already", first->id);
	if (prepare_disk(fd, drive, err) < 0)
		return error_prefix(err, "use %s as a disk", path ?: name);

	drive->disk = slot ? slot->disk : NO_RESOURCE;
	resource_set(&drive->disk, path, fds, name);
	if (!slot)
		slot = &config->drives[config->drive_count++];
	if (drive->is_root) { /* so that it is /dev/vda */
		memmove(first + 1, first, (slot - first) * sizeof(*first));
		slot = first;
	}
	*slot = *drive;
	return 0;
}

int config_put_drive(struct vm_config *config, const struct config_change *change,
		     struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct drive_config drive = { 0 };

	read_id(&f, "drive_id", change->id, drive.id);
	fields_require(&f, "is_root_device");

	const char *path = fields_string(&f, "path_on_host", PATH_MAX);
	const char *partuuid = fields_string(&f, "partuuid", sizeof(drive.partuuid) - 1);

	if (partuuid && !text_is_name(partuuid, sizeof(drive.partuuid), "-"))
		fields_fail(&f, "partuuid", "must be letters, digits and '-'");
	snprintf(drive.partuuid, sizeof(drive.partuuid), "%s", partuuid ?: "");
	drive.is_root = fields_bool(&f, "is_root_device", false);
	drive.read_only = fields_bool(&f, "is_read_only", false);
	drive.writeback = fields_choice(&f, "cache_type",
					(const char *const[]){ "Writeback", "Unsafe", NULL }) == 0;
	/* There is one engine, and it serves both. */
	fields_choice(&f, "io_engine", (const char *const[]){ "Sync", "Async", NULL });
	drive.direct = fields_bool(&f, "direct", false);
	drive.waits_for_space = fields_bool(&f, "wait_for_space", false);
	drive.queue_count = fields_number(&f, "num_queues", 1, VIRTIO_QUEUES_MAX, 0);
	limits_from_json(&f, "rate_limiter", &drive.limits);
	fields_refuse(&f, "socket", "there are no vhost-user drives");
	if (fields_finish(&f) < 0)
		return -1;
	return store_drive(config, &drive, path, change->fds, err);
}

int config_read_drive_patch(struct vm_config *config, const struct config_change *change,
			    struct drive_config *changed, struct error *err)
{
	struct drive_config *drive = config_find_drive(config, change->id);
	struct fields f = fields_begin(change->body, err);
	autofree char *name = xasprintf("drive:%s", change->id);

	if (!drive)
		return error_set(err, 0, "there is no drive %s", change->id);
	*changed = *drive;
	changed->disk = (struct resource){ .fd = descriptors_find(change->fds, name) };
	read_id(&f, "drive_id", change->id, changed->id);
	limits_from_json(&f, "rate_limiter", &changed->limits);

	const char *path = fields_string(&f, "path_on_host", PATH_MAX);

	if (fields_finish(&f) < 0 ||
	    (path && resource_peek(NULL, "path_on_host", path, change->fds, name, err) < 0))
		return -1;
	if (changed->disk.fd >= 0 && prepare_disk(changed->disk.fd, drive, err) < 0)
		return error_prefix(err, "use %s as a disk", path ?: name);
	return 0;
}

void config_commit_drive_patch(struct vm_config *config, const struct config_change *change,
			       const struct drive_config *changed)
{
	struct drive_config *drive = config_find_drive(config, changed->id);
	const char *path = json_string_value(json_object_get(change->body, "path_on_host"));
	autofree char *name = xasprintf("drive:%s", changed->id);

	drive->limits = changed->limits;
	if (changed->disk.fd >= 0)
		resource_set(&drive->disk, path, change->fds, name);
}

struct interface_config *config_find_interface(struct vm_config *config, const char *id)
{
	for (unsigned i = 0; i < config->interface_count; i++)
		if (text_equal(config->interfaces[i].id, id))
			return &config->interfaces[i];
	return NULL;
}

static bool parse_mac(const char *text, uint8_t mac[6])
{
	if (strlen(text) != 17)
		return false;
	for (unsigned i = 0; i < 6; i++, text += 3) {
		if (strspn(text, "0123456789abcdefABCDEF") != 2 || (i < 5 && text[2] != ':'))
			return false;
		mac[i] = strtoul(text, NULL, 16);
	}
	return true;
}

int config_put_interface(struct vm_config *config, const struct config_change *change,
			 struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct interface_config interface = { 0 };

	read_id(&f, "iface_id", change->id, interface.id);

	const char *tap = fields_string(&f, "host_dev_name", 15);
	const char *mac = fields_string(&f, "guest_mac", 64);

	interface.has_mac = mac;
	if (mac && !parse_mac(mac, interface.mac))
		fields_fail(&f, "guest_mac", "must look like 06:00:ac:10:00:02");
	interface.mtu = fields_number(&f, "mtu", 68, UINT16_MAX, 0);
	limits_from_json(&f, "rx_rate_limiter", &interface.rx_limits);
	limits_from_json(&f, "tx_rate_limiter", &interface.tx_limits);
	if (fields_finish(&f) < 0)
		return -1;

	struct interface_config *slot = config_find_interface(config, interface.id);
	autofree char *name = xasprintf("net:%s", interface.id);
	int fd = resource_peek(slot ? &slot->tap : NULL, "host_dev_name", tap, change->fds, name,
			       err);

	if (fd < 0)
		return -1;
	if (!slot && config->interface_count == INTERFACES_MAX)
		return error_set(err, 0, "a VM takes at most %d network interfaces",
				 INTERFACES_MAX);
	if (tap_prepare(fd, err) < 0)
		return error_prefix(err, "use %s", tap ?: name);
	interface.tap = slot ? slot->tap : NO_RESOURCE;
	resource_set(&interface.tap, tap, change->fds, name);
	*(slot ?: &config->interfaces[config->interface_count++]) = interface;
	return 0;
}

int config_patch_interface(struct vm_config *config, const struct config_change *change,
			   struct error *err)
{
	struct interface_config *interface = config_find_interface(config, change->id);
	struct fields f = fields_begin(change->body, err);

	if (!interface)
		return error_set(err, 0, "there is no network interface %s", change->id);

	struct interface_config changed = *interface;

	read_id(&f, "iface_id", change->id, changed.id);
	limits_from_json(&f, "rx_rate_limiter", &changed.rx_limits);
	limits_from_json(&f, "tx_rate_limiter", &changed.tx_limits);
	if (fields_finish(&f) < 0)
		return -1;
	*interface = changed;
	return 0;
}

static bool has_socket_option(int fd, int option, int wanted)
{
	socklen_t size = sizeof(int);
	int value;

	return getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 && value == wanted;
}

int config_put_vsock(struct vm_config *config, const struct config_change *change,
		     struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct socket_config *vsock = &config->vsock;

	fields_require(&f, "guest_cid");

	uint32_t guest_cid = fields_number(&f, "guest_cid", 3, UINT32_MAX - 1, 0);
	const char *path = fields_string(&f, "uds_path", PATH_MAX);
	const char *limited_by = fields_string(&f, "limited_by", ID_MAX);
	uint32_t limited_port = fields_number(&f, "limited_port", 1, UINT32_MAX, 0);

	if (!limited_by != !limited_port)
		fields_fail(&f, "limited_by", "and \"limited_port\" go together");
	if (limited_by && !config_find_interface(config, limited_by))
		fields_fail(&f, "limited_by",
			    "must name a network interface that is there already");
	fields_string(&f, "vsock_id",
		      ID_MAX); /* Firecracker takes it and has no use for it either */
	if (fields_finish(&f) < 0)
		return -1;

	int listener = resource_peek(&vsock->listener, "uds_path", path, change->fds, "vsock", err);
	int dialer = descriptors_find(change->fds, "vsock-dialer");

	if (listener < 0)
		return -1;
	if (!has_socket_option(listener, SO_ACCEPTCONN, 1) || set_nonblocking(listener) < 0)
		return error_set(err, 0, "the descriptor vsock is not a listening socket");
	if (dialer >= 0 &&
	    (!has_socket_option(dialer, SO_TYPE, SOCK_SEQPACKET) || set_nonblocking(dialer) < 0))
		return error_set(err, 0, "the descriptor vsock-dialer is not a SEQPACKET socket");
	resource_set(&vsock->listener, path, change->fds, "vsock");
	resource_set(&vsock->dialer, path, change->fds, "vsock-dialer");
	vsock->guest_cid = guest_cid;
	snprintf(vsock->limited_by, sizeof(vsock->limited_by), "%s", limited_by ?: "");
	vsock->limited_port = limited_port;
	vsock->present = true;
	return 0;
}

int config_put_entropy(struct vm_config *config, const struct config_change *change,
		       struct error *err)
{
	struct fields f = fields_begin(change->body, err);
	struct limiter_rates limits = { 0 };

	limits_from_json(&f, "rate_limiter", &limits);
	if (fields_finish(&f) < 0)
		return -1;
	config->entropy_limits = limits;
	config->has_entropy = true;
	return 0;
}
