#include "vmm/vm/vm_devices.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "devices/virtio/blk.h"
#include "devices/virtio/net.h"
#include "devices/virtio/rng.h"
#include "devices/virtio/vsock.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "lib/base/text.h"
#include "vmm/base/tap.h"
#include "vmm/config/options.h"
#include "vmm/vm/arch.h"

#define DEFAULT_QUEUES_MAX 8
#define RESET_TIMEOUT_MS 5000
#define REPLACE_TIMEOUT_MS 60000

static int plug_into_mmio(struct vm *vm, unsigned index, struct error *err)
{
	struct vm_device *device = vm->devices[index];

	if (arch_first_device_pin + index >= arch_pin_count)
		return error_set(err, 0, "virtio-mmio takes at most %u devices; pass --enable-pci",
				 index);

	int line = lines_open_pin(vm, arch_first_device_pin + index, err);

	if (line < 0)
		return -1;
	virtio_mmio_init(&device->mmio, device->virtio, arch_mmio_window + index * VIRTIO_MMIO_SIZE,
			 line);
	return 0;
}

/* Linux's driver for MMIO takes a reset to be done, and its buffers free, once it has asked. */
static void await_reset(struct vm *vm, const struct virtio_device *device)
{
	uint64_t deadline = clock_deadline(RESET_TIMEOUT_MS);

	while (device->resetting && loop_wait_for_turn(&vm->board.loop, deadline))
		continue;
}

bool vm_devices_access_mmio(struct vm *vm, const struct access *access)
{
	uint64_t index = access->offset / VIRTIO_MMIO_SIZE;
	struct access local = *access;

	if (vm->config->uses_pci || index >= vm->device_count)
		return false;
	local.offset %= VIRTIO_MMIO_SIZE;

	struct vm_device *device = vm->devices[index];
	bool was_resetting = device->virtio->resetting;

	virtio_mmio_access(&device->mmio, &local);
	if (!was_resetting && device->virtio->resetting)
		await_reset(vm, device->virtio);
	return true;
}

/* Takes virtio over. NULL stands for a failure that is in err already. */
static int plug(struct vm *vm, const char *id, struct virtio_device *virtio, struct error *err)
{
	if (!virtio)
		return -1;

	struct vm_device *device = xcalloc(1, sizeof(*device));

	vm->devices[vm->device_count++] = device;
	device->id = id;
	device->virtio = virtio;
	if (vm->trace.fd >= 0)
		trace_device(&device->trace, &vm->trace, virtio, id);
	return vm->config->uses_pci ? virtio_pci_init(&device->pci, virtio, &vm->bus, err)
				    : plug_into_mmio(vm, vm->device_count - 1, err);
}

static unsigned direct_alignment(int fd)
{
	struct statx st = { 0 };

	/* Linux tells from 6.1 on. Before, 512 is right for all but a few disks. */
	statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &st);
	return MIN(MAX(MAX(st.stx_dio_offset_align, st.stx_dio_mem_align), BLK_SECTOR), 4096);
}

static int plug_drive(struct vm *vm, struct drive_config *drive, struct error *err)
{
	struct blk_config config = {
		.fd = drive->disk.fd,
		.serial = drive->id,
		.queue_count = drive->queue_count
				       ?: MIN(vm->config->machine.vcpu_count, DEFAULT_QUEUES_MAX),
		.read_only = drive->read_only,
		.offer_flush = drive->writeback,
		.waits_for_space = drive->waits_for_space,
		.direct_alignment = drive->direct ? direct_alignment(drive->disk.fd) : 0,
		.limits = drive->limits,
	};

	return plug(vm, drive->id, blk_create(&vm->board, &config, err), err);
}

static int plug_interface(struct vm *vm, const struct interface_config *interface,
			  struct error *err)
{
	struct net_config config = {
		.tap_fd = interface->tap.fd,
		.set_offloads = tap_set_offloads,
		.has_mac = interface->has_mac,
		.mtu = interface->mtu,
		.rx_limits = interface->rx_limits,
		.tx_limits = interface->tx_limits,
	};

	memcpy(config.mac, interface->mac, sizeof(config.mac));
	return plug(vm, interface->id, net_create(&vm->board, &config, err), err);
}

static int plug_vsock(struct vm *vm, struct error *err)
{
	const struct socket_config *wanted = &vm->config->vsock;
	struct vsock_config config = { wanted->guest_cid, wanted->listener.fd, wanted->dialer.fd,
				       .limited_port = wanted->limited_port };

	for (unsigned i = 0; i < vm->device_count; i++) {
		struct virtio_device *device = vm->devices[i]->virtio;

		if (device->type == &net_type &&
		    strcmp(vm->devices[i]->id, wanted->limited_by) == 0) {
			config.rx_limiter = net_limiter(device, NET_RX);
			config.tx_limiter = net_limiter(device, NET_TX);
		}
	}
	return plug(vm, NULL, vsock_create(&vm->board, &config, err), err);
}

int vm_devices_create(struct vm *vm, struct error *err)
{
	struct vm_config *config = vm->config;
	int serial_line = lines_open_pin(vm, arch_serial_pin, err);

	if (serial_line < 0 ||
	    console_init(&vm->console, &vm->board.loop, vm->host->console_input_fd,
			 vm_console_fd(vm), vm->host->console_limit, err) < 0)
		return -1;
	serial_init(&vm->serial, &vm->board, &vm->console, serial_line);
	pci_bus_init(&vm->bus, arch_pci_window);

	for (unsigned i = 0; i < config->drive_count; i++)
		if (plug_drive(vm, &config->drives[i], err) < 0)
			return error_prefix(err, "drive %s", config->drives[i].id);
	for (unsigned i = 0; i < config->interface_count; i++)
		if (plug_interface(vm, &config->interfaces[i], err) < 0)
			return error_prefix(err, "network interface %s", config->interfaces[i].id);
	if (config->vsock.present && plug_vsock(vm, err) < 0)
		return -1;
	if (config->has_entropy &&
	    plug(vm, NULL, rng_create(&vm->board, &config->entropy_limits, err), err) < 0)
		return -1;
	return config->has_balloon
		       ? plug(vm, NULL, balloon_create(&vm->board, &config->balloon, err), err)
		       : 0;
}

void vm_devices_destroy(struct vm *vm)
{
	for (unsigned i = 0; i < vm->device_count; i++) {
		virtio_destroy(vm->devices[i]->virtio);
		free(vm->devices[i]);
	}
	console_destroy(&vm->console);
}

int vm_devices_log_reads(struct vm *vm, int fd, struct error *err)
{
	autoclose int log = fd;
	struct stat st;

	if (log < 0)
		return 0;
	/* The I/O loop writes to it, and must never wait for a reader. */
	if (fstat(log, &st) < 0 || !S_ISREG(st.st_mode))
		return error_set(err, 0, "the read log must be a regular file");
	if (!vm->config->drive_count)
		return error_set(err, 0, "this VM has no drive; leave the read log out");
	blk_log_reads(vm->devices[0]->virtio, take_fd(&log));
	return 0;
}

static struct virtio_device *balloon_of(struct vm *vm)
{
	return vm->devices[vm->device_count - 1]->virtio;
}

struct balloon_status vm_devices_balloon_status(struct vm *vm)
{
	loop_lock(&vm->board.loop);

	struct balloon_status status = balloon_status(balloon_of(vm));

	loop_unlock(&vm->board.loop);
	return status;
}

void vm_devices_update(struct vm *vm)
{
	const struct vm_config *config = vm->config;
	struct vm_device **device = vm->devices;

	loop_lock(&vm->board.loop);
	for (unsigned i = 0; i < config->drive_count; i++)
		blk_set_limits((*device++)->virtio, &config->drives[i].limits);
	for (unsigned i = 0; i < config->interface_count; i++)
		net_set_limits((*device++)->virtio, &config->interfaces[i].rx_limits,
			       &config->interfaces[i].tx_limits);
	/* Its streams may wait on an interface's old limit. */
	if (config->vsock.present)
		virtio_schedule((*device)->virtio);
	if (config->has_balloon)
		balloon_update(balloon_of(vm), &config->balloon);
	loop_unlock(&vm->board.loop);
}

struct replacement {
	struct virtio_device *device;
	int fd;
	uint64_t size;
	struct error *err;
};

static int replace_disk(void *context)
{
	struct replacement *replacement = context;

	return blk_replace_disk(replacement->device, replacement->fd, replacement->size,
				replacement->err);
}

/* By trying, since the filter no longer allows statx. */
static bool takes_sectors(int direct_fd)
{
	_Alignas(4096) char sector[BLK_SECTOR];

	return pread(direct_fd, sector, sizeof(sector), 0) >= 0;
}

static int check_new_disk(const struct vm *vm, const struct drive_config *drive, int fd,
			  struct error *err)
{
	const struct jail *jail = &vm->host->jail;

	if (vm->host->fixed_drives)
		return error_set(err, 0, FIXED_DRIVES_REFUSAL);
	if (jail->in_force & WALL_LIMITS && !jail->front_raises_file_limit && !drive->read_only &&
	    (uint64_t)file_size(fd) > vm->file_size_limit)
		return error_set(err, 0,
				 "the disk is larger than the jail's limit on files; start with a "
				 "placeholder of its size");
	if (drive->direct && !takes_sectors(fd) && takes_sectors(drive->disk.fd))
		return error_set(err, 0, "a \"direct\" drive cannot change to larger blocks");
	return 0;
}

int vm_devices_replace_disk(struct vm *vm, const char *id, int fd, struct error *err)
{
	const struct drive_config *drive = config_find_drive(vm->config, id);
	struct virtio_device *device = vm->devices[drive - vm->config->drives]->virtio;
	struct replacement replacement = { device, fd, file_size(fd), err };
	uint64_t deadline = clock_deadline(REPLACE_TIMEOUT_MS);
	struct loop *loop = &vm->board.loop;
	int result = 0;

	if (check_new_disk(vm, drive, fd, err) < 0)
		return -1;
	loop_lock(loop);
	virtio_pause(device);
	while (!virtio_is_idle(device) && loop_wait_for_turn(loop, deadline))
		continue;
	if (!virtio_is_idle(device))
		result = error_set(err, 0, "a request to the old disk did not finish in 60 s");
	loop_unlock(loop);
	/* The guest's next flush would not reach it. */
	if (!result && drive->writeback && !drive->read_only && fdatasync(drive->disk.fd) < 0)
		result = error_set(err, errno, "sync the old disk");
	loop_lock(loop);
	result = result ?: loop_call(loop, replace_disk, &replacement);
	if (vm->running)
		virtio_resume(device);
	loop_unlock(loop);
	return result;
}

json_t *vm_devices_take_changes(struct vm *vm, const char *id, struct error *err)
{
	const struct drive_config *drive = config_find_drive(vm->config, id);
	autobuffer struct buffer text = { 0 };

	if (!drive) {
		error_set(err, 0, "there is no drive %s", id);
		return NULL;
	}
	loop_lock(&vm->board.loop);

	autofree struct change_map *map =
		blk_take_changes(vm->devices[drive - vm->config->drives]->virtio);

	loop_unlock(&vm->board.loop);
	base64_encode(&text, map->bits, sizeof(map->bits));
	return json_pack("{sI ss}", "piece_size", (json_int_t)map->piece_size, "changed",
			 text.data);
}

int vm_devices_replace_dialer(struct vm *vm, int fd, struct error *err)
{
	struct vm_config *config = vm->config;
	autoclose int dialer = fd;

	if (!config->vsock.present)
		return error_set(err, 0, "this VM has no vsock device");
	loop_lock(&vm->board.loop);

	int result = vsock_replace_dialer(
		vm->devices[config->drive_count + config->interface_count]->virtio, fd, err);

	loop_unlock(&vm->board.loop);
	if (result == 0) {
		close_fd(&config->vsock.dialer.fd);
		config->vsock.dialer.fd = take_fd(&dialer);
	}
	return result;
}

void vm_devices_transfer(struct vm *vm, struct state *state)
{
	loop_lock(&vm->board.loop);
	serial_transfer(&vm->serial, state);
	pci_function_transfer(&vm->bus.host_bridge, state);
	for (unsigned i = 0; i < vm->device_count; i++)
		if (vm->config->uses_pci)
			virtio_pci_transfer(&vm->devices[i]->pci, state);
		else
			virtio_mmio_transfer(&vm->devices[i]->mmio, state);
	loop_unlock(&vm->board.loop);
}

static json_t *device_counters(const struct vm_device *device)
{
	const struct virtio_device *virtio = device->virtio;
	json_t *object = json_pack("{ss ss* sI sI}", "type", virtio->type->name, "id", device->id,
				   "interrupts", (json_int_t)virtio->interrupts, "faults",
				   (json_int_t)virtio->faults);

	for (unsigned i = 0; virtio->type->counter_names[i]; i++)
		json_object_set_new(object, virtio->type->counter_names[i],
				    json_integer(virtio->counters[i]));
	return object;
}

static json_t *vcpu_counters(const struct vcpu *vcpu)
{
	json_t *exits = json_object();

	for (unsigned i = 0; i < VCPU_EXIT_KINDS; i++)
		json_object_set_new(
			exits, vcpu_exit_names[i],
			json_integer(__atomic_load_n(&vcpu->exits[i], __ATOMIC_RELAXED)));
	return json_pack("{so}", "exits", exits);
}

json_t *vm_devices_counters(struct vm *vm)
{
	json_t *devices = json_array(), *vcpus = json_array();

	for (unsigned i = 0; i < vm->cpus.count; i++)
		json_array_append_new(vcpus, vcpu_counters(&vm->cpus.vcpus[i]));
	loop_lock(&vm->board.loop);
	for (unsigned i = 0; i < vm->device_count; i++)
		json_array_append_new(devices, device_counters(vm->devices[i]));

	json_t *counters = json_pack("{so s{sI sI sI} so sI}", "devices", devices, "serial",
				     "output_bytes", (json_int_t)vm->console.produced,
				     "dropped_bytes", (json_int_t)vm->console.dropped,
				     "input_bytes", (json_int_t)vm->serial.received, "vcpus", vcpus,
				     "loop_turns", (json_int_t)vm->board.loop.turns);

	loop_unlock(&vm->board.loop);
	return counters;
}
