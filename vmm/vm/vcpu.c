#include "vmm/vm/vcpu.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "vmm/vm/arch.h"

#define KICK_SIGNAL SIGUSR1

const char *const vcpu_exit_names[VCPU_EXIT_KINDS] = { "port", "mmio", "signal", "shutdown",
						       "failure" };

int vcpu_set_init(struct vcpu_set *set, struct vm *vm, unsigned count, struct error *err)
{
	int run_size = kvm_call(vm->host->kvm_fd, KVM_GET_VCPU_MMAP_SIZE, 0, err);

	if (run_size < 0)
		return -1;
	*set = (struct vcpu_set){
		.vcpus = xcalloc(count, sizeof(struct vcpu)),
		.run_size = run_size,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	while (set->count < count) {
		autoclose int fd = kvm_call(vm->fd, KVM_CREATE_VCPU, set->count, err);

		if (fd < 0)
			return -1;

		void *run = mmap(NULL, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (run == MAP_FAILED)
			return error_set(err, errno, "map a vCPU");
		set->vcpus[set->count] =
			(struct vcpu){ vm, .index = set->count, .fd = take_fd(&fd), .run = run };
		set->count++;
	}
	return 0;
}

void vcpu_set_destroy(struct vcpu_set *set)
{
	for (unsigned i = 0; i < set->count; i++) {
		munmap(set->vcpus[i].run, set->run_size);
		close_fd(&set->vcpus[i].fd);
	}
	free(set->vcpus);
}

/* access may be NULL. */
static void record_exit(struct vcpu *vcpu, enum vcpu_exit kind, const struct access *access)
{
	__atomic_store_n(&vcpu->exits[kind], vcpu->exits[kind] + 1, __ATOMIC_RELAXED);
	if (vcpu->vm->trace.fd >= 0)
		trace_exit(&vcpu->vm->trace, vcpu->index, vcpu_exit_names[kind], access);
}

/* Where nothing answers, a read gives all ones. */
static void route_access(struct vm *vm, const struct io_range *range, const struct access *access)
{
	while (range->name && (!range->access || access->offset - range->base >= range->size))
		range++;

	struct access local = *access;

	local.offset -= range->base;
	if (!access->is_write)
		access_reply(access, 0);
	if (!(range->name && range->access(vm, &local)) && !access->is_write)
		access_reply(access, UINT64_MAX);
}

static void handle_ports(struct vcpu *vcpu)
{
	struct kvm_run *run = vcpu->run;
	struct access access = {
		.offset = run->io.port,
		.data = (uint8_t *)run + run->io.data_offset,
		.len = run->io.size,
		.is_write = run->io.direction == KVM_EXIT_IO_OUT,
	};

	loop_lock(&vcpu->vm->board.loop);
	for (uint32_t i = 0; i < run->io.count; i++, access.data += access.len)
		route_access(vcpu->vm, arch_port_ranges, &access);
	loop_unlock(&vcpu->vm->board.loop);
	access.data = (uint8_t *)run + run->io.data_offset;
	record_exit(vcpu, VCPU_EXIT_PORT, &access);
}

static void handle_mmio(struct vcpu *vcpu)
{
	struct kvm_run *run = vcpu->run;
	struct access access = { run->mmio.phys_addr, run->mmio.data, run->mmio.len,
				 run->mmio.is_write };

	loop_lock(&vcpu->vm->board.loop);
	route_access(vcpu->vm, arch_memory_ranges, &access);
	loop_unlock(&vcpu->vm->board.loop);
	record_exit(vcpu, VCPU_EXIT_MMIO, &access);
}

static void fail(struct vcpu *vcpu, struct error *err)
{
	autobuffer struct buffer registers = { 0 };

	record_exit(vcpu, VCPU_EXIT_FAILURE, NULL);
	arch_vcpu_describe(vcpu, &registers);
	error_prefix(err, "vCPU %u", vcpu->index);
	error_remedy(err, "%s", buffer_text(&registers));
	vm_request_stop(vcpu->vm, VM_FAILED, err);
}

/* KVM's words of data are all that tells one such error from another. */
static void describe_internal_error(const struct kvm_run *run, struct error *err)
{
	autobuffer struct buffer data = { 0 };

	for (uint32_t i = 0; i < MIN(run->internal.ndata, ARRAY_SIZE(run->internal.data)); i++)
		buffer_printf(&data, " %llx", run->internal.data[i]);
	error_set(err, 0, "KVM internal error %u%s, with data [%s ]", run->internal.suberror,
		  run->internal.suberror == KVM_INTERNAL_ERROR_EMULATION
			  ? " (it could not emulate an instruction)"
			  : "",
		  buffer_text(&data));
}

static void handle_final_exit(struct vcpu *vcpu)
{
	const struct kvm_run *run = vcpu->run;
	enum vm_stop why = arch_stop_reason(run);
	struct error err;

	if (why != VM_NOT_STOPPED) {
		record_exit(vcpu, VCPU_EXIT_SHUTDOWN, NULL);
		vm_request_stop(vcpu->vm, why, NULL);
		return;
	}
	switch (run->exit_reason) {
	case KVM_EXIT_FAIL_ENTRY:
		error_set(&err, 0, "the CPU refused to enter the guest (reason %#llx)",
			  run->fail_entry.hardware_entry_failure_reason);
		break;
	case KVM_EXIT_INTERNAL_ERROR:
		describe_internal_error(run, &err);
		break;
	default:
		error_set(&err, 0, "unexpected KVM exit %u", run->exit_reason);
	}
	fail(vcpu, &err);
}

/*
 * An instruction that caused an exit is finished only by the next KVM_RUN. So this returns for a
 * pause only from a KVM_RUN that was interrupted, never straight after an exit.
 */
static void run_until_interrupted(struct vcpu *vcpu)
{
	struct error err;

	while (!__atomic_load_n(&vcpu->vm->stop, __ATOMIC_RELAXED)) {
		if (ioctl(vcpu->fd, KVM_RUN, 0) < 0) {
			if (errno == EAGAIN && vcpu->index) /* it has just been started */
				continue;
			if (errno == EINTR) {
				record_exit(vcpu, VCPU_EXIT_SIGNAL, NULL);
			} else {
				error_set(&err, errno, "KVM_RUN");
				if (err.code == EAGAIN)
					error_remedy(&err,
						     "KVM could not start its worker; raise the "
						     "limit on tasks (pids.max, or ulimit -u)");
				fail(vcpu, &err);
			}
			return;
		}
		if (vcpu->run->exit_reason == KVM_EXIT_IO)
			handle_ports(vcpu);
		else if (vcpu->run->exit_reason == KVM_EXIT_MMIO)
			handle_mmio(vcpu);
		else if (vcpu->run->exit_reason != KVM_EXIT_INTERNAL_ERROR ||
			 !arch_is_false_alarm(vcpu))
			handle_final_exit(vcpu);
	}
}

static int prepare_thread(void *context, struct error *err)
{
	const struct vcpu *vcpu = context;
	const struct vm_host *host = vcpu->vm->host;

	if (host->pinned_count) {
		cpu_set_t one = { 0 };

		CPU_SET(host->pinned_cpus[vcpu->index % host->pinned_count], &one);
		if (sched_setaffinity(0, sizeof(one), &one) < 0)
			return error_set(err, errno, "pin vCPU %u", vcpu->index);
	}
	return jail_confine_thread(&host->jail, ROLE_VCPU, err);
}

static void run_thread(void *context)
{
	struct vcpu *vcpu = context;
	struct vcpu_set *set = &vcpu->vm->cpus;

	pthread_mutex_lock(&set->lock);
	for (;;) {
		while (!set->should_run || __atomic_load_n(&vcpu->vm->stop, __ATOMIC_RELAXED))
			pthread_cond_wait(&set->changed, &set->lock);
		set->active++;
		vcpu->run->immediate_exit = 0;
		pthread_mutex_unlock(&set->lock);

		run_until_interrupted(vcpu);

		pthread_mutex_lock(&set->lock);
		if (--set->active == 0)
			pthread_cond_broadcast(&set->changed);
	}
}

/* Its arrival is all that matters: it makes KVM_RUN return. */
static void on_kick(int signal)
{
}

void vcpu_set_start(struct vcpu_set *set, struct thread_group *group)
{
	sigaction(KICK_SIGNAL, &(struct sigaction){ .sa_handler = on_kick, .sa_flags = SA_RESTART },
		  NULL);
	for (unsigned i = 0; i < set->count; i++) {
		char name[16];

		snprintf(name, sizeof(name), "vcpu%u", i);
		set->vcpus[i].thread =
			thread_start(group, name, prepare_thread, run_thread, &set->vcpus[i]);
	}
}

void vcpu_set_resume(struct vcpu_set *set)
{
	pthread_mutex_lock(&set->lock);
	set->should_run = true;
	pthread_mutex_unlock(&set->lock);
	pthread_cond_broadcast(&set->changed);
}

bool vcpu_set_pause(struct vcpu_set *set, uint64_t deadline_ns)
{
	struct timespec until = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	pthread_mutex_lock(&set->lock);
	set->should_run = false;
	for (unsigned i = 0; i < set->count; i++) {
		/* The flag catches a vCPU that is on its way in, the signal one that is inside. */
		__atomic_store_n(&set->vcpus[i].run->immediate_exit, 1, __ATOMIC_SEQ_CST);
		pthread_kill(set->vcpus[i].thread, KICK_SIGNAL);
	}
	while (set->active &&
	       pthread_cond_clockwait(&set->changed, &set->lock, CLOCK_MONOTONIC, &until) == 0)
		continue;

	bool parked = !set->active;

	pthread_mutex_unlock(&set->lock);
	return parked;
}
