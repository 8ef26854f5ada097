#include "vmm/vm/vm.h"

#include <linux/kvm.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "vmm/base/record.h"
#include "vmm/base/thread.h"
#include "vmm/vm/arch.h"
#include "vmm/vm/generation.h"
#include "vmm/vm/vm_devices.h"

#define RING_ENTRIES 128
#define DRAIN_TIMEOUT_MS 60000
#define WIND_DOWN_MS 2000
#define LOG_ROOM ((int64_t)(64 * MIB))

int kvm_call_named(int fd, unsigned long request, uintptr_t argument, const char *name,
		   struct error *err)
{
	/* KVM_CREATE_VM, for one, is interrupted on loaded hosts. */
	int result = TEMP_FAILURE_RETRY(ioctl(fd, request, argument));

	return result < 0 ? error_set(err, errno, "%s", name) : result;
}

struct vm *vm_new(struct vm_host *host, struct vm_config *config, struct error *err)
{
	struct vm *vm = xcalloc(1, sizeof(*vm));

	vm->host = host;
	vm->config = config;
	vm->fd = take_fd(&host->blank_vm_fd);
	vm->trace = (struct trace){ host->trace_fd, host->trace_limit };
	if (memory_reserve(&vm->memory, config->machine.memory_mib * MIB, err) < 0) {
		vm_destroy(vm);
		return NULL;
	}
	arch_place_ram(&vm->board.ram, vm->memory.host, vm->memory.size);
	return vm;
}

static int create_kvm_vm(struct vm *vm, struct error *err)
{
	if (vm->host->kvm_fd < 0) {
		*err = vm->host->kvm_error;
		return -1;
	}
	if (vm->fd < 0)
		vm->fd = kvm_call(vm->host->kvm_fd, KVM_CREATE_VM, arch_vm_type(vm->host->kvm_fd),
				  err);
	if (vm->fd < 0)
		return error_remedy(err,
				    "KVM is unusable here; see docs/start/no-virtualization.md");

	/* Before the interrupt controller: after it, each slot waits out a grace period. */
	for (unsigned i = 0; i < RAM_REGIONS && vm->board.ram.regions[i].size; i++) {
		const struct ram_region *region = &vm->board.ram.regions[i];
		struct kvm_userspace_memory_region slot = {
			.slot = i,
			.guest_phys_addr = region->base,
			.memory_size = region->size,
			.userspace_addr = (uintptr_t)region->host,
		};

		if (kvm_call(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot, err) < 0)
			return -1;
	}
	return arch_vm_init(vm, err);
}

int vm_assemble(struct vm *vm, struct error *err)
{
	if (create_kvm_vm(vm, err) < 0 ||
	    vcpu_set_init(&vm->cpus, vm, vm->config->machine.vcpu_count, err) < 0 ||
	    arch_vcpus_created(vm, err) < 0 || loop_init(&vm->board.loop, RING_ENTRIES, err) < 0)
		return -1;
	vm->has_loop = true;
	vm->board.ops = &lines_board_ops;
	return vm_devices_create(vm, err);
}

void vm_destroy(struct vm *vm)
{
	if (vm->has_loop)
		loop_destroy(&vm->board.loop);
	vm_devices_destroy(vm);
	lines_destroy(&vm->lines);
	vcpu_set_destroy(&vm->cpus);
	arch_vm_destroy(vm);
	close_fd(&vm->fd);
	memory_destroy(&vm->memory);
	free(vm);
}

/* The root device goes ahead of any "--", after which the arguments are init's. */
static int build_command_line(const struct vm *vm, struct buffer *line, struct error *err)
{
	const struct vm_config *config = vm->config;
	const struct drive_config *root = &config->drives[0];
	const char *args = config->boot.args ?: arch_default_boot_args;
	const char *for_init = strstr(args, " -- ") ?: args + strlen(args);

	buffer_append(line, args, for_init - args);
	if (config->uses_pci && vm->device_count && strstr(buffer_text(line), "pci=off"))
		return error_set(err, 0, "with --enable-pci, take pci=off out of \"boot_args\"");
	arch_add_boot_args(vm, line);
	if (config->drive_count && root->is_root)
		buffer_printf(line, " root=%s%s %s", *root->partuuid ? "PARTUUID=" : "/dev/vda",
			      root->partuuid, root->read_only ? "ro" : "rw");
	buffer_printf(line, "%s", for_init);
	return 0;
}

struct vm *vm_boot(struct vm_host *host, struct vm_config *config, struct error *err)
{
	autobuffer struct buffer command_line = { 0 };
	struct vm *vm = vm_new(host, config, err);

	if (!vm)
		return NULL;
	if (vm_assemble(vm, err) < 0 || build_command_line(vm, &command_line, err) < 0 ||
	    arch_boot(vm, buffer_text(&command_line), err) < 0) {
		vm_destroy(vm);
		return NULL;
	}
	generation_begin(vm);
	return vm;
}

static int prepare_io_thread(void *context, struct error *err)
{
	struct vm *vm = context;

	if (loop_enable(&vm->board.loop, err) < 0)
		return -1;
	return jail_confine_thread(&vm->host->jail, ROLE_IO, err);
}

static void run_io_thread(void *context)
{
	struct loop *loop = &((struct vm *)context)->board.loop;

	loop_lock(loop);
	for (;;)
		loop_turn(loop, UINT64_MAX);
}

/* No file of ours has reason to grow past the largest of these, and a little for what follows. */
static uint64_t largest_file(const struct vm *vm)
{
	const struct vm_host *host = vm->host;
	int64_t console = file_size(vm_console_fd(vm));
	int64_t log = MAX(file_size(STDERR_FILENO), file_size(host->log_fd));
	int64_t metrics = file_size(host->metrics_fd);
	int64_t trace = file_size(host->trace_fd), largest = MAX(vm->memory.size, RECORD_MAX);

	for (unsigned i = 0; i < vm->config->drive_count; i++) {
		int64_t disk = file_size(vm->config->drives[i].disk.fd);

		largest = MAX(largest, disk);
	}
	largest = MAX(largest, MAX(log, metrics) + LOG_ROOM);
	largest = MAX(largest, trace + (int64_t)host->trace_limit);
	return MAX((uint64_t)largest, console < 0 ? 0 : console + host->console_limit) + MIB;
}

int vm_launch(struct vm *vm, struct error *err)
{
	const struct jail *jail = &vm->host->jail;
	struct thread_group group;

	/* Other monitors may share these, and the guest has its copy. */
	close_fd(&vm->config->boot.kernel.fd);
	close_fd(&vm->config->boot.initrd.fd);
	vm->file_size_limit = largest_file(vm);
	vm->board.loop.may_replace_files = !vm->host->fixed_drives;
	/* Only now: a ring lets go of its files late, and a second try would find its TAP busy. */
	if (loop_restrict(&vm->board.loop, err) < 0 || lines_commit(vm, err) < 0 ||
	    jail_limit_file_size(jail, vm->file_size_limit, err) < 0)
		return -1;
	thread_group_init(&group);
	thread_start(&group, "io", prepare_io_thread, run_io_thread, vm);
	vcpu_set_start(&vm->cpus, &group);

	int confined = jail_confine_thread(jail, ROLE_CONTROL, err);

	return thread_group_wait(&group, err) ?: confined;
}

void vm_resume(struct vm *vm)
{
	if (vm->running)
		return;
	vm->running = true;
	arch_vm_resume(vm);
	loop_lock(&vm->board.loop);
	serial_resume(&vm->serial);
	for (unsigned i = 0; i < vm->device_count; i++)
		virtio_resume(vm->devices[i]->virtio);
	loop_unlock(&vm->board.loop);
	vcpu_set_resume(&vm->cpus);
}

int vm_pause(struct vm *vm, struct error *err)
{
	if (!vm->running)
		return 0;
	if (!vcpu_set_pause(&vm->cpus, clock_deadline(DRAIN_TIMEOUT_MS))) {
		vcpu_set_resume(&vm->cpus);
		return error_set(err, 0,
				 "a vCPU did not stop within 60 s; the VM is still running");
	}
	vm->running = false;
	loop_lock(&vm->board.loop);
	serial_pause(&vm->serial);
	for (unsigned i = 0; i < vm->device_count; i++)
		virtio_pause(vm->devices[i]->virtio);
	loop_unlock(&vm->board.loop);
	return 0;
}

static bool devices_are_idle(struct vm *vm)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		if (!virtio_is_idle(vm->devices[i]->virtio))
			return false;
	return true;
}

static bool all_is_out(struct vm *vm)
{
	return console_drain(&vm->console) && devices_are_idle(vm);
}

static bool wait_until(struct vm *vm, bool (*is_done)(struct vm *), uint64_t timeout_ms)
{
	uint64_t deadline = clock_deadline(timeout_ms);
	bool done;

	loop_lock(&vm->board.loop);
	while (!(done = is_done(vm)) && loop_wait_for_turn(&vm->board.loop, deadline))
		continue;
	loop_unlock(&vm->board.loop);
	return done;
}

static bool is_out_of_space(struct vm *vm)
{
	for (unsigned i = 0; i < vm->device_count; i++)
		if (vm->devices[i]->virtio->is_out_of_space)
			return true;
	return false;
}

static bool is_idle_or_stuck(struct vm *vm)
{
	return devices_are_idle(vm) || is_out_of_space(vm);
}

int vm_drain(struct vm *vm, struct error *err)
{
	if (!wait_until(vm, is_idle_or_stuck, DRAIN_TIMEOUT_MS))
		return error_set(err, 0, "a disk request did not finish within 60 s");
	if (!wait_until(vm, devices_are_idle, 0))
		return error_set(err, ENOSPC, "finish the guest's writes");
	return 0;
}

void vm_wind_down(struct vm *vm)
{
	struct error ignored;

	vm_pause(vm, &ignored);
	wait_until(vm, all_is_out, WIND_DOWN_MS);
}

void vm_request_stop(struct vm *vm, enum vm_stop why, const struct error *failure)
{
	enum vm_stop expected = VM_NOT_STOPPED;

	if (!__atomic_compare_exchange_n(&vm->stop, &expected, why, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST))
		return;
	if (failure)
		vm->failure = *failure;
	eventfd_write(vm->host->stop_fd, 1);
}
